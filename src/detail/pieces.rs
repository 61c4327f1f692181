//! A day's chunks may overlap, and then a visit can have rows in several. This divides a day into
//! cells that are small enough to be put together in memory, and puts them together.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::builder::Builder;
use super::cell::Cell;
use super::chunks::Chunk;
use super::columns::{Column, Columns};
use super::table::Table;
use super::{CELL_WEIGHT, chunks};
use crate::error::Result;
use crate::ledger::off_the_runtime;
use crate::stores::Transaction;

/// A cell of one day, and all the chunks that may have rows of it, oldest first.
pub struct Plan {
    pub cell: Cell,
    pub chunks: Vec<Chunk>,
}

/// One of the [`Builder`]'s ways to take a table's rows.
pub type Adding = fn(&mut Builder, &Table, Cell, &Columns);

/// Makes a table for each of some cells, from chunks and tables that it is given oldest first.
pub struct Combiner {
    builders: Vec<(Cell, Builder)>,
    columns: Arc<Columns>,
    adding: Adding,
}

/// Plans that together cover `slice`. The chunks are those of one day, oldest first.
pub fn plans(chunks: &[Chunk], slice: Cell) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut undivided = vec![Plan { cell: Cell::ALL, chunks: chunks.to_vec() }];
    while let Some(Plan { cell, mut chunks }) = undivided.pop() {
        let Some(wanted) = cell.overlap(slice) else { continue };
        chunks.retain(|chunk| chunk.cell.overlap(wanted).is_some());
        // A chunk that spans the cell would be read again for each of its parts.
        let has_only_narrower_chunks = !chunks.is_empty() && chunks.iter().all(|chunk| !chunk.cell.contains(wanted));
        // Pseudonyms are spread evenly, so a cell has its share of each wider chunk.
        let share = |chunk: &Chunk| chunk.rows() >> (wanted.bits - chunk.cell.bits).max(0);
        let has_many_rows = || chunks.len() > 1 && chunks.iter().map(share).sum::<i64>() > 2 * CELL_WEIGHT;
        if has_only_narrower_chunks || (has_many_rows() && cell.can_be_split()) {
            undivided.extend(cell.children().map(|cell| Plan { cell, chunks: chunks.clone() }));
        } else {
            plans.push(Plan { cell: wanted, chunks });
        }
    }
    plans
}

/// One table for each cell, with all that these chunks have of it.
pub async fn combine(transaction: &mut Transaction, chunks: &[Chunk], cells: &[Cell]) -> Result<Vec<Table>> {
    Combiner::new(cells, &Columns::all(), Builder::add_table).with_chunks(transaction, chunks).await?.finish().await
}

impl Combiner {
    pub fn new(cells: &[Cell], columns: &Columns, adding: Adding) -> Self {
        Self {
            builders: cells.iter().map(|cell| (*cell, Builder::default())).collect(),
            columns: Arc::new(columns.clone().with([Column::Visitors, Column::Times])),
            adding,
        }
    }

    pub async fn with_chunks(mut self, transaction: &mut Transaction, chunks: &[Chunk]) -> Result<Self> {
        let mut stream = chunks::fetch(transaction, chunks.iter().map(|chunk| chunk.id).collect(), self.columns.iter());
        while let Some(fetched) = stream.try_next().await? {
            let add = move || fetched.decode(&self.columns).map(|table| self.with_table(&table));
            self = off_the_runtime(add).await?;
        }
        drop(stream);
        chunks::free_buffers(transaction);
        Ok(self)
    }

    pub fn with_table(mut self, table: &Table) -> Self {
        for (cell, builder) in &mut self.builders {
            (self.adding)(builder, table, *cell, &self.columns);
        }
        self
    }

    pub fn peak_bytes(&self) -> usize {
        self.builders.iter().map(|(_, builder)| builder.peak_bytes()).sum()
    }

    /// The visitor who has most of the rows, if there is one.
    pub fn into_busiest_visitor(self) -> Option<u64> {
        self.builders.into_iter().find_map(|(_, builder)| builder.into_busiest_visitor())
    }

    pub async fn finish(self) -> Result<Vec<Table>> {
        off_the_runtime(|| Ok(self.builders.into_iter().map(|(_, builder)| builder.finish()).collect())).await
    }
}
