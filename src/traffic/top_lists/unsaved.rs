//! The journal as reads see it. A site's folds are kept between reads, which then add only what is new.

use std::convert::Infallible;
use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::Mutex;

use super::{Fold, chunk};
use crate::ledger::live::Generation;
use crate::ledger::{Dimension, Ledger, Mark, SiteId, Tally, off_the_runtime};
use crate::error::Result;
use crate::time::Range;

const SITES: usize = 8;

pub struct KeptFolds(Cache<SiteId, Arc<Mutex<Vec<KeptFold>>>>);

struct KeptFold {
    generation: Mark,
    /// A Redis that has restarted may hold other chunks under the same generation.
    stamp: Arc<str>,
    chunks_folded: usize,
    fold: Fold,
}

impl Default for KeptFolds {
    fn default() -> Self {
        Self(Cache::new(SITES))
    }
}

impl KeptFolds {
    pub fn forget(&self, site: SiteId) {
        self.0.remove(&site);
    }
}

impl KeptFold {
    fn is_of(&self, generation: &Generation) -> bool {
        self.generation == generation.mark && self.stamp == generation.stamp
    }
}

impl Ledger {
    /// For each generation, its journal's tallies of a dimension on the days that start in `starts`.
    /// Gives `None` if the journals make tallies that weigh more than `most`.
    pub(in crate::ledger) async fn read_journals(
        &self,
        site: SiteId,
        generations: &[Generation],
        dimension: Dimension,
        starts: Range,
        most: usize,
    ) -> Result<Option<Vec<Vec<Tally>>>> {
        let Ok(kept) = self.kept_folds.0.get_or_insert_with(&site, || Ok::<_, Infallible>(Arc::default()));
        let mut kept = kept.lock_owned().await;
        let mut earlier = std::mem::take(&mut *kept);
        for generation in generations {
            kept.push(match earlier.iter().position(|kept| kept.is_of(generation)) {
                Some(position) => earlier.swap_remove(position),
                None => KeptFold {
                    generation: generation.mark,
                    stamp: generation.stamp.clone(),
                    chunks_folded: 0,
                    fold: Fold::default(),
                },
            });
        }

        for (position, generation) in generations.iter().enumerate() {
            while kept[position].chunks_folded < generation.journal.chunks {
                let chunks = self.site_redis(site).chunks(generation, kept[position].chunks_folded).await?;
                if chunks.is_empty() {
                    // It has been saved since it was listed, so the read will leave it out.
                    break;
                }
                kept = off_the_runtime(move || {
                    for chunk in &chunks {
                        chunk::decode(chunk)?.iter().for_each(|record| kept[position].fold.add(record));
                        kept[position].chunks_folded += 1;
                    }
                    Ok(kept)
                })
                .await?;
                if kept.iter().map(|kept| kept.fold.weight()).sum::<usize>() > most {
                    kept.clear();
                    return Ok(None);
                }
            }
        }
        let tallies = move |kept: &KeptFold| kept.fold.tallies_of(dimension, |day| starts.contains(day));
        off_the_runtime(move || Ok(Some(kept.iter().map(tallies).collect()))).await
    }
}
