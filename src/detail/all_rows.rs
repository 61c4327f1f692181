//! Reads all of a site's saved rows for an export, in bounded memory however much one visitor has sent.

use std::collections::VecDeque;

use chrono::NaiveDate;

use super::builder::TableBuilder;
use super::chunks::ChunkMeta;
use super::columns::{Column, Columns};
use super::partitions::{Combiner, PartitionPlan, combine, plans};
use super::shard::Shard;
use super::table::Table;
use super::text_column::TextColumn;
use super::{MAX_CHUNK_SIZE, chunks};
use crate::error::Result;
use crate::ledger::Snapshot;
use crate::record::Dimension;

/// Some rows of one date. A very large visit spans several batches, and each has the visit's dimensions.
pub struct RowBatch {
    pub date: NaiveDate,
    pub table: Table,
    /// For each of the table's visits, its number among all the site's visits, from 1.
    pub visit_numbers: Vec<i64>,
}

/// Yields batches in order of date.
#[derive(Default)]
pub struct AllRows {
    plans: VecDeque<(NaiveDate, PartitionPlan)>,
    large: Option<LargeShard>,
    numbered_visits: i64,
}

/// A shard that is too large to combine in memory, and so is read chunk by chunk.
struct LargeShard {
    date: NaiveDate,
    shard: Shard,
    chunks: VecDeque<ChunkMeta>,
    /// The shard's complete visits, with placeholders for their rows.
    skeleton: Table,
    first_number: i64,
}

pub async fn read_all_rows(snapshot: &mut Snapshot, first_kept: NaiveDate) -> Result<AllRows> {
    let last = NaiveDate::from_ymd_opt(9999, 12, 31).unwrap_or_default();
    let chunks = chunks::list(&mut snapshot.transaction, snapshot.site.id, &(first_kept..=last)).await?;
    let mut all_rows = AllRows::default();
    for day in chunks.chunk_by(|a, b| a.date == b.date) {
        let with_rows = plans(day, Shard::ALL).into_iter().filter(|plan| !plan.chunks.is_empty());
        all_rows.plans.extend(with_rows.map(|plan| (day[0].date, plan)));
    }
    Ok(all_rows)
}

impl AllRows {
    pub async fn next(&mut self, snapshot: &mut Snapshot) -> Result<Option<RowBatch>> {
        let transaction = &mut snapshot.transaction;
        loop {
            if let Some(large) = &mut self.large
                && let Some(chunk) = large.chunks.pop_front()
            {
                return Ok(Some(large.batch_of(combine(transaction, &[chunk], &[large.shard]).await?.remove(0))));
            }
            let Some((date, PartitionPlan { shard, chunks })) = self.plans.pop_front() else { return Ok(None) };
            let first_number = self.numbered_visits + 1;
            if chunks.iter().map(|chunk| chunk.size_in_rows).sum::<i64>() <= MAX_CHUNK_SIZE {
                let table = combine(transaction, &chunks, &[shard]).await?.remove(0);
                self.numbered_visits += table.visit_count() as i64;
                return Ok(Some(RowBatch {
                    date,
                    table,
                    visit_numbers: (first_number..=self.numbered_visits).collect(),
                }));
            }
            let columns = Columns::default().with(Dimension::per_visit().map(Column::Text));
            let combiner = Combiner::new(&[shard], &columns, |builder, table, shard, _| {
                TableBuilder::add_visit_skeletons(builder, table, shard)
            });
            let skeleton = combiner.with_chunks(transaction, &chunks).await?.finish().await?.remove(0);
            self.numbered_visits += skeleton.visit_count() as i64;
            self.large = Some(LargeShard { date, shard, chunks: chunks.into(), skeleton, first_number });
        }
    }
}

impl LargeShard {
    /// A chunk may have only part of a visit. This gives each part the number and dimensions of the complete visit.
    fn batch_of(&self, mut table: Table) -> RowBatch {
        let skeleton = &self.skeleton;
        let whole_visit = |(visitor, start): (&u64, &u32)| {
            let first = skeleton.visitors.partition_point(|other| other < visitor);
            let end = skeleton.visitors.partition_point(|other| other <= visitor);
            first + skeleton.starts[first..end].partition_point(|other| other <= start) - 1
        };
        let visits: Vec<usize> = table.visitors.iter().zip(&table.starts).map(whole_visit).collect();
        for dimension in Dimension::per_visit() {
            let texts = skeleton.texts(dimension);
            let codes = visits.iter().map(|visit| texts.code(*visit)).collect();
            table.texts[dimension as usize] = TextColumn { dictionary: texts.dictionary.clone(), codes };
        }
        let visit_numbers = visits.iter().map(|visit| self.first_number + *visit as i64).collect();
        RowBatch { date: self.date, table, visit_numbers }
    }
}
