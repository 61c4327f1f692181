//! From Redis to Postgres: seal, merge in a transaction that records the generation, then unlink.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::timeout;

use super::lineages::Recorded;
use super::live::{Generation, Listing};
use super::merge::Merge;
use super::totals::aliases;
use super::{Ledger, Series, SiteId, SiteRef, caught_up, points, revision, stored, windows};
use crate::error::{Code, Result};
use crate::stores::{Lock, Transaction, confirmed_time};
use crate::time::Range;

/// For how long the visitors of a minute are kept.
const RECENT_SECONDS: i64 = 900;
/// For how long a save that can be left for later waits for a site's lock.
const WAIT_FOR_SITE: Duration = Duration::from_secs(5);

impl Ledger {
    /// Saves all that Redis holds for a site, and gives the number of tallies. It is safe to
    /// repeat, to overlap and to stop at any point.
    pub async fn save(&self, site: SiteId) -> Result<usize> {
        self.save_within(site, None).await
    }

    /// The same, but it fails if something else keeps the site locked for long.
    pub async fn save_unless_busy(&self, site: SiteId) -> Result<usize> {
        self.save_within(site, Some(WAIT_FOR_SITE)).await
    }

    async fn save_within(&self, id: SiteId, patience: Option<Duration>) -> Result<usize> {
        let mut saved = 0;
        let Listing { lineage, generations } = self.site_redis(id).seal().await?;
        // In order, and no further than the first failure: a recorded mark covers all before it.
        for generation in &generations {
            let mut transaction = self.postgres.leased().await?;
            match patience {
                Some(patience) => Lock::Site(id).take_within(&mut transaction, patience).await?,
                None => Lock::Site(id).take(&mut transaction).await?,
            }
            let Some(site) = revision::current(&mut transaction, id).await? else { break };
            let recorded = Recorded::read(&mut transaction, id).await?;
            if !recorded.accepts(lineage) || recorded.saved < generation.mark.sequence - 1 {
                // Redis has gone back in time, or Postgres has. A recovery saves all that is left.
                drop(transaction);
                let recovery = timeout(patience.unwrap_or(Duration::MAX), self.recover(id));
                recovery.await.map_err(|_| caught_up::changed())??;
                return Ok(generations.iter().flat_map(|generation| &generation.sizes).map(|(_, size)| size).sum());
            }
            if recorded.saved < generation.mark.sequence {
                saved += self.save_generation(&mut transaction, site, generation).await?;
            }
            transaction.commit().await?;
            self.site_redis(id).unlink(generation).await?;
            self.kept_folds.forget(id);
            self.spool.wake_cutting();
        }
        Ok(saved)
    }

    pub(super) async fn save_generation(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let mut saved = self.save_journal(transaction, site, generation).await?;
        for &(series, size) in &generation.sizes {
            if !windows::is_deleted(transaction, site.id, series).await? {
                self.save_series(transaction, site, generation, series, size).await?;
                saved += size;
            }
        }
        self.save_retry_ids(transaction, site.id, generation).await?;
        points::refresh(transaction, site).await?;
        self.drop_outdated_visitors(transaction, site).await?;
        stored::record(transaction, site.id, &[&[generation.mark], &generation.batches[..]].concat()).await?;
        Ok(saved)
    }

    /// A wrong clock must not stop a save, so this then waits for a later one.
    async fn drop_outdated_visitors(&self, transaction: &mut Transaction, site: SiteRef) -> Result<()> {
        let now = match confirmed_time(transaction, &self.clock).await {
            Err(error) if error.code == Code::Conflict => return Ok(()),
            now => now?.timestamp(),
        };
        stored::delete(transaction, site.id, Series::RECENT, Range { from: 0, to: now - RECENT_SECONDS }).await?;
        Ok(())
    }

    async fn save_series(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
        series: Series,
        size: usize,
    ) -> Result<()> {
        let scan = async |cursor: Option<u64>| match cursor {
            Some(cursor) => self.site_redis(site.id).scan(generation, series, Range::ALL, cursor).await.map(Some),
            None => Ok(None),
        };
        let (mut scanned, mut read) = (scan(Some(0)).await?, 0);
        let mut viewed = BTreeSet::new();
        while let Some((mut tallies, cursor)) = scanned {
            read += tallies.len();
            if series == Series::ARTICLES {
                aliases::resolve(transaction, site.id, &mut tallies).await?;
                viewed.extend(tallies.iter().map(|tally| tally.key.clone()));
            }
            let mut merge = Merge::default();
            merge.add_with_rollups(series, &tallies, site.zone);
            // Redis reads the next tallies while Postgres takes these.
            let (merged, next) = tokio::join!(merge.write(transaction, site.id), scan(cursor));
            merged?;
            scanned = next?;
        }
        if read != size {
            return Err(
                Code::RedisUnavailable.because(format!("Redis changed during a save: read {read} of {size} tallies"))
            );
        }
        let viewed: Vec<&str> = viewed.iter().map(String::as_str).collect();
        self.fold(transaction, site, &viewed, self.clock.seconds()).await
    }
}
