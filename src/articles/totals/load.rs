//! Loading the running totals that Redis lacks, from both stores.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::timeout;

use super::aliases::Named;
use super::history::{History, Wanted, saved_articles};
use crate::ledger::live::Loaded;
use crate::ledger::lookups::Source;
use crate::ledger::{Ledger, SiteId, SiteRef, Totals, stored};
use crate::error::Result;
use crate::time::Step;
use crate::fair_semaphore::{Caller, Shares, FairSemaphore, overloaded};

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
/// It ends first, so that a request which has given up does not join a load that is about to fail.
const LOAD_DEADLINE: Duration = Duration::from_secs(9);
const WHAT: &str = "article totals are being loaded";

pub fn wait_semaphore() -> FairSemaphore {
    FairSemaphore::new(WHAT, WAITS, DEADLINE)
}

pub fn load_semaphore() -> FairSemaphore {
    FairSemaphore::new(WHAT, LOADS, DEADLINE)
}

async fn in_time<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(deadline, work).await.map_err(|_| overloaded(WHAT))?
}

impl Ledger {
    pub(super) async fn wait_for_load(
        self: &Arc<Self>,
        site: SiteRef,
        caller: Caller,
        articles: &[&str],
    ) -> Result<Vec<Option<Totals>>> {
        // Views must not each wait on a Postgres that is known to be away.
        self.postgres.check()?;
        in_time(DEADLINE, async {
            let _permit = self.articles.waits.acquire(site.id, caller).await?;
            self.look_up(site, Source::Stores, articles).await
        })
        .await
    }

    /// In the order asked. Anybody can make up an id, so nothing is stored for one that is unseen.
    pub(in crate::ledger) async fn load(&self, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        self.postgres.check()?;
        in_time(
            LOAD_DEADLINE,
            self.postgres.while_up(async {
                let _permit = self.articles.loads.acquire(site.id, Caller::Keyed).await?;
                let existing = self.existing(site.id, articles).await?;
                let totals = if existing.is_empty() { Vec::new() } else { self.load_existing(site, &existing).await? };
                let totals: HashMap<&str, Totals> = existing.into_iter().zip(totals).collect();
                Ok(articles.iter().map(|article| totals.get(article).copied().unwrap_or_default()).collect())
            }),
        )
        .await
    }

    /// Redis is asked first, as a view leaves it only once Postgres has that view.
    async fn existing<'a>(&self, site: SiteId, articles: &[&'a str]) -> Result<Vec<&'a str>> {
        let (mut existing, mut doubtful) = (HashSet::default(), Vec::new());
        for (article, has_views) in articles.iter().zip(self.site_redis(site).have_unsaved_views(articles).await?) {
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

    async fn load_existing(&self, site: SiteRef, names: &[&str]) -> Result<Vec<Totals>> {
        loop {
            let named = Named::read_all(&mut *self.postgres.pool.acquire().await?, site.id, names).await?;
            if let Some(totals) = self.load_named(site, names, &named).await? {
                return Ok(named.iter().map(|named| totals[named.article.as_str()]).collect());
            }
        }
    }

    /// By article. Gives `None` if a merge has changed what the names stand for since `named` was read.
    async fn load_named<'a>(
        &self,
        site: SiteRef,
        names: &[&str],
        named: &'a [Named],
    ) -> Result<Option<HashMap<&'a str, Totals>>> {
        let mut seen = HashSet::default();
        let articles: Vec<&Named> = named.iter().filter(|named| seen.insert(&named.article)).collect();
        let (live, now) = (self.site_redis(site.id), self.clock.seconds());
        let mut load = live.begin_load(&articles, Step::Day.floor(now, site.zone), now).await?;
        self.note_opened(site.id, load.opened);
        let may_cache = self.may_cache_totals(site.id).await?;
        let mut snapshot = self.postgres.snapshot().await?;
        if Named::read_all(&mut snapshot, site.id, names).await? != named {
            return Ok(None);
        }
        let unsaved_days = load.articles.iter().flat_map(|loading| &loading.unsaved);
        let generations: Vec<_> = unsaved_days.map(|unsaved| unsaved.generation).collect();
        let saved = stored::marks(&mut snapshot, site.id, generations).await?;

        let mut wanted = Vec::new();
        for (named, loading) in articles.iter().zip(&mut load.articles) {
            let unsaved = loading.unsaved.drain(..).filter(|unsaved| !saved.covers(unsaved.generation));
            let unsaved = unsaved.map(|unsaved| unsaved.tally).collect();
            wanted.push(Wanted { article: &named.article, unsaved, needed_from: loading.day });
        }
        let (mut loadings, mut loaded) = (load.articles.into_iter(), Vec::new());
        let totals = History::read_each(&mut snapshot, site.id, wanted, |history| {
            if let Some(loading) = loadings.next()
                && let Some(day) = history.newest_day(loading.day)?
            {
                loaded.push(Loaded { past: history.base + history.total_before(loading.day)?, loading, day });
            }
            history.total()
        })
        .await?;
        drop(snapshot);
        if may_cache {
            // The answer is right whether or not Redis takes it into its cache.
            let _ = live.finish_load(&loaded).await;
        }
        Ok(Some(articles.iter().map(|named| named.article.as_str()).zip(totals).collect()))
    }
}
