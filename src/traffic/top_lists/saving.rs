//! Saves a journal's records as the tallies of top lists.

use async_trait::async_trait;

use super::aggregate::Aggregate;
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{JournalSink, SiteRef, merge_all};
use crate::record::Record;
use crate::stores::Transaction;

/// A save writes its tallies out at this size, which bounds its memory.
const FLUSH_AT_SIZE: usize = 25_000;

pub struct TopListSink {
    site: SiteRef,
    aggregate: Aggregate,
}

impl TopListSink {
    pub fn new(site: SiteRef) -> Self {
        Self { site, aggregate: Aggregate::default() }
    }
}

#[async_trait]
impl JournalSink for TopListSink {
    fn add(&mut self, record: &Record) {
        self.aggregate.add(record);
    }

    fn is_full(&self) -> bool {
        self.aggregate.size_in_tallies() >= FLUSH_AT_SIZE
    }

    async fn flush(&mut self, transaction: &mut Transaction) -> Result<usize> {
        let aggregate = std::mem::take(&mut self.aggregate);
        let size = aggregate.tally_count();
        merge_all(transaction, self.site, &run_blocking(move || Ok(aggregate.all_tallies())).await?).await?;
        Ok(size)
    }
}
