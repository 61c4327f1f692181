//! Caches the columns that queries have read recently, and what queries have derived from many chunks.
//!
//! Columns stay compressed, except for their dictionaries. A chunk never changes and its id is never reused, so a column
//! cannot be out of date. A derived value has a fingerprint of its chunks' ids, and counts only while that is the same.

use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use uuid::Uuid;

use crate::detail::chunks::FetchedColumns;
use crate::detail::codec::PackedColumn;
use crate::detail::columns::{Column, Columns};
use crate::detail::table::Table;
use crate::error::Result;

const OVERHEAD_BYTES: u64 = 200;
const USUAL_ENTRY_BYTES: u64 = 8 << 10;
/// The rest of the cache holds new entries until their second use. It must have room for large derived values.
const HOT_SHARE: f64 = 0.85;

pub struct DetailCache(Cache<Key, Entry, ByBytes>);

/// Says what a derived value is, and which rows it comes from.
#[derive(Clone, Copy, PartialEq)]
pub struct DerivedKey {
    /// The same for each version of the value, so that a new version replaces the old.
    pub(in crate::detail) name: u64,
    pub(in crate::detail) fingerprint: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Column(Uuid, Column),
    Derived(u64),
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    fingerprint: u64,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

/// The columns that a query needs of one chunk.
pub struct CacheLookup {
    pub id: Uuid,
    /// `None` for a cache miss. [`Column::Runs`] comes first.
    columns: Vec<(Column, Option<Arc<PackedColumn>>)>,
    /// The missed columns, once they have been fetched from Postgres.
    pub fetched: Option<FetchedColumns>,
}

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        entry.bytes as u64 + OVERHEAD_BYTES
    }
}

impl DerivedKey {
    /// The key of one of several values that come from the same rows.
    pub(in crate::detail) fn of_part(self, part: impl Hash) -> Self {
        Self { name: FixedState::with_seed(self.name).hash_one(part), ..self }
    }
}

impl DetailCache {
    pub fn new(bytes: u64) -> Self {
        // An entry must fit into one of the cache's shards, and derived values can be large.
        let entries = (bytes / USUAL_ENTRY_BYTES).max(1) as usize;
        let options = OptionsBuilder::new()
            .shards(1)
            .hot_allocation(HOT_SHARE)
            .estimated_items_capacity(entries)
            .weight_capacity(bytes)
            .build();
        let options = options.expect("both capacities are given");
        Self(Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default()))
    }

    pub fn capacity(&self) -> u64 {
        self.0.capacity()
    }

    pub(in crate::detail) fn derived<T: Any + Send + Sync>(&self, key: DerivedKey) -> Option<Arc<T>> {
        let entry = self.0.get(&Key::Derived(key.name)).filter(|entry| entry.fingerprint == key.fingerprint)?;
        entry.value.downcast().ok()
    }

    pub(in crate::detail) fn keep_derived(&self, key: DerivedKey, bytes: usize, value: Arc<dyn Any + Send + Sync>) {
        self.0.insert(Key::Derived(key.name), Entry { value, fingerprint: key.fingerprint, bytes });
    }

    pub(in crate::detail) fn look_up(&self, id: Uuid, columns: &Columns) -> CacheLookup {
        let cached = |column: Column| self.0.get(&Key::Column(id, column))?.value.downcast().ok();
        CacheLookup { id, columns: columns.iter().map(|column| (column, cached(column))).collect(), fetched: None }
    }

    /// Decodes a chunk's columns, and if it `keeps` them, caches those that were fetched.
    pub(in crate::detail) fn decode(&self, lookup: CacheLookup, keeps: bool) -> Result<Table> {
        let mut table = Table::default();
        for (column, cached) in lookup.columns {
            let packed = match cached {
                Some(packed) => packed,
                None => {
                    let packed = Arc::new(lookup.fetched.as_ref().expect("what is missing is fetched").open(column)?);
                    // A few columns full of text would evict the columns of many days.
                    if keeps && !packed.is_mostly_text(table.row_count()) {
                        let entry = Entry { value: packed.clone(), fingerprint: 0, bytes: packed.bytes() };
                        self.0.insert(Key::Column(lookup.id, column), entry);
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
