//! Caches the columns that queries have read recently, and what queries have derived from many chunks.
//!
//! Long lists of numbers go in a [file](disk), and the rest stays in memory. A chunk never changes and its id is never
//! reused. So each value has a fingerprint of the ids of its chunks, and counts only while that is the same.

mod cached_column;
mod disk;
mod lists;
mod shared_dictionaries;

use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use nix::sys::statvfs::statvfs;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

pub use self::cached_column::CachedColumn;
use self::disk::CacheFile;
pub use self::lists::{ListWriter, Lists};
use self::shared_dictionaries::SharedDictionaries;
use super::columns::Column;
use super::table::Table;
use crate::error::Result;
use crate::ledger::SiteId;

const OVERHEAD_BYTES: u64 = 200;
/// The rest of a cache holds new entries until their second use. It must have room for large values.
const HOT_SHARE: f64 = 0.85;
/// The shared dictionaries get one part in this many of the memory.
const PARTS_OF_MEMORY: u64 = 4;
/// Queries take at most one part in this many of the disk's free space, since the spool and the stores need it more.
const PARTS_OF_FREE_SPACE: u64 = 4;
/// One part in this many of the file is for values that are being read or written, and are not in the cache.
const PARTS_OF_FILE: u64 = 8;

/// A column with more text than this is not kept in memory, since a few such columns would evict those of many days.
const MAX_BYTES_PER_ROW_IN_MEMORY: usize = 256;
const MIN_ROWS_TO_JUDGE: usize = 256;

pub struct DetailCache {
    memory: Tier,
    dictionaries: SharedDictionaries,
    limit: Option<DiskSpace>,
    /// Made at its first use.
    disk: OnceLock<Option<Disk>>,
}

/// Where queries may keep temporary files.
#[derive(Clone)]
pub struct DiskSpace {
    pub folder: PathBuf,
    pub bytes: u64,
}

struct Disk {
    file: Arc<CacheFile>,
    entries: Tier,
}

/// Says what a value is, and which rows it comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DerivedKey {
    /// The same for each version of the value, so that a new version replaces the old.
    pub(super) name: u64,
    pub(super) fingerprint: u64,
}

/// Entries by name.
type Tier = Cache<u64, Entry, ByBytes>;

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    fingerprint: u64,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<u64, Entry> for ByBytes {
    fn weight(&self, _: &u64, entry: &Entry) -> u64 {
        entry.bytes as u64 + OVERHEAD_BYTES
    }
}

impl DerivedKey {
    /// The key of one of several values that come from the same rows.
    pub(super) fn of_part(self, part: impl Hash) -> Self {
        Self { name: FixedState::with_seed(self.name).hash_one(part), ..self }
    }
}

impl DiskSpace {
    /// The bytes that may be taken now.
    pub fn usable_bytes(&self) -> u64 {
        let free = statvfs(&self.folder).map_or(0, |disk| product(disk.blocks_available(), disk.fragment_size()));
        self.bytes.min(free / PARTS_OF_FREE_SPACE)
    }
}

/// The types of these numbers differ between systems.
fn product(count: impl Into<u64>, size: impl Into<u64>) -> u64 {
    count.into() * size.into()
}

fn tier(bytes: u64, usual_entry_bytes: u64) -> Tier {
    // An entry must fit into one of the cache's shards, and derived values can be large.
    let options = OptionsBuilder::new()
        .shards(1)
        .hot_allocation(HOT_SHARE)
        .estimated_items_capacity((bytes / usual_entry_bytes).max(1) as usize)
        .weight_capacity(bytes)
        .build();
    let options = options.expect("both capacities are given");
    Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default())
}

impl Disk {
    fn open(space: &DiskSpace) -> Option<Self> {
        let bytes = space.usable_bytes();
        let file = CacheFile::create(&space.folder, bytes)
            .inspect_err(|error| tracing::warn!(%error, "queries have no cache on disk, and are slower"));
        Some(Self { file: file.ok()?, entries: tier(bytes - bytes / PARTS_OF_FILE, 4 * disk::PAGE_BYTES as u64) })
    }
}

impl DetailCache {
    pub fn new(memory_bytes: u64, disk: Option<DiskSpace>) -> Self {
        let for_dictionaries = memory_bytes / PARTS_OF_MEMORY;
        Self {
            memory: tier(memory_bytes - for_dictionaries, 4 << 10),
            dictionaries: SharedDictionaries::new(for_dictionaries as usize),
            limit: disk,
            disk: OnceLock::new(),
        }
    }

    fn disk(&self) -> Option<&Disk> {
        self.disk.get_or_init(|| Disk::open(self.limit.as_ref()?)).as_ref()
    }

    /// The bytes of lists that it can hold.
    pub fn capacity(&self) -> u64 {
        self.memory.capacity().max(self.disk().map_or(0, |disk| disk.entries.capacity()))
    }

    pub fn get<T: Any + Send + Sync>(&self, key: DerivedKey) -> Option<Arc<T>> {
        let current = |tier: &Tier| tier.get(&key.name).filter(|entry| entry.fingerprint == key.fingerprint);
        current(&self.memory).or_else(|| current(&self.disk()?.entries))?.value.downcast().ok()
    }

    /// Keeps a value that takes so many bytes of memory.
    pub fn keep<T: Any + Send + Sync>(&self, key: DerivedKey, bytes: usize, value: impl Into<Arc<T>>) -> Arc<T> {
        insert(&self.memory, key, bytes, value.into())
    }

    /// Puts lists where they are to stay. They are in the cache only once they are [kept](Self::keep_lists).
    pub fn store(&self, lists: ListWriter) -> Lists {
        lists.finish(self.disk().map(|disk| &disk.file))
    }

    pub fn keep_lists(&self, key: DerivedKey, lists: Vec<Lists>) -> Arc<Vec<Lists>> {
        let (tier, bytes) = self.place_of(&lists);
        insert(tier, key, bytes, lists.into())
    }

    /// `key` is the table's, which stays as it is.
    pub(super) fn keep_column(&self, key: DerivedKey, site: SiteId, table: &mut Table, column: Column) -> Result<()> {
        let cached = CachedColumn::of(self, site, table, column)?;
        let (tier, bytes) = self.place_of(std::slice::from_ref(&cached.lists));
        if cached.lists.is_on_disk() || bytes <= MAX_BYTES_PER_ROW_IN_MEMORY * table.row_count().max(MIN_ROWS_TO_JUDGE)
        {
            insert(tier, key.of_part(column), bytes, cached.into());
        }
        Ok(())
    }

    /// Lists count where most of their bytes are.
    fn place_of(&self, lists: &[Lists]) -> (&Tier, usize) {
        let bytes = lists.iter().map(Lists::bytes).sum();
        let on_disk: usize = lists.iter().filter(|lists| lists.is_on_disk()).map(Lists::bytes).sum();
        (self.disk().filter(|_| 2 * on_disk > bytes).map_or(&self.memory, |disk| &disk.entries), bytes)
    }
}

fn insert<T: Any + Send + Sync>(tier: &Tier, key: DerivedKey, bytes: usize, value: Arc<T>) -> Arc<T> {
    tier.insert(key.name, Entry { value: value.clone(), fingerprint: key.fingerprint, bytes });
    value
}
