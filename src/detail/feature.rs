//! Connects detail to the ledger: a save turns records into rows, and a purge deletes the rows of its dates.

use std::sync::Arc;

use async_trait::async_trait;

use super::cache::DetailCache;
use super::erasure::{Link, erase_linked, link_of, strip_erased};
use super::new_rows::NewRows;
use super::old_chunks::ConvertChunks;
use super::snapshot::query_semaphore;
use super::text_budget::TextBudgets;
use super::{DetailFeature, DetailLimits, MAX_SHARD_SIZE, PseudonymKey, chunks};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{Batch, Entry, Feature, JournalSink, Ledger, Series, SiteId, SiteNames, SiteRef};
use crate::record::Record;
use crate::stores::Transaction;
use crate::time::{Range, date_of};

/// A save writes its rows out at this size, which bounds its memory.
const FLUSH_AT_SIZE: i64 = MAX_SHARD_SIZE / 2;

struct RowSink {
    site: SiteRef,
    rows: NewRows,
    /// The links of the records that a replay has stripped.
    erased_links: Vec<Link>,
}

impl DetailFeature {
    pub fn new(pseudonym_key: PseudonymKey, limits: DetailLimits, names: SiteNames, convert: ConvertChunks) -> Self {
        let cache = Arc::new(DetailCache::new(limits.cache_bytes, limits.disk.clone()));
        Self {
            pseudonym_key,
            text_budgets: TextBudgets::new(names),
            queries: query_semaphore(),
            cache,
            limits,
            hasher: Default::default(),
            convert,
        }
    }
}

#[async_trait]
impl Feature for DetailFeature {
    fn tables(&self) -> &'static [&'static str] {
        &["detail"]
    }

    fn prepare_batch(&self, batch: &mut Batch) {
        self.text_budgets.charge(batch.site, &mut batch.events);
    }

    async fn before_replay(&self, transaction: &mut Transaction, site: SiteId, entries: &mut [Entry]) -> Result<()> {
        strip_erased(transaction, site, &self.pseudonym_key, entries).await
    }

    fn journal_sink(&self, site: SiteRef) -> Option<Box<dyn JournalSink>> {
        Some(Box::new(RowSink { site, rows: NewRows::with_key(&self.pseudonym_key, site), erased_links: Vec::new() }))
    }

    async fn purge_days(
        &self,
        _: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        _: &[Series],
    ) -> Result<()> {
        let [from, to] = [days.from, days.to].map(|midnight| Some(date_of(midnight, site.zone)));
        chunks::delete(transaction, site.id, from, to).await.map(drop)
    }
}

#[async_trait]
impl JournalSink for RowSink {
    fn add(&mut self, record: &Record) {
        if record.is_erased {
            self.erased_links.extend(link_of(&self.rows, record));
        }
        self.rows.add(record);
    }

    fn is_full(&self) -> bool {
        self.rows.size_in_rows() >= FLUSH_AT_SIZE
    }

    async fn flush(&mut self, transaction: &mut Transaction) -> Result<usize> {
        let rows = self.rows.take();
        for chunk in run_blocking(move || rows.into_chunks()).await? {
            chunks::insert_chunk(transaction, self.site.id, &chunk, None).await?;
        }
        if !self.erased_links.is_empty() {
            erase_linked(transaction, self.site, &self.erased_links).await?;
        }
        Ok(0)
    }
}
