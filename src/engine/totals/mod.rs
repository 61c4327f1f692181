//! Articles' totals: from Redis's running ones, which are loaded from both stores when missing.

mod bases;
mod history;
mod reconcile;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::quality::RandomState;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub use self::bases::{Base, MAX_BASE};
use self::history::History;
pub(super) use self::history::saved_articles;
use crate::engine::live::Loaded;
use crate::engine::{Cap, Engine, Event, Overflow, SiteRef, Status, Totals};
use crate::error::{Code, Result};
use crate::time::Step;
use crate::turns::Caller;

const KNOWN_ARTICLES: usize = 50_000;
const LOADS: usize = 4;
const LOAD_DEADLINE: Duration = Duration::from_secs(10);

pub struct Articles {
    /// Hashes of articles that exist, whose views need not be held against the cap on new ones.
    known: Cache<u64, ()>,
    hasher: RandomState,
    loads: Semaphore,
}

impl Default for Articles {
    fn default() -> Self {
        Self { known: Cache::new(KNOWN_ARTICLES), hasher: RandomState::default(), loads: Semaphore::new(LOADS) }
    }
}

impl Engine {
    /// In the order asked, with zeros for an unseen article.
    pub async fn totals(self: &Arc<Self>, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        let cached = self.cached_totals(site.id, articles.iter().map(|article| article.to_string()).collect()).await?;
        let missing: Vec<&str> =
            articles.iter().zip(&cached).filter(|(_, cached)| cached.is_none()).map(|(article, _)| *article).collect();
        let loaded = if missing.is_empty() { Vec::new() } else { Box::pin(self.load(site, &missing)).await? };
        let mut loaded = loaded.into_iter();
        Ok(cached.into_iter().filter_map(|cached| cached.or_else(|| loaded.next())).collect())
    }

    /// Writes a view of `article`, and the hit that came with it. The totals include the view, and are
    /// `None` when a store that they need is away.
    pub async fn count_view(
        self: &Arc<Self>,
        site: SiteRef,
        cap: u32,
        article: &str,
        mut view: Event,
        hit: Option<Event>,
    ) -> Result<(Status, Option<Totals>)> {
        let hash = self.articles.hasher.hash_one((site.id, article));
        if view.is_counted()
            && view.caller != Caller::Keyed
            && self.articles.known.get(&hash).is_none()
            && let Some(overflow) = Box::pin(self.overflow_for(site, article)).await
        {
            let day = Step::Day.floor(self.clock.seconds(), site.zone);
            view.cap = Some(Cap { day, keys: cap, overflow });
        }
        let receipt = self.write(site, [view].into_iter().chain(hit).collect()).await?;
        let status = receipt.statuses[0];
        if status == Status::Counted && !self.articles.known.contains_key(&hash) {
            self.articles.known.insert(hash, ());
        }
        if receipt.totals.is_some() || self.is_spooling(site.id) || status == Status::Queued {
            return Ok((status, receipt.totals));
        }
        Ok((status, self.totals(site, &[article]).await.ok().map(|totals| totals[0])))
    }

    /// How the cap on new articles bears on a view of this one. It does not if the article exists.
    async fn overflow_for(self: &Arc<Self>, site: SiteRef, article: &str) -> Option<Overflow> {
        if self.is_spooling(site.id) {
            return Some(Overflow::Undecided);
        }
        let postgres = &self.postgres;
        let mut totals = self.totals(site, &[article]).await.map(|totals| totals[0]);
        if totals.is_err() && postgres.check().is_ok() {
            let saved =
                async { History::read(&mut postgres.snapshot().await?, site.id, article, i64::MAX).await?.total() };
            totals = postgres.while_up(saved).await;
        }
        match totals {
            Ok(totals) if totals == Totals::default() => Some(Overflow::RefuseEvent),
            Ok(_) => None,
            Err(_) => Some(Overflow::Undecided),
        }
    }

    async fn load(self: &Arc<Self>, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
        // Views must not each wait on a Postgres that is known to be away.
        self.postgres.check()?;
        let load = self.postgres.while_up(async {
            let _turn = self.articles.loads.acquire().await;
            load(self, site, articles).await
        });
        timeout(LOAD_DEADLINE, load)
            .await
            .map_err(|_| Code::Overloaded.because("too many article totals are being loaded; try again"))?
    }
}

async fn load(engine: &Engine, site: SiteRef, articles: &[&str]) -> Result<Vec<Totals>> {
    let live = engine.live(site.id);
    let now = engine.clock.seconds();
    let load = live.begin_load(articles, Step::Day.floor(now, site.zone), now).await?;
    engine.note_opened(site.id, load.opened);
    let loadings = load.articles;
    let may_cache = engine.may_cache_totals(site.id).await?;
    let mut snapshot = engine.snapshot(site, &[]).await?;
    let saved = snapshot
        .saved(loadings.iter().flat_map(|loading| &loading.live).map(|(generation, _)| *generation).collect())
        .await?;
    let (mut totals, mut loaded) = (Vec::new(), Vec::new());
    for (article, mut loading) in articles.iter().zip(loadings) {
        let unsaved: Vec<_> = loading.live.drain(..).filter(|(generation, _)| !saved.covers(*generation)).collect();
        let needed_from = unsaved.iter().map(|(_, tally)| tally.bucket).fold(loading.day, i64::min);
        let mut history = History::read(&mut snapshot.transaction, site.id, article, needed_from).await?;
        unsaved.into_iter().for_each(|(_, tally)| history.add(tally));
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
