//! From Redis to Postgres: seal, merge in a transaction that records the generation, then unlink.

use super::live::Generation;
use super::{Engine, Series, SiteRef, points, stored};
use crate::error::{Code, Result};
use crate::stores::{Lock, Transaction};
use crate::time::Range;

/// For how long the visitors of a minute are kept.
const RECENT_SECONDS: i64 = 900;

impl Engine {
    /// Saves all that Redis holds for a site, and gives the number of tallies. It is safe to
    /// repeat, to overlap and to stop at any point.
    pub async fn save(&self, site: SiteRef) -> Result<usize> {
        let mut saved = 0;
        // In order, and no further than the first failure: a recorded mark covers all before it.
        for generation in self.live(site.id).seal().await? {
            let mut transaction = self.postgres.locked(Lock::Site(site.id)).await?;
            if !stored::marks(&mut transaction, site.id, [generation.mark]).await?.covers(generation.mark) {
                for &(series, size) in &generation.sizes {
                    self.save_series(&mut transaction, site, &generation, series, size).await?;
                    saved += size;
                }
                points::refresh(&mut transaction, site).await?;
                let outdated = Range { from: 0, to: self.clock.seconds() - RECENT_SECONDS };
                stored::delete(&mut transaction, site.id, Series::RECENT, outdated).await?;
                stored::record(&mut transaction, site.id, &[&[generation.mark], &generation.batches[..]].concat())
                    .await?;
            }
            transaction.commit().await?;
            self.live(site.id).unlink(&generation).await?;
        }
        Ok(saved)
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
            Some(cursor) => self.live(site.id).scan(generation, series, Range::ALL, cursor).await.map(Some),
            None => Ok(None),
        };
        let (mut chunk, mut read) = (scan(Some(0)).await?, 0);
        while let Some((tallies, cursor)) = chunk {
            read += tallies.len();
            // Redis reads the next chunk while Postgres takes this one.
            let (merged, next) = tokio::join!(stored::merge(transaction, site, series, &tallies), scan(cursor));
            merged?;
            chunk = next?;
        }
        if read != size {
            return Err(
                Code::RedisUnavailable.because(format!("Redis changed during a save: read {read} of {size} tallies"))
            );
        }
        Ok(())
    }
}
