//! Computes the unsaved part of top lists from the journal. Aggregates are cached, so a read adds only new records.

use std::convert::Infallible;
use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::Mutex;

use super::aggregate::Aggregate;
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{Generation, MAX_UNSAVED_TALLIES, Mark, SiteId, SiteRedis, Tally};
use crate::record::{Dimension, chunk};
use crate::time::Range;

const CACHED_SITES: usize = 8;
/// With a larger unsaved journal, a read saves it first, which costs less than decoding it.
const MAX_JOURNAL_BYTES: u64 = 64 << 20;

pub struct AggregateCache(Cache<SiteId, Arc<Mutex<Vec<CachedAggregate>>>>);

struct CachedAggregate {
    generation: Mark,
    /// Changes when Redis restarts, after which the same generation may hold other chunks.
    stamp: Arc<str>,
    chunks_read: usize,
    aggregate: Aggregate,
}

impl Default for AggregateCache {
    fn default() -> Self {
        Self(Cache::new(CACHED_SITES))
    }
}

impl CachedAggregate {
    fn is_of(&self, generation: &Generation) -> bool {
        self.generation == generation.mark && self.stamp == generation.stamp
    }
}

impl AggregateCache {
    pub fn forget(&self, site: SiteId) {
        self.0.remove(&site);
    }

    /// For each generation, the tallies of a dimension on the days that start in `starts`. Returns `None` if they are
    /// too large to keep in memory.
    pub async fn read_journals(
        &self,
        redis: SiteRedis<'_>,
        generations: &[Generation],
        dimension: Dimension,
        starts: Range,
    ) -> Result<Option<Vec<Vec<Tally>>>> {
        match generations.iter().map(|generation| generation.journal.bytes).sum::<u64>() {
            0 => return Ok(Some(Vec::new())),
            bytes if bytes > MAX_JOURNAL_BYTES => return Ok(None),
            _ => {}
        }
        let Ok(cached) = self.0.get_or_insert_with(&redis.site, || Ok::<_, Infallible>(Arc::default()));
        let mut cached = cached.lock_owned().await;
        let mut earlier = std::mem::take(&mut *cached);
        for generation in generations {
            cached.push(match earlier.iter().position(|cached| cached.is_of(generation)) {
                Some(position) => earlier.swap_remove(position),
                None => CachedAggregate {
                    generation: generation.mark,
                    stamp: generation.stamp.clone(),
                    chunks_read: 0,
                    aggregate: Aggregate::default(),
                },
            });
        }

        for (position, generation) in generations.iter().enumerate() {
            while cached[position].chunks_read < generation.journal.chunks {
                let chunks = redis.chunks(generation, cached[position].chunks_read).await?;
                if chunks.is_empty() {
                    // The generation was saved after it was listed, so the read will skip its journal.
                    break;
                }
                cached = run_blocking(move || {
                    for chunk in &chunks {
                        chunk::decode(chunk)?.iter().for_each(|record| cached[position].aggregate.add(record));
                        cached[position].chunks_read += 1;
                    }
                    Ok(cached)
                })
                .await?;
                if cached.iter().map(|cached| cached.aggregate.size_in_tallies()).sum::<usize>() > MAX_UNSAVED_TALLIES {
                    cached.clear();
                    return Ok(None);
                }
            }
        }
        let tallies =
            move |cached: &CachedAggregate| cached.aggregate.tallies_of(dimension, |day| starts.contains(day));
        run_blocking(move || Ok(Some(cached.iter().map(tallies).collect()))).await
    }
}
