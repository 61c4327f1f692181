//! Loading the running totals that Redis lacks, from both stores.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::timeout;

use super::history::{History, Summary, saved_articles};
use crate::engine::live::Loaded;
use crate::engine::lookups::Source;
use crate::engine::{Engine, SiteId, SiteRef, Totals, stored};
use crate::error::{Code, Result};
use crate::time::Step;
use crate::turns::{Caller, Shares, Turns};

/// Requests that wait in their site's lane for a load. A site's requests share their loads, so a client
/// can put only one request's articles before those of the next.
const WAITS: Shares = Shares {
    all: 4096,
    site_with_key: 64,
    all_without_key: 2048,
    site_without_key: 64,
    client: 1,
    client_waiting: 128,
    site_waiting: 1024,
};
/// These are apart from the turns of reads, so that no report keeps a page from its number. A load
/// serves all of a site's callers, so it goes by the share of those with a key.
const LOADS: Shares = Shares::with_key_only(4, 2, 64);
const DEADLINE: Duration = Duration::from_secs(10);
const WHAT: &str = "article totals are being loaded";

pub fn turns_to_wait() -> Turns {
    Turns::new(WHAT, WAITS, DEADLINE)
}

pub fn turns_to_load() -> Turns {
    Turns::new(WHAT, LOADS, DEADLINE)
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(DEADLINE, work).await.map_err(|_| Code::Overloaded.because(format!("too many {WHAT}; try again")))?
}

impl Engine {
    pub(super) async fn wait_for_load(
        self: &Arc<Self>,
        site: SiteRef,
        caller: Caller,
        articles: &[&str],
    ) -> Result<Vec<Option<Totals>>> {
        // Views must not each wait on a Postgres that is known to be away.
        self.postgres.check()?;
        in_time(async {
            let _turn = self.articles.waits.take(site.id, caller).await?;
            self.look_up(site, Source::Stores, articles).await
        })
        .await
    }

    /// In the order asked. Anybody can make up an id, so nothing is stored for one that is unseen.
    pub(in crate::engine) async fn load(&self, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        self.postgres.check()?;
        in_time(self.postgres.while_up(async {
            let _turn = self.articles.loads.take(site.id, Caller::Keyed).await?;
            let existing = self.existing(site.id, articles).await?;
            let totals = if existing.is_empty() { Vec::new() } else { self.load_existing(site, &existing).await? };
            let totals: HashMap<&str, Totals> = existing.into_iter().zip(totals).collect();
            Ok(articles.iter().map(|article| totals.get(article).copied().unwrap_or_default()).collect())
        }))
        .await
    }

    /// Redis is asked first, as a view leaves it only once Postgres has that view.
    async fn existing<'a>(&self, site: SiteId, articles: &[&'a str]) -> Result<Vec<&'a str>> {
        let (mut existing, mut doubtful) = (HashSet::default(), Vec::new());
        for (article, has_views) in articles.iter().zip(self.live(site).have_unsaved_views(articles).await?) {
            if has_views {
                existing.insert(*article);
            } else {
                doubtful.push(*article);
            }
        }
        if !doubtful.is_empty() {
            let saved = saved_articles(&mut *self.postgres.pool.acquire().await?, site, &doubtful).await?;
            existing.extend(doubtful.into_iter().filter(|article| saved.contains(*article)));
        }
        Ok(existing.into_iter().collect())
    }

    async fn load_existing(&self, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        let (live, now) = (self.live(site.id), self.clock.seconds());
        let load = live.begin_load(articles, Step::Day.floor(now, site.zone), now).await?;
        self.note_opened(site.id, load.opened);
        let may_cache = self.may_cache_totals(site.id).await?;
        let mut snapshot = self.postgres.snapshot().await?;
        let unsaved_days = load.articles.iter().flat_map(|loading| &loading.unsaved);
        let generations: Vec<_> = unsaved_days.map(|unsaved| unsaved.generation).collect();
        let saved = stored::marks(&mut snapshot, site.id, generations).await?;

        let (mut totals, mut loaded) = (Vec::new(), Vec::new());
        let summaries = Summary::read_all(&mut snapshot, site.id, articles).await?;
        for (summary, mut loading) in summaries.into_iter().zip(load.articles) {
            let mut unsaved = std::mem::take(&mut loading.unsaved);
            unsaved.retain(|unsaved| !saved.covers(unsaved.generation));
            let needed_from = unsaved.iter().map(|unsaved| unsaved.tally.bucket).fold(loading.day, i64::min);
            let mut history = History::read(&mut snapshot, site.id, summary, needed_from).await?;
            unsaved.into_iter().for_each(|unsaved| history.add(unsaved.tally));
            totals.push(history.total()?);
            if let Some(day) = history.newest_day(loading.day)? {
                let mut past = history.total_before(loading.day)?;
                past += history.base;
                loaded.push(Loaded { loading, past, day });
            }
        }
        drop(snapshot);
        if may_cache {
            // The answer is right whether or not Redis takes it into its cache.
            let _ = live.finish_load(&loaded).await;
        }
        Ok(totals)
    }
}
