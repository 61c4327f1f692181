//! Removes keys from Redis, in steps that are each harmless to repeat or to stop after.

use uuid::Uuid;

use super::generation::Generation;
use super::{SITES, SiteRedis, lineage, series_name};
use crate::error::Result;
use crate::ledger::RetryId;

impl SiteRedis<'_> {
    /// Removes a generation that Postgres has recorded.
    pub async fn unlink(self, generation: &Generation) -> Result<()> {
        let all: Vec<_> =
            generation.sizes.iter().map(|(series, _)| (series_name(*series), series.sketches())).collect();
        let (mut left, mut next) = (all.as_slice(), Some((0usize, 0u64)));
        while let Some((gone, cursor)) = next {
            left = &left[gone..];
            next = self.run(&self.shared.unlink, (&generation.name, cursor, left)).await?;
        }
        Ok(())
    }

    /// Ends the site's epoch (see `state.lua`), so that every replica stops trusting what it has cached of saved
    /// tallies.
    pub async fn end_epoch(self) -> Result<()> {
        self.run(&self.shared.forget, "epoch").await
    }

    /// Ends the epoch, and empties the features' caches in Redis.
    pub async fn clear_caches(self) -> Result<()> {
        self.run(&self.shared.forget, "caches").await
    }

    /// Frees all slots of a day's caps.
    pub async fn forget_caps(self, day: i64) -> Result<()> {
        self.run(&self.shared.forget, ("caps", day)).await
    }

    /// Removes a writer's mark and one retry id, without waiting for them to expire.
    pub async fn forget_batch(self, lineage: Uuid, writer: Uuid, id: &RetryId) -> Result<()> {
        self.run(&self.shared.forget, ("batch", lineage::name(lineage), lineage::name(writer), &id.hash[..])).await
    }

    /// Removes all of the site's keys but the retry ids, marks and caps, which expire by themselves.
    pub async fn erase(self) -> Result<()> {
        for generation in self.seal().await?.generations {
            self.unlink(&generation).await?;
        }
        self.clear_caches().await?;
        self.run::<()>(&self.shared.forget, "state").await?;
        self.installation_wide().run(&SITES, ("remove", self.site)).await
    }
}
