//! A site's lifetime page views and visitors, for pages that show them with every view.
//!
//! The saved part is kept in memory for as long as Redis's epoch says that it holds. The unsaved part
//! is read afresh, once for all the calls that wait together.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::caught_up::{PATIENCE_OF_A_PAGE, changed};
use super::live::UnsavedTraffic;
use super::stored::{self, Marks};
use super::{Ledger, Figures, Series, SiteId, SiteRef, Tally};
use crate::error::Result;
use crate::stores::Lock;
use crate::time::{Range, Step};
use crate::fair_semaphore::Caller;

const SITES: usize = 1000;
/// An import cannot end the epoch if it has no Redis.
const SAVED_KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Lifetime {
    pub pv: i64,
    pub uv: i64,
}

pub struct Lifetimes(Cache<SiteId, Arc<Mutex<Kept>>>);

#[derive(Default)]
struct Kept {
    saved: Option<Saved>,
    last_answer: Option<Answer>,
}

struct Answer {
    began: Instant,
    outcome: Result<Lifetime>,
}

/// One state of Postgres.
struct Saved {
    /// `None` if it serves only the call that read it.
    epoch: Option<String>,
    read_at: Instant,
    /// The lineages for which `marks` were read.
    lineages: Vec<Uuid>,
    marks: Marks,
    tallies: Vec<Tally>,
}

impl Default for Lifetimes {
    fn default() -> Self {
        Self(Cache::new(SITES))
    }
}

impl Saved {
    fn holds_beside(&self, unsaved: &UnsavedTraffic) -> bool {
        self.epoch.is_some()
            && self.epoch == unsaved.epoch
            && self.read_at.elapsed() < SAVED_KEPT_FOR
            && unsaved.hours.iter().all(|hour| self.lineages.contains(&hour.generation.id))
    }
}

impl Ledger {
    /// It includes every hit that was counted before the call.
    pub async fn lifetime(&self, site: SiteRef) -> Result<Lifetime> {
        let asked = Instant::now();
        let Ok(kept) = self.lifetimes.0.get_or_insert_with(&site.id, || Ok::<_, Infallible>(Arc::default()));
        let mut kept = kept.lock().await;
        if let Some(answer) = kept.last_answer.as_ref().filter(|answer| answer.began > asked) {
            return answer.outcome.clone();
        }
        // Lets the other calls of the same batch ask before this one begins.
        tokio::task::yield_now().await;
        let began = Instant::now();
        // Boxed, or every call's future would be as large as that of the one which does the work.
        let outcome = Box::pin(self.postgres.while_up(self.add_up(site.id, &mut kept.saved))).await;
        kept.last_answer = Some(Answer { began, outcome: outcome.clone() });
        outcome
    }

    async fn add_up(&self, site: SiteId, kept: &mut Option<Saved>) -> Result<Lifetime> {
        let known = match (kept.take(), self.site_redis(site).unsaved_traffic().await?) {
            (Some(saved), Some(unsaved)) if saved.holds_beside(&unsaved) => Some((saved, unsaved)),
            _ => None,
        };
        let (saved, unsaved) = match known {
            Some(known) => known,
            None => self.read_both(site).await?,
        };
        let saved = kept.insert(saved);
        let hours = unsaved.hours.iter().filter(|hour| !saved.marks.covers(hour.generation));
        let all = Figures::of(saved.tallies.iter().chain(hours.map(|hour| &hour.tally)))?;
        Ok(Lifetime { pv: all.count, uv: all.visitors() })
    }

    /// A recovery ends the epoch, so only this has to wait for replays.
    async fn read_both(&self, site: SiteId) -> Result<(Saved, UnsavedTraffic)> {
        let lineage = self.caught_up(site, PATIENCE_OF_A_PAGE).await?.lineage;
        let unsaved = match self.site_redis(site).unsaved_traffic().await? {
            Some(unsaved) if unsaved.lineage == lineage => unsaved,
            Some(_) => return Err(changed()),
            None => self.save_all_answered(site).await.map(|_| UnsavedTraffic::default())?,
        };
        Ok((self.read_saved(site, &unsaved).await?, unsaved))
    }

    async fn read_saved(&self, site: SiteId, unsaved: &UnsavedTraffic) -> Result<Saved> {
        // A site has one such read at a time, on behalf of all its callers, so it is nobody's share.
        let _permit = self.articles.loads.acquire(site, Caller::Keyed).await?;
        // Whoever holds the lock may have ended the last epoch already, and be about to commit.
        let may_keep = unsaved.epoch.is_some() && Lock::Site(site).is_free(&self.postgres).await?;
        let mut snapshot = self.postgres.snapshot().await?;
        let generations: Vec<_> = unsaved.hours.iter().map(|hour| hour.generation).collect();
        let mut tallies = stored::select(&mut snapshot, site, Series::TRAFFIC.at(Step::Lifetime), Range::ALL).await?;
        for tally in &mut tallies {
            let [_, addresses] = &mut tally.sketches;
            *addresses = None;
        }
        Ok(Saved {
            epoch: unsaved.epoch.clone().filter(|_| may_keep),
            read_at: Instant::now(),
            lineages: generations.iter().map(|generation| generation.id).collect(),
            marks: stored::marks(&mut snapshot, site, generations).await?,
            tallies,
        })
    }
}
