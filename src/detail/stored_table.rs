//! A table on its way to one of a query's threads: its cached columns, and what Postgres has sent of the others.

use std::sync::Arc;

use super::cache::{CachedColumn, DerivedKey, DetailCache};
use super::chunks::FetchedColumns;
use super::columns::{Column, Columns};
use super::table::Table;
use crate::error::Result;
use crate::ledger::SiteId;

#[derive(Default)]
pub struct StoredTable {
    /// `None` for a cache miss. [`Column::Runs`] comes first.
    columns: Vec<(Column, Option<Arc<CachedColumn>>)>,
    /// The missed columns, with the key under which to cache them.
    fetched: Option<(FetchedColumns, DerivedKey)>,
}

impl StoredTable {
    pub fn look_up(cache: &DetailCache, key: DerivedKey, columns: &Columns) -> Self {
        Self { columns: columns.iter().map(|column| (column, cache.get(key.of_part(column)))).collect(), fetched: None }
    }

    /// Turns these columns of a table into the form that the cache holds.
    pub fn of(cache: &DetailCache, site: SiteId, mut table: Table, columns: &Columns) -> Result<Self> {
        let stored = |column| Ok((column, Some(Arc::new(CachedColumn::of(cache, site, &mut table, column)?))));
        Ok(Self { columns: columns.iter().map(stored).collect::<Result<_>>()?, fetched: None })
    }

    /// Of a table that has all of its columns at hand, these alone.
    pub fn only(&self, columns: &Columns) -> Self {
        Self { columns: self.columns.iter().filter(|(own, _)| columns.has(*own)).cloned().collect(), fetched: None }
    }

    pub fn lacks(&self, column: Column) -> bool {
        self.columns.iter().any(|(wanted, cached)| *wanted == column && cached.is_none())
    }

    pub fn is_complete(&self) -> bool {
        self.columns.iter().all(|(_, cached)| cached.is_some())
    }

    pub fn with_fetched(self, fetched: FetchedColumns, key: DerivedKey) -> Self {
        Self { fetched: Some((fetched, key)), ..self }
    }

    pub fn fetched_bytes(&self) -> usize {
        self.fetched.as_ref().map_or(0, |(fetched, _)| fetched.bytes())
    }

    /// Of the cached columns.
    pub fn bytes(&self) -> usize {
        self.columns.iter().filter_map(|(_, cached)| Some(cached.as_ref()?.bytes())).sum()
    }

    /// Also caches the columns that were fetched.
    pub fn read(self, cache: &DetailCache, site: SiteId) -> Result<Table> {
        let mut table = Table::default();
        for (column, cached) in self.columns {
            if let Some(cached) = cached {
                cached.read_into(&mut table, column)?;
                continue;
            }
            let (fetched, key) = self.fetched.as_ref().expect("what is missing is fetched");
            fetched.open(column)?.decode_into(column, &mut table)?;
            cache.keep_column(*key, site, &mut table, column)?;
        }
        Ok(table)
    }
}
