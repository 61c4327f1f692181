//! A read waits until every answered event is in Redis or Postgres, so that no figure is too low. It waits only after
//! Redis has been away or has lost data, while replicas replay their spools.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use super::postgres::LineageRow;
use super::redis::Listing;
use super::{Generation, Ledger, SiteId, catching_up};
use crate::error::{Code, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout where the answer to a beacon is waiting for the figure.
pub const SHORT_CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(160);

impl Ledger {
    /// The site's generations in Redis. Together with Postgres they hold every event that was answered before the call.
    pub async fn unsaved_generations(&self, site: SiteId) -> Result<Vec<Generation>> {
        Ok(self.wait_until_caught_up(site, TIMEOUT).await?.generations)
    }

    /// Saves every event that any replica answered before the call, and gives the number of tallies.
    pub async fn save_all_answered(&self, site: SiteId) -> Result<usize> {
        // A site that has never counted anything need not be opened in Redis.
        let recorded = LineageRow::read(&mut *self.postgres.pool.acquire().await?, site).await?;
        if recorded.lineage.is_none() && recorded.awaited.is_none() && !self.spool.is_waiting(site) {
            return self.save(site).await;
        }
        loop {
            let lineage = self.wait_until_caught_up(site, TIMEOUT).await?.lineage;
            let saved = self.save(site).await?;
            if self.is_open_on(site, lineage).await? {
                return Ok(saved);
            }
        }
    }

    /// Waits briefly for replays. A replica that is stopped is no error here.
    pub(super) async fn wait_for_replays(&self, site: SiteId) -> Result<()> {
        match self.wait_until_caught_up(site, SHORT_CATCH_UP_TIMEOUT).await {
            Err(error) if error.code != Code::CatchingUp => Err(error),
            _ => Ok(()),
        }
    }

    /// Waits until no replica has a backlog for the site, and lists its generations. Postgres is asked before Redis,
    /// because a replica clears its backlog only after Redis has the events.
    pub async fn wait_until_caught_up(&self, site: SiteId, max_wait: Duration) -> Result<Listing> {
        let (deadline, mut pause) = (Instant::now() + max_wait, FIRST_PAUSE);
        loop {
            let is_waiting_here = self.spool.is_waiting(site);
            let recorded = LineageRow::read(&mut *self.postgres.pool.acquire().await?, site).await?;
            let listing = self.site_redis(site).listing().await?;
            if !recorded.exists {
                // The site was deleted or purged, and this replica has not heard yet. A purged site goes on under a new
                // id.
                return Err(match recorded.successor {
                    Some(_) => Code::CatchingUp.because("the site's data has just been replaced; try again"),
                    None => deleted(),
                });
            }
            if !recorded.accepts(listing.lineage) {
                timeout_at(deadline.max(Instant::now() + TIMEOUT), self.recover(site))
                    .await
                    .map_err(|_| catching_up())??;
                if Instant::now() > deadline + TIMEOUT {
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

    /// Whether the site is still open on this lineage, which means that Redis has lost nothing since.
    pub async fn is_open_on(&self, site: SiteId, lineage: Option<Uuid>) -> Result<bool> {
        Ok(lineage.is_none() || self.site_redis(site).lineage().await?.open_lineage() == lineage)
    }
}

/// The error for a site that was deleted during a request.
pub fn deleted() -> Error {
    Code::UnknownSite.because("the site has been deleted")
}
