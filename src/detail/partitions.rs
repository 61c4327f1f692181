//! Combines chunks that overlap, since a run can have rows in several of them.
//!
//! A day is first divided into shards that are small enough to combine in memory.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::builder::{TableBuilder, TablePart};
use super::chunks::ChunkMeta;
use super::columns::Columns;
use super::senders::VisitorGrouping;
use super::shard::Shard;
use super::table::Table;
use super::{MAX_SHARD_SIZE, chunks};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::stores::Transaction;

/// A shard of one day, and every chunk that may have rows in it, oldest first.
pub struct PartitionPlan {
    pub shard: Shard,
    pub chunks: Vec<ChunkMeta>,
}

/// Builds one table for each of several shards. Chunks and tables must be added oldest first.
pub struct Combiner {
    builders: Vec<(Shard, TableBuilder)>,
    columns: Arc<Columns>,
    grouping: VisitorGrouping,
}

/// Divides `within` into partitions. `chunks` are one day's, oldest first.
pub fn plans(chunks: &[ChunkMeta], within: Shard) -> Vec<PartitionPlan> {
    let mut plans = Vec::new();
    let mut undivided = vec![PartitionPlan { shard: Shard::ALL, chunks: chunks.to_vec() }];
    while let Some(PartitionPlan { shard, mut chunks }) = undivided.pop() {
        let Some(wanted) = shard.overlap(within) else { continue };
        chunks.retain(|chunk| chunk.shard.overlap(wanted).is_some());
        // Dividing costs nothing unless a chunk spans the shard. That chunk would be read once for each child.
        let has_only_narrower_chunks = !chunks.is_empty() && chunks.iter().all(|chunk| !chunk.shard.contains(wanted));
        // Pseudonyms are spread evenly, so a shard has a proportional share of each wider chunk.
        let share = |chunk: &ChunkMeta| chunk.rows() >> (wanted.bits - chunk.shard.bits).max(0);
        let has_many_rows = || chunks.len() > 1 && chunks.iter().map(share).sum::<i64>() > 2 * MAX_SHARD_SIZE;
        if has_only_narrower_chunks || (has_many_rows() && shard.can_be_split()) {
            undivided.extend(shard.children().map(|shard| PartitionPlan { shard, chunks: chunks.clone() }));
        } else {
            plans.push(PartitionPlan { shard: wanted, chunks });
        }
    }
    plans
}

/// Returns one table for each shard, with all the rows that these chunks have in that shard.
pub async fn combine(transaction: &mut Transaction, chunks: &[ChunkMeta], shards: &[Shard]) -> Result<Vec<Table>> {
    Combiner::new(shards, &Columns::all(), VisitorGrouping::ByName)
        .with_chunks(transaction, chunks)
        .await?
        .finish()
        .await
}

impl PartitionPlan {
    /// The most that the partition's size in rows can be.
    pub fn size_in_rows(&self) -> i64 {
        self.chunks.iter().map(|chunk| chunk.size_in_rows).sum()
    }
}

impl Combiner {
    pub fn new(shards: &[Shard], columns: &Columns, grouping: VisitorGrouping) -> Self {
        Self {
            builders: shards.iter().map(|shard| (*shard, TableBuilder::default())).collect(),
            columns: Arc::new(columns.clone().for_cutting_runs()),
            grouping,
        }
    }

    pub async fn with_chunks(mut self, transaction: &mut Transaction, chunks: &[ChunkMeta]) -> Result<Self> {
        let mut stream = chunks::fetch(transaction, chunks.iter().map(|chunk| chunk.id).collect(), self.columns.iter());
        while let Some(fetched) = stream.try_next().await? {
            let add = move || fetched.decode(&self.columns).map(|table| self.with_table(&table));
            self = run_blocking(add).await?;
        }
        drop(stream);
        chunks::free_buffers(transaction);
        Ok(self)
    }

    pub fn with_table(mut self, table: &Table) -> Self {
        for (shard, builder) in &mut self.builders {
            let part = TablePart { shard: *shard, grouping: self.grouping, ..TablePart::WHOLE };
            builder.add_table(table, part, &self.columns);
        }
        self
    }

    pub fn peak_bytes(&self) -> usize {
        self.builders.iter().map(|(_, builder)| builder.peak_bytes()).sum()
    }

    /// The device that has more than half of the rows, if any.
    pub fn into_majority_device(self) -> Option<u64> {
        self.builders.into_iter().find_map(|(_, builder)| builder.into_majority_device())
    }

    pub async fn finish(self) -> Result<Vec<Table>> {
        run_blocking(|| Ok(self.builders.into_iter().map(|(_, builder)| builder.finish()).collect())).await
    }
}
