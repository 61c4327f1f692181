//! The journal on its way to Postgres, with a checkpoint or because it has grown full.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Fold;
use super::chunk::{self, Unreadable};
use crate::ledger::detail::{self, CELL_WEIGHT, Merging, NewRows};
use crate::ledger::live::Generation;
use crate::ledger::merge::merge_all;
use crate::ledger::{Ledger, SiteId, SiteRef, off_the_runtime};
use crate::error::{Code, Result};
use crate::stores::{Transaction, renewing};

/// These two bound a save's memory.
const TALLIES_AT_ONCE: usize = 25_000;
const ROW_WEIGHT_AT_ONCE: i64 = CELL_WEIGHT / 2;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Sites that wait for some work, each once.
#[derive(Default)]
pub struct PendingSites {
    sites: Mutex<VecDeque<SiteId>>,
    added: Notify,
}

/// What has been read of a journal and is not yet saved, in both of its forms.
struct Unsaved {
    fold: Fold,
    rows: NewRows,
}

impl PendingSites {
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

impl Ledger {
    /// Saves each site whose journal grows full, as soon as Postgres allows. It never returns.
    pub async fn save_full_sites(&self) {
        // Only a save makes room in Redis, so none waits for the merge that follows another.
        let saved = PendingSites::default();
        tokio::join!(self.save_each_full_journal(&saved), self.merge_each(&saved));
    }

    async fn save_each_full_journal(&self, saved: &PendingSites) {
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

    async fn merge_each(&self, saved: &PendingSites) {
        loop {
            let site = saved.next().await;
            if let Err(error) = self.postgres.while_up(self.merge_detail(site, Merging::Crowded)).await {
                tracing::warn!(site = self.names.of(site), %error, "detail is left for the next merge");
            }
        }
    }

    /// Saves the journal of a sealed generation, and gives the number of tallies.
    pub(in crate::ledger) async fn save_journal(
        &self,
        transaction: &mut Transaction,
        site: SiteRef,
        generation: &Generation,
    ) -> Result<usize> {
        let (mut next_chunk, mut saved) = (0, 0);
        let mut unsaved = Unsaved { fold: Fold::default(), rows: self.new_rows(site) };
        while next_chunk < generation.journal.chunks {
            unsaved = renewing(transaction, self.read_on(site, generation, &mut next_chunk, unsaved)).await?;
            let has_ended = next_chunk >= generation.journal.chunks;
            // Rows fill up far sooner, and each save of the tallies rewrites the same sketches.
            if has_ended || unsaved.has_many_tallies() {
                let fold = take(&mut unsaved.fold);
                saved += fold.size();
                merge_all(transaction, site, &off_the_runtime(move || Ok(fold.all_tallies())).await?).await?;
            }
            if has_ended || unsaved.has_many_rows() {
                let rows = replace(&mut unsaved.rows, self.new_rows(site));
                for chunk in off_the_runtime(move || rows.into_chunks()).await? {
                    detail::insert(transaction, site.id, &chunk, None).await?;
                }
            }
        }
        Ok(saved)
    }

    /// Reads from `next_chunk` on, until the journal ends or something must be saved.
    async fn read_on(
        &self,
        site: SiteRef,
        generation: &Generation,
        next_chunk: &mut usize,
        mut unsaved: Unsaved,
    ) -> Result<Unsaved> {
        while *next_chunk < generation.journal.chunks && !unsaved.has_many_tallies() && !unsaved.has_many_rows() {
            let chunks = self.site_redis(site.id).chunks(generation, *next_chunk).await?;
            if chunks.is_empty() {
                return Err(Code::RedisUnavailable.because("Redis changed during a save: a journal ends early"));
            }
            *next_chunk += chunks.len();
            let name = self.names.of(site.id);
            unsaved = off_the_runtime(move || unsaved.with_chunks(&name, &chunks)).await?;
        }
        Ok(unsaved)
    }
}

impl Unsaved {
    fn has_many_tallies(&self) -> bool {
        self.fold.weight() >= TALLIES_AT_ONCE
    }

    fn has_many_rows(&self) -> bool {
        self.rows.weight() >= ROW_WEIGHT_AT_ONCE
    }

    /// A damaged chunk is left out, as it would otherwise stop every save of its site for good.
    fn with_chunks(mut self, site: &str, chunks: &[Vec<u8>]) -> Result<Self> {
        for chunk in chunks {
            match chunk::decode(chunk) {
                Ok(records) => {
                    for record in &records {
                        self.fold.add(record);
                        self.rows.add(record);
                    }
                }
                Err(Unreadable::Damaged) => {
                    tracing::error!(
                        site,
                        "a chunk of the journal is damaged: its hits count, but are in no top list or detail"
                    );
                }
                Err(later) => return Err(later.into()),
            }
        }
        Ok(self)
    }
}
