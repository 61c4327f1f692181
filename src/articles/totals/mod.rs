//! Articles' totals. Each replica caches them as running totals, and a missing total is loaded from both stores.

mod bases;
mod history;
mod list;
mod load;
mod lookups;
mod merging;
mod removal;
mod sums;
mod zone_change;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use quick_cache::sync::Cache;

pub use self::bases::{Base, set_bases};
pub use self::history::{saved_articles, sites_with_articles};
pub use self::list::{ArticlePager, ListedArticle, list_articles};
use self::lookups::{Lookups, Source, look_up};
pub use self::merging::merge_articles;
pub use self::removal::{delete_article, leave_out_deleted};
pub use self::sums::{
    add_to_sums, rebuild_sums, reconcile, renew_stale_rows, timestamp_all_changes, timestamp_changes,
};
pub use self::zone_change::change_zone;
use super::ArticlesFeature;
use super::cache::Totals;
use crate::error::{Code, Result};
use crate::fair_semaphore::{Caller, FairSemaphore};
use crate::ledger::{Cap, Event, Ledger, Overflow, SiteRef, Status};
use crate::time::Step;

const KNOWN_ARTICLES: usize = 50_000;

pub struct TotalsState {
    /// Hashes of articles that are known to exist, so that the cap on new articles does not apply to them.
    known: Cache<u64, ()>,
    hasher: RandomState,
    waits: FairSemaphore,
    lookups: Lookups,
}

impl Default for TotalsState {
    fn default() -> Self {
        Self {
            known: Cache::new(KNOWN_ARTICLES),
            hasher: RandomState::default(),
            waits: load::wait_semaphore(),
            lookups: Lookups::default(),
        }
    }
}

/// Returns totals in the order asked, with zeros for an unknown article.
pub async fn totals_of(ledger: &Arc<Ledger>, site: SiteRef, caller: Caller, articles: &[&str]) -> Result<Vec<Totals>> {
    let cached = look_up(ledger, site, Source::Cache, articles).await?;
    let mut missing = Vec::new();
    for (article, cached) in articles.iter().zip(&cached) {
        if cached.is_none() {
            missing.push(*article);
        }
    }
    // Boxed, or every request's future would be as large as this rare one's.
    let loaded =
        if missing.is_empty() { Vec::new() } else { Box::pin(wait_for_load(ledger, site, caller, &missing)).await? };
    let mut loaded = loaded.into_iter().flatten();
    Ok(cached.into_iter().filter_map(|cached| cached.or_else(|| loaded.next())).collect())
}

pub async fn total_of(ledger: &Arc<Ledger>, site: SiteRef, caller: Caller, article: &str) -> Result<Totals> {
    Ok(totals_of(ledger, site, caller, &[article]).await?[0])
}

/// Writes a view of `article`, and the hit that came with it. The totals include the view, and are
/// `None` when a store that they need is away.
pub async fn count_view(
    ledger: &Arc<Ledger>,
    site: SiteRef,
    cap: u32,
    article: &str,
    mut view: Event,
    hit: Option<Event>,
) -> Result<(Status, Option<Totals>)> {
    let ArticlesFeature { running, totals: state, .. } = ledger.feature();
    let hash = state.hasher.hash_one((site.id, article));
    let is_known = state.known.get(&hash).is_some();
    let caller = view.caller;
    if view.is_counted()
        && caller != Caller::Keyed
        && !is_known
        && let Some(overflow) = Box::pin(overflow_for(ledger, site, caller, article)).await?
    {
        let day = Step::Day.floor(ledger.clock.seconds(), site.zone);
        view.cap = Some(Cap { day, keys: cap, overflow });
    }
    let receipt = ledger.write(site, [view].into_iter().chain(hit).collect()).await?;
    let status = receipt.statuses[0];
    if status == Status::Counted && !is_known {
        state.known.insert(hash, ());
    }
    let totals = running.get(site.id, article).filter(|_| receipt.caches_are_current);
    if totals.is_some() || ledger.is_spooling(site.id) || status == Status::Queued {
        return Ok((status, totals));
    }
    let totals = Box::pin(total_of(ledger, site, caller, article)).await;
    Ok((status, totals.ok()))
}

/// How the cap on new articles applies to a view of this article, or `None` if the article exists.
async fn overflow_for(ledger: &Arc<Ledger>, site: SiteRef, caller: Caller, article: &str) -> Result<Option<Overflow>> {
    if ledger.is_spooling(site.id) {
        return Ok(Some(Overflow::Undecided));
    }
    match total_of(ledger, site, caller, article).await {
        Ok(totals) if totals == Totals::default() => Ok(Some(Overflow::RefuseEvent)),
        Ok(_) => Ok(None),
        // A client must not get past the cap by filling its own queue.
        Err(error) if error.code == Code::RateLimited => Err(error),
        Err(error) if error.code == Code::RedisUnavailable && is_saved(ledger, site, article).await => Ok(None),
        Err(_) => Ok(Some(Overflow::Undecided)),
    }
}

/// Whether Postgres is up and has the article.
async fn is_saved(ledger: &Ledger, site: SiteRef, article: &str) -> bool {
    let saved = async { saved_articles(&mut *ledger.postgres.pool.acquire().await?, site.id, &[article]).await };
    ledger.postgres.check().is_ok() && ledger.postgres.while_up(saved).await.is_ok_and(|saved| !saved.is_empty())
}

async fn wait_for_load(
    ledger: &Arc<Ledger>,
    site: SiteRef,
    caller: Caller,
    articles: &[&str],
) -> Result<Vec<Option<Totals>>> {
    // Views must not each wait on a Postgres that is known to be away.
    ledger.postgres.check()?;
    load::with_deadline(load::DEADLINE, async {
        let _permit = ledger.feature::<ArticlesFeature>().totals.waits.acquire(site.id, caller).await?;
        look_up(ledger, site, Source::Stores, articles).await
    })
    .await
}
