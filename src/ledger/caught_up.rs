//! A read waits until every answered event is in Redis or Postgres, so that it is never too low.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use super::postgres::Recorded;
use super::redis::Listing;
use super::{Generation, Ledger, SiteId, catching_up};
use crate::error::{Code, Error, Result};

const PATIENCE: Duration = Duration::from_secs(5);
/// For a figure that a page shows, and that a beacon's answer waits for.
pub const SHORT_CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(160);

impl Ledger {
    /// The site's generations, which with Postgres hold every event that was answered before the call.
    pub async fn unsaved_generations(&self, site: SiteId) -> Result<Vec<Generation>> {
        Ok(self.wait_until_caught_up(site, PATIENCE).await?.generations)
    }

    /// Saves every event that any replica answered before the call.
    pub async fn save_all_answered(&self, site: SiteId) -> Result<usize> {
        // A site that has never counted is not opened for this.
        let recorded = Recorded::read(&mut *self.postgres.pool.acquire().await?, site).await?;
        if recorded.lineage.is_none() && recorded.awaited.is_none() && !self.spool.is_waiting(site) {
            return self.save(site).await;
        }
        loop {
            let lineage = self.wait_until_caught_up(site, PATIENCE).await?.lineage;
            let saved = self.save(site).await?;
            if self.is_open_on(site, lineage).await? {
                return Ok(saved);
            }
        }
    }

    /// Gives replicas that are replaying the time to finish, but does not insist on those that are stopped.
    pub(super) async fn wait_for_replays(&self, site: SiteId) -> Result<()> {
        match self.wait_until_caught_up(site, SHORT_CATCH_UP_TIMEOUT).await {
            Err(error) if error.code != Code::CatchingUp => Err(error),
            _ => Ok(()),
        }
    }

    /// Postgres is asked first: a replica clears its backlog only once Redis has it.
    pub async fn wait_until_caught_up(&self, site: SiteId, patience: Duration) -> Result<Listing> {
        let (deadline, mut pause) = (Instant::now() + patience, FIRST_PAUSE);
        loop {
            let is_waiting_here = self.spool.is_waiting(site);
            let recorded = Recorded::read(&mut *self.postgres.pool.acquire().await?, site).await?;
            let listing = self.site_redis(site).listing().await?;
            if !recorded.exists {
                // This replica has not heard yet, and the site may have counted under its new id.
                return Err(match recorded.successor {
                    Some(_) => Code::CatchingUp.because("the site's data has just been replaced; try again"),
                    None => deleted(),
                });
            }
            if !recorded.accepts(listing.lineage) {
                timeout_at(deadline.max(Instant::now() + PATIENCE), self.recover(site))
                    .await
                    .map_err(|_| catching_up())??;
                if Instant::now() > deadline + PATIENCE {
                    return Err(catching_up());
                }
                continue;
            }
            let Some(replica) = recorded.awaited.or_else(|| is_waiting_here.then(|| self.spool.replica())) else {
                return Ok(listing);
            };
            if Instant::now() >= deadline {
                return Err(Code::CatchingUp.because(format!(
                    "replica {replica} may hold events that are not counted yet: try again. If it is stopped, start it; \
                     if its data folder is lost, run `hitmeter replica forget {replica}`"
                )));
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Whether Redis has kept all that it had when it gave this lineage.
    pub async fn is_open_on(&self, site: SiteId, lineage: Option<Uuid>) -> Result<bool> {
        Ok(lineage.is_none() || self.site_redis(site).lineage().await?.open_lineage() == lineage)
    }
}

pub fn deleted() -> Error {
    Code::UnknownSite.because("the site has been deleted")
}
