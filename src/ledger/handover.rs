//! A save, or handover, moves a site's generations from Redis to Postgres. It seals the open generation, adds each
//! generation's tallies to Postgres in a transaction that also records its mark, and only then removes the generation
//! from Redis.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::postgres::LineageRow;
use super::redis::Listing;
use super::{Generation, Ledger, PendingSites, SiteId, SiteRef, catching_up, marks};
use crate::error::Result;
use crate::stores::{Lock, Transaction};

/// How long [`Ledger::save_unless_busy`] waits for a site's lock.
const WAIT_FOR_SITE: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Ledger {
    /// Saves all that Redis holds for a site, and gives the number of tallies. It is safe to
    /// repeat, to overlap and to stop at any point.
    pub async fn save(&self, site: SiteId) -> Result<usize> {
        self.save_within(site, None).await
    }

    /// Like [`save`](Self::save), but it fails if something else keeps the site locked for long.
    pub async fn save_unless_busy(&self, site: SiteId) -> Result<usize> {
        self.save_within(site, Some(WAIT_FOR_SITE)).await
    }

    /// Saves each site that runs short of room, as soon as Postgres allows, and then adds it to `saved`. It never returns.
    pub async fn save_full_sites(&self, saved: &PendingSites) {
        let mut last_failure = None;
        loop {
            let site = self.full_sites.next().await;
            let outcome = match self.postgres.check() {
                Ok(()) => self.postgres.while_up(self.save_unless_busy(site)).await,
                Err(away) => Err(away),
            };
            let failure = outcome.err().map(|error| error.message);
            if let Some(error) = &failure {
                if failure != last_failure {
                    tracing::warn!(site = self.names.of(site), error, "a full journal cannot be saved yet");
                }
                self.full_sites.add(site);
                sleep(PAUSE_AFTER_FAILURE).await;
            } else {
                saved.add(site);
            }
            last_failure = failure;
        }
    }

    /// `max_wait` bounds each wait for the site's lock, and for a recovery.
    async fn save_within(&self, id: SiteId, max_wait: Option<Duration>) -> Result<usize> {
        let mut saved = 0;
        let Listing { lineage, generations } = self.site_redis(id).seal().await?;
        // In order, and no further than the first failure: a recorded mark covers all before it.
        for generation in &generations {
            let mut transaction = self.postgres.leased().await?;
            match max_wait {
                Some(max_wait) => Lock::Site(id).take_within(&mut transaction, max_wait).await?,
                None => Lock::Site(id).take(&mut transaction).await?,
            }
            let Some(site) = SiteRef::current(&mut transaction, id).await? else { break };
            let recorded = LineageRow::read(&mut transaction, id).await?;
            if !recorded.accepts(lineage) || recorded.saved < generation.mark.sequence - 1 {
                // Redis has gone back in time, or Postgres has. A recovery saves all that is left.
                drop(transaction);
                let recovery = timeout(max_wait.unwrap_or(Duration::MAX), self.recover(id));
                recovery.await.map_err(|_| catching_up())??;
                return Ok(generations.iter().flat_map(|generation| &generation.sizes).map(|(_, size)| size).sum());
            }
            if recorded.saved < generation.mark.sequence {
                saved += self.save_generation(&mut transaction, site, generation).await?;
            }
            transaction.commit().await?;
            self.site_redis(id).unlink(generation).await?;
            self.features.iter().for_each(|feature| feature.after_save(id));
            self.spool.wake_truncation();
        }
        Ok(saved)
    }

    /// Adds a sealed generation and its marks to the transaction, and gives the number of tallies. The caller holds the
    /// site's lock, and has checked that the generation is not yet saved.
    pub(super) async fn save_generation(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let mut saved = self.save_journal(transaction, site, generation).await?;
        saved += self.save_tallies(transaction, site, generation).await?;
        self.save_retry_ids(transaction, site.id, generation).await?;
        for feature in &self.features {
            feature.finish_save(self, transaction, site).await?;
        }
        marks::record(transaction, site.id, &[&[generation.mark], &generation.writer_marks[..]].concat()).await?;
        Ok(saved)
    }
}
