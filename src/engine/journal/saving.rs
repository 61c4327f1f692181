//! The journal on its way to Postgres, with a checkpoint or because it has grown full.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Fold;
use super::chunk::{self, Unreadable};
use crate::engine::live::Generation;
use crate::engine::merge::merge_all;
use crate::engine::{Engine, SiteId, SiteRef, off_the_runtime};
use crate::error::{Code, Result};
use crate::stores::{Transaction, renewing};

/// A fold is merged and begun anew at this size, which bounds a save's memory.
const TALLIES_AT_ONCE: usize = 25_000;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The sites that cannot wait for a checkpoint, each once.
#[derive(Default)]
pub struct FullJournals {
    sites: Mutex<VecDeque<SiteId>>,
    added: Notify,
}

impl FullJournals {
    pub fn add(&self, site: SiteId) {
        let mut sites = self.sites.lock();
        if !sites.contains(&site) {
            sites.push_back(site);
            self.added.notify_one();
        }
    }

    async fn next(&self) -> SiteId {
        loop {
            if let Some(site) = self.sites.lock().pop_front() {
                return site;
            }
            self.added.notified().await;
        }
    }
}

impl Engine {
    /// Saves each site whose journal grows full, as soon as Postgres allows. It never returns.
    pub async fn save_full_journals(&self) {
        let mut last_failure = None;
        loop {
            let site = self.full_journals.next().await;
            let saved = match self.postgres.check() {
                Ok(()) => self.postgres.while_up(self.save_unless_busy(site)).await,
                Err(away) => Err(away),
            };
            let failure = saved.err().map(|error| error.message);
            if let Some(error) = &failure {
                if failure != last_failure {
                    tracing::warn!(site = self.names.of(site), error, "a full journal cannot be saved yet");
                }
                self.full_journals.add(site);
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            last_failure = failure;
        }
    }

    /// Merges the journal of a sealed generation, and gives the number of tallies.
    pub(in crate::engine) async fn save_journal(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let (mut next_chunk, mut saved) = (0, 0);
        while next_chunk < generation.journal.chunks {
            let fold = renewing(transaction, self.fold_some(site.id, generation, &mut next_chunk)).await?;
            saved += fold.size();
            let tallies = off_the_runtime(move || Ok(fold.all_tallies())).await?;
            merge_all(transaction, site, &tallies).await?;
        }
        Ok(saved)
    }

    /// Folds from `next_chunk` on, until the journal ends or the fold is large.
    async fn fold_some(&self, site: SiteId, generation: &Generation, next_chunk: &mut usize) -> Result<Fold> {
        let mut fold = Fold::default();
        while *next_chunk < generation.journal.chunks && fold.size() < TALLIES_AT_ONCE {
            let chunks = self.live(site).chunks(generation, *next_chunk).await?;
            if chunks.is_empty() {
                return Err(Code::RedisUnavailable.because("Redis changed during a save: a journal ends early"));
            }
            *next_chunk += chunks.len();
            let name = self.names.of(site);
            fold = off_the_runtime(move || add_chunks(fold, &name, &chunks)).await?;
        }
        Ok(fold)
    }
}

/// A damaged chunk is left out, as it would otherwise stop every save of its site for good.
fn add_chunks(mut fold: Fold, site: &str, chunks: &[Vec<u8>]) -> Result<Fold> {
    for chunk in chunks {
        match chunk::decode(chunk) {
            Ok(records) => records.iter().for_each(|record| fold.add(record)),
            Err(Unreadable::Damaged) => {
                tracing::error!(site, "a chunk of the journal is damaged: its hits count, but are in no top list");
            }
            Err(later) => return Err(later.into()),
        }
    }
    Ok(fold)
}
