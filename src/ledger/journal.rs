//! A generation's journal holds its events' records, as a chunk for each batch. A save decodes it once, for all features.

use super::{Generation, JournalSink, Ledger, SiteId, SiteRef};
use crate::cpu_pool::run_blocking;
use crate::error::{Code, Result};
use crate::record::{Unreadable, chunk};
use crate::stores::{Transaction, renewing};

type Sinks = Vec<Box<dyn JournalSink>>;

impl Ledger {
    /// Saves the journal of a sealed generation, and gives the number of tallies.
    pub(super) async fn save_journal(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let (mut next_chunk, mut saved) = (0, 0);
        let mut sinks: Sinks = self.features.iter().filter_map(|feature| feature.journal_sink(site)).collect();
        while next_chunk < generation.journal.chunks {
            sinks = renewing(transaction, self.fill_sinks(site.id, generation, &mut next_chunk, sinks)).await?;
            let has_ended = next_chunk >= generation.journal.chunks;
            // A sink that still has room waits, since each flush may rewrite the same rows.
            for sink in &mut sinks {
                if has_ended || sink.is_full() {
                    saved += sink.flush(transaction).await?;
                }
            }
        }
        Ok(saved)
    }

    /// Reads from `next_chunk` on, until the journal ends or a sink is full.
    async fn fill_sinks(
        &self,
        site: SiteId,
        generation: &Generation,
        next_chunk: &mut usize,
        mut sinks: Sinks,
    ) -> Result<Sinks> {
        while *next_chunk < generation.journal.chunks && !sinks.iter().any(|sink| sink.is_full()) {
            let chunks = self.site_redis(site).chunks(generation, *next_chunk).await?;
            if chunks.is_empty() {
                return Err(Code::RedisUnavailable.because("Redis changed during a save: a journal ends early"));
            }
            *next_chunk += chunks.len();
            let name = self.names.of(site);
            sinks = run_blocking(move || add_chunks(&mut sinks, &name, &chunks).map(|()| sinks)).await?;
        }
        Ok(sinks)
    }
}

/// A damaged chunk is left out, as it would otherwise stop every save of its site for good.
fn add_chunks(sinks: &mut Sinks, site: &str, chunks: &[Vec<u8>]) -> Result<()> {
    for chunk in chunks {
        match chunk::decode(chunk) {
            Ok(records) => sinks.iter_mut().for_each(|sink| records.iter().for_each(|record| sink.add(record))),
            Err(Unreadable::Damaged) => {
                tracing::error!(
                    site,
                    "a chunk of the journal is damaged: its events count, but their records are lost"
                );
            }
            Err(later) => return Err(later.into()),
        }
    }
    Ok(())
}
