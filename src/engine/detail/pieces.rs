//! A day's chunks may overlap, and then a visit can have rows in several. This divides a day into
//! cells that are small enough to be put together in memory, and puts them together.

use std::sync::Arc;

use futures_util::TryStreamExt;
use uuid::Uuid;

use super::builder::Builder;
use super::chunks::{self, Chunk};
use super::{CELL_WEIGHT, Cell, Column, Columns, Table};
use crate::engine::off_the_runtime;
use crate::error::Result;
use crate::stores::Transaction;

/// A cell of one day, and all the chunks that may have rows of it, oldest first.
pub struct Plan {
    pub cell: Cell,
    pub chunks: Vec<Chunk>,
}

/// Plans that together cover `slice`. The chunks are those of one day, oldest first.
pub fn plans(chunks: &[Chunk], slice: Cell) -> Vec<Plan> {
    let mut plans = Vec::new();
    let mut undivided = vec![Plan { cell: Cell::ALL, chunks: chunks.to_vec() }];
    while let Some(Plan { cell, mut chunks }) = undivided.pop() {
        let Some(wanted) = cell.overlap(slice) else { continue };
        chunks.retain(|chunk| chunk.cell.overlap(wanted).is_some());
        let has_narrower_chunk = chunks.iter().any(|chunk| !chunk.cell.contains(wanted));
        // Pseudonyms are spread evenly, so a cell has its share of each wider chunk.
        let share = |chunk: &Chunk| chunk.weight >> (wanted.bits - chunk.cell.bits);
        let is_heavy = || chunks.len() > 1 && chunks.iter().map(share).sum::<i64>() > 2 * CELL_WEIGHT;
        if has_narrower_chunk || (is_heavy() && cell.can_be_split()) {
            undivided.extend(cell.children().map(|cell| Plan { cell, chunks: chunks.clone() }));
        } else {
            plans.push(Plan { cell: wanted, chunks });
        }
    }
    plans
}

/// One table for each cell, with its rows from these chunks and then from `newest`.
pub async fn combine(
    transaction: &mut Transaction,
    chunks: &[Chunk],
    newest: Option<Arc<Table>>,
    cells: &[Cell],
    columns: &Columns,
) -> Result<Vec<Table>> {
    let columns = Arc::new(columns.clone().with([Column::Visitors, Column::Times]));
    let ids: Vec<Uuid> = chunks.iter().map(|chunk| chunk.id).collect();
    let mut builders: Vec<(Cell, Builder)> = cells.iter().map(|cell| (*cell, Builder::default())).collect();
    let mut stream = chunks::fetch(transaction, ids, columns.iter());
    while let Some(fetched) = stream.try_next().await? {
        let columns = columns.clone();
        builders = off_the_runtime(move || Ok(with_table(builders, &fetched.decode(&columns)?))).await?;
    }
    off_the_runtime(move || {
        if let Some(newest) = newest {
            builders = with_table(builders, &newest);
        }
        Ok(builders.into_iter().map(|(_, builder)| builder.finish()).collect())
    })
    .await
}

fn with_table(mut builders: Vec<(Cell, Builder)>, table: &Table) -> Vec<(Cell, Builder)> {
    for (cell, builder) in &mut builders {
        builder.add_table(table, *cell);
    }
    builders
}
