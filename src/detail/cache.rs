//! Caches the columns that queries have read recently, still compressed except for their dictionaries.
//!
//! A chunk never changes and its id is never reused, so an entry cannot be out of date.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use uuid::Uuid;

use super::chunks::FetchedColumns;
use super::codec::PackedColumn;
use super::columns::{Column, Columns};
use super::table::Table;
use crate::error::Result;

const OVERHEAD_BYTES: u64 = 200;
const USUAL_COLUMN_BYTES: u64 = 16 << 10;

pub struct ColumnCache(Cache<(Uuid, Column), Arc<PackedColumn>, ByBytes>);

#[derive(Clone)]
struct ByBytes;

/// The columns that a query needs of one chunk.
pub struct CacheLookup {
    pub id: Uuid,
    /// `None` for a cache miss. [`Column::Visits`] comes first.
    columns: Vec<(Column, Option<Arc<PackedColumn>>)>,
    /// The missed columns, once they have been fetched from Postgres.
    pub fetched: Option<FetchedColumns>,
}

impl Weighter<(Uuid, Column), Arc<PackedColumn>> for ByBytes {
    fn weight(&self, _: &(Uuid, Column), packed: &Arc<PackedColumn>) -> u64 {
        packed.bytes() as u64 + OVERHEAD_BYTES
    }
}

impl ColumnCache {
    pub fn new(bytes: u64) -> Self {
        Self(Cache::with_weighter((bytes / USUAL_COLUMN_BYTES).max(1) as usize, bytes, ByBytes))
    }

    pub(super) fn look_up(&self, id: Uuid, columns: &Columns) -> CacheLookup {
        CacheLookup {
            id,
            columns: columns.iter().map(|column| (column, self.0.get(&(id, column)))).collect(),
            fetched: None,
        }
    }

    /// Decodes a chunk's columns, and caches those that were fetched.
    pub(super) fn decode(&self, lookup: CacheLookup) -> Result<Table> {
        let mut table = Table::default();
        for (column, cached) in lookup.columns {
            let packed = match cached {
                Some(packed) => packed,
                None => {
                    let packed = Arc::new(lookup.fetched.as_ref().expect("what is missing is fetched").open(column)?);
                    // A few columns full of text would evict the columns of many days.
                    if !packed.is_mostly_text(table.row_count()) {
                        self.0.insert((lookup.id, column), packed.clone());
                    }
                    packed
                }
            };
            packed.decode_into(column, &mut table)?;
        }
        Ok(table)
    }
}

impl CacheLookup {
    pub fn lacks(&self, column: Column) -> bool {
        self.columns.iter().any(|(wanted, cached)| *wanted == column && cached.is_none())
    }

    pub fn is_complete(&self) -> bool {
        self.columns.iter().all(|(_, cached)| cached.is_some())
    }
}
