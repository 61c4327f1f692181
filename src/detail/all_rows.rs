//! All of a site's saved detail, a table at a time, however much one visitor has sent.

use std::collections::VecDeque;

use chrono::NaiveDate;

use super::builder::Builder;
use super::chunks::Chunk;
use super::columns::{Column, Columns};
use super::partitions::{Combiner, Plan, combine, plans};
use super::shard::Shard;
use super::table::Table;
use super::text_column::Texts;
use super::{HEAVIEST_CHUNK, chunks};
use crate::error::Result;
use crate::ledger::Snapshot;
use crate::record::Dimension;

/// Some rows of one date. A very large visit has its rows in several parts, each of which has that visit's dimensions.
pub struct Part {
    pub date: NaiveDate,
    pub table: Table,
    /// For each of the table's visits, its number among all of the site's, from 1.
    pub visit_numbers: Vec<i64>,
}

/// In order of date.
#[derive(Default)]
pub struct Parts {
    plans: VecDeque<(NaiveDate, Plan)>,
    heavy: Option<HeavyShard>,
    numbered_visits: i64,
}

/// A shard that is too heavy to be put together, and so is read chunk by chunk.
struct HeavyShard {
    date: NaiveDate,
    shard: Shard,
    chunks: VecDeque<Chunk>,
    /// Its visits, whole but without their rows.
    outline: Table,
    first_number: i64,
}

pub async fn all_detail(snapshot: &mut Snapshot, first_kept: NaiveDate) -> Result<Parts> {
    let last = NaiveDate::from_ymd_opt(9999, 12, 31).unwrap_or_default();
    let chunks = chunks::list(&mut snapshot.transaction, snapshot.site.id, &(first_kept..=last)).await?;
    let mut parts = Parts::default();
    for day in chunks.chunk_by(|a, b| a.date == b.date) {
        let with_rows = plans(day, Shard::ALL).into_iter().filter(|plan| !plan.chunks.is_empty());
        parts.plans.extend(with_rows.map(|plan| (day[0].date, plan)));
    }
    Ok(parts)
}

impl Parts {
    pub async fn next(&mut self, snapshot: &mut Snapshot) -> Result<Option<Part>> {
        let transaction = &mut snapshot.transaction;
        loop {
            if let Some(heavy) = &mut self.heavy
                && let Some(chunk) = heavy.chunks.pop_front()
            {
                return Ok(Some(heavy.part_of(combine(transaction, &[chunk], &[heavy.shard]).await?.remove(0))));
            }
            let Some((date, Plan { shard, chunks })) = self.plans.pop_front() else { return Ok(None) };
            let first_number = self.numbered_visits + 1;
            if chunks.iter().map(|chunk| chunk.weight).sum::<i64>() <= HEAVIEST_CHUNK {
                let table = combine(transaction, &chunks, &[shard]).await?.remove(0);
                self.numbered_visits += table.visit_count() as i64;
                return Ok(Some(Part { date, table, visit_numbers: (first_number..=self.numbered_visits).collect() }));
            }
            let columns = Columns::default().with(Dimension::per_visit().map(Column::Text));
            let combiner = Combiner::new(&[shard], &columns, |builder, table, shard, _| {
                Builder::add_outline(builder, table, shard)
            });
            let outline = combiner.with_chunks(transaction, &chunks).await?.finish().await?.remove(0);
            self.numbered_visits += outline.visit_count() as i64;
            self.heavy = Some(HeavyShard { date, shard, chunks: chunks.into(), outline, first_number });
        }
    }
}

impl HeavyShard {
    /// Gives each visit of one chunk the number and the dimensions of the whole visit that it is a part of.
    fn part_of(&self, mut table: Table) -> Part {
        let outline = &self.outline;
        let whole_visit = |(visitor, start): (&u64, &u32)| {
            let first = outline.visitors.partition_point(|other| other < visitor);
            let end = outline.visitors.partition_point(|other| other <= visitor);
            first + outline.starts[first..end].partition_point(|other| other <= start) - 1
        };
        let visits: Vec<usize> = table.visitors.iter().zip(&table.starts).map(whole_visit).collect();
        for dimension in Dimension::per_visit() {
            let texts = outline.texts(dimension);
            let codes = visits.iter().map(|visit| texts.code(*visit)).collect();
            table.texts[dimension as usize] = Texts { dictionary: texts.dictionary.clone(), codes };
        }
        let visit_numbers = visits.iter().map(|visit| self.first_number + *visit as i64).collect();
        Part { date: self.date, table, visit_numbers }
    }
}
