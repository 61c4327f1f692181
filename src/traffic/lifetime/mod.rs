//! A site's lifetime page views and visitors, for pages that show them on every view.
//!
//! The saved part is cached while the site's epoch, a random token in Redis, stays the same. The unsaved part is always
//! read from Redis, once for all the calls that are waiting.

mod unsaved;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use tokio::sync::Mutex;
use uuid::Uuid;

use self::unsaved::UnsavedTraffic;
use super::TrafficFeature;
use crate::error::Result;
use crate::fair_semaphore::Caller;
use crate::ledger::{
    Figures, Ledger, Marks, SHORT_CATCH_UP_TIMEOUT, SiteId, SiteRef, Tally, catching_up, marks, tallies,
};
use crate::series;
use crate::stores::Lock;
use crate::time::{Range, Step};

const CACHED_SITES: usize = 1000;
/// The cache also expires, because an import that cannot reach Redis cannot change the epoch.
const SAVED_TTL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Lifetime {
    pub pv: i64,
    pub uv: i64,
}

pub struct Lifetimes(Cache<SiteId, Arc<Mutex<CacheEntry>>>);

#[derive(Default)]
struct CacheEntry {
    saved: Option<Saved>,
    last_answer: Option<Answer>,
}

/// The result of a read. Every call that was made before the read `began` may use it.
struct Answer {
    began: Instant,
    outcome: Result<Lifetime>,
}

/// The saved lifetime traffic, from one snapshot of Postgres.
struct Saved {
    /// `None` if this must not be reused by a later call.
    epoch: Option<String>,
    read_at: Instant,
    /// The lineages for which `marks` were read.
    lineages: Vec<Uuid>,
    marks: Marks,
    tallies: Vec<Tally>,
}

impl Default for Lifetimes {
    fn default() -> Self {
        Self(Cache::new(CACHED_SITES))
    }
}

impl Saved {
    fn is_valid_with(&self, unsaved: &UnsavedTraffic) -> bool {
        self.epoch.is_some()
            && self.epoch == unsaved.epoch
            && self.read_at.elapsed() < SAVED_TTL
            && unsaved.hours.iter().all(|hour| self.lineages.contains(&hour.generation.id))
    }
}

/// The result includes every hit that was counted before the call.
pub async fn read_lifetime(ledger: &Ledger, site: SiteRef) -> Result<Lifetime> {
    let asked = Instant::now();
    let Ok(cached) = ledger
        .feature::<TrafficFeature>()
        .lifetimes
        .0
        .get_or_insert_with(&site.id, || Ok::<_, Infallible>(Arc::default()));
    let mut cached = cached.lock().await;
    if let Some(answer) = cached.last_answer.as_ref().filter(|answer| answer.began > asked) {
        return answer.outcome.clone();
    }
    // Lets the calls whose hits were written in the same batch arrive first, so that they can share this read.
    tokio::task::yield_now().await;
    let began = Instant::now();
    // Boxed, so that the calls which only wait have a small future.
    let outcome = Box::pin(ledger.postgres.while_up(add_up(ledger, site.id, &mut cached.saved))).await;
    cached.last_answer = Some(Answer { began, outcome: outcome.clone() });
    outcome
}

async fn add_up(ledger: &Ledger, site: SiteId, cached: &mut Option<Saved>) -> Result<Lifetime> {
    let known = match (cached.take(), UnsavedTraffic::read(ledger.site_redis(site)).await?) {
        (Some(saved), Some(unsaved)) if saved.is_valid_with(&unsaved) => Some((saved, unsaved)),
        _ => None,
    };
    let (saved, unsaved) = match known {
        Some(known) => known,
        None => read_both(ledger, site).await?,
    };
    let saved = cached.insert(saved);
    let hours = unsaved.hours.iter().filter(|hour| !saved.marks.covers(hour.generation));
    let all = Figures::of(saved.tallies.iter().chain(hours.map(|hour| &hour.tally)))?;
    Ok(Lifetime { pv: all.count, uv: all.visitors() })
}

/// Reads both stores. Only this path has to wait for replays, because a recovery changes the epoch.
async fn read_both(ledger: &Ledger, site: SiteId) -> Result<(Saved, UnsavedTraffic)> {
    let lineage = ledger.wait_until_caught_up(site, SHORT_CATCH_UP_TIMEOUT).await?.lineage;
    let unsaved = match UnsavedTraffic::read(ledger.site_redis(site)).await? {
        Some(unsaved) if unsaved.lineage == lineage => unsaved,
        Some(_) => return Err(catching_up()),
        None => ledger.save_all_answered(site).await.map(|_| UnsavedTraffic::default())?,
    };
    Ok((read_saved(ledger, site, &unsaved).await?, unsaved))
}

async fn read_saved(ledger: &Ledger, site: SiteId, unsaved: &UnsavedTraffic) -> Result<Saved> {
    // This read serves all of the site's callers, so it is charged to no client.
    let _permit = ledger.cache_loads.acquire(site, Caller::Keyed).await?;
    // The holder of the site's lock may have changed the epoch already, and be about to commit.
    let may_cache = unsaved.epoch.is_some() && Lock::Site(site).is_free(&ledger.postgres).await?;
    let mut snapshot = ledger.postgres.snapshot().await?;
    let generations: Vec<_> = unsaved.hours.iter().map(|hour| hour.generation).collect();
    let mut tallies = tallies::select(&mut snapshot, site, series::TRAFFIC.at(Step::Lifetime), Range::ALL).await?;
    for tally in &mut tallies {
        let [_, addresses] = &mut tally.sketches;
        *addresses = None;
    }
    Ok(Saved {
        epoch: unsaved.epoch.clone().filter(|_| may_cache),
        read_at: Instant::now(),
        lineages: generations.iter().map(|generation| generation.id).collect(),
        marks: marks::recorded_for_read(&mut snapshot, site, generations).await?,
        tallies,
    })
}
