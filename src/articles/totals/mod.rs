//! Articles' totals: from Redis's running ones, which are loaded from both stores when missing.

pub(super) mod aliases;
mod bases;
mod fold;
mod history;
mod list;
mod load;
mod merging;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use quick_cache::sync::Cache;

pub(super) use self::aliases::Named;
pub use self::bases::{Base, MAX_BASE};
pub(super) use self::history::saved_articles;
pub use self::list::{ArticleList, ListedArticle};
use crate::ledger::lookups::Source;
use crate::ledger::{Cap, Ledger, Event, Overflow, SiteRef, Status, Totals};
use crate::error::{Code, Result};
use crate::time::Step;
use crate::fair_semaphore::{Caller, FairSemaphore};

const KNOWN_ARTICLES: usize = 50_000;

pub struct Articles {
    /// Hashes of articles that exist, whose views need not be held against the cap on new ones.
    known: Cache<u64, ()>,
    hasher: RandomState,
    waits: FairSemaphore,
    pub(super) loads: FairSemaphore,
}

impl Default for Articles {
    fn default() -> Self {
        Self {
            known: Cache::new(KNOWN_ARTICLES),
            hasher: RandomState::default(),
            waits: load::wait_semaphore(),
            loads: load::load_semaphore(),
        }
    }
}

impl Ledger {
    /// In the order asked, with zeros for an unseen article.
    pub async fn totals(self: &Arc<Self>, site: SiteRef, caller: Caller, articles: &[&str]) -> Result<Vec<Totals>> {
        let cached = self.look_up(site, Source::Cache, articles).await?;
        let mut missing = Vec::new();
        for (article, cached) in articles.iter().zip(&cached) {
            if cached.is_none() {
                missing.push(*article);
            }
        }
        // Boxed, or every request's future would be as large as this rare one's.
        let loaded =
            if missing.is_empty() { Vec::new() } else { Box::pin(self.wait_for_load(site, caller, &missing)).await? };
        let mut loaded = loaded.into_iter().flatten();
        Ok(cached.into_iter().filter_map(|cached| cached.or_else(|| loaded.next())).collect())
    }

    pub async fn total_of(self: &Arc<Self>, site: SiteRef, caller: Caller, article: &str) -> Result<Totals> {
        Ok(self.totals(site, caller, &[article]).await?[0])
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
        let is_known = self.articles.known.get(&hash).is_some();
        let caller = view.caller;
        if view.is_counted()
            && caller != Caller::Keyed
            && !is_known
            && let Some(overflow) = Box::pin(self.overflow_for(site, caller, article)).await?
        {
            let day = Step::Day.floor(self.clock.seconds(), site.zone);
            view.cap = Some(Cap { day, keys: cap, overflow });
        }
        let receipt = self.write(site, [view].into_iter().chain(hit).collect()).await?;
        let status = receipt.statuses[0];
        if status == Status::Counted && !is_known {
            self.articles.known.insert(hash, ());
        }
        if receipt.totals.is_some() || self.is_spooling(site.id) || status == Status::Queued {
            return Ok((status, receipt.totals));
        }
        let totals = Box::pin(self.total_of(site, caller, article)).await;
        Ok((status, totals.ok()))
    }

    /// How the cap on new articles bears on a view of this one. It does not if the article exists.
    async fn overflow_for(self: &Arc<Self>, site: SiteRef, caller: Caller, article: &str) -> Result<Option<Overflow>> {
        if self.is_spooling(site.id) {
            return Ok(Some(Overflow::Undecided));
        }
        match self.total_of(site, caller, article).await {
            Ok(totals) if totals == Totals::default() => Ok(Some(Overflow::RefuseEvent)),
            Ok(_) => Ok(None),
            // A client must not get past the cap by filling its own line.
            Err(error) if error.code == Code::RateLimited => Err(error),
            Err(error) if error.code == Code::RedisUnavailable && self.is_saved(site, article).await => Ok(None),
            Err(_) => Ok(Some(Overflow::Undecided)),
        }
    }

    /// Whether Postgres is there, and has the article.
    async fn is_saved(&self, site: SiteRef, article: &str) -> bool {
        let saved = async { saved_articles(&mut *self.postgres.pool.acquire().await?, site.id, &[article]).await };
        self.postgres.check().is_ok() && self.postgres.while_up(saved).await.is_ok_and(|saved| !saved.is_empty())
    }
}
