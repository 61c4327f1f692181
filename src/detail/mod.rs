//! Detail: one row for each page view and named event, stored by column. Exact queries and funnels read it.
//!
//! ```text
//! write   Record -> NewRows -> Table -> codec -> a chunk in Postgres -> merging -> fewer, larger chunks
//! read    chunks and unsaved records -> DetailSnapshot -> days -> whole runs -> people -> a partition for each thread
//! ```
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | Pseudonym | The keyed hash that stands for a device or a user. It is different on each site |
//! | Passive row | A server event, or a row that is not interactive |
//! | Report | What `/engagement` says of a page view. It is no row |
//! | Run | Consecutive rows of one device, as [`runs`] cuts them. A run with an interactive row is a **visit** |
//! | Person | A user, or a device that [`links`] to none |
//! | [`Table`] | Some rows of one site and date in memory, sorted by device and time |
//! | Chunk | A stored `Table`, which is one row of the Postgres table `detail` |
//! | [`Shard`] | The pseudonyms that start with the same bits. Each chunk belongs to one shard of devices |
//! | [`Partition`] | Some whole runs that began on one date. A query reads a partition at a time |
//! | [`Segments`] | The parts of runs that are one person's |
//! | Size in rows | The memory that rows take, counted in plain rows. Text and properties add to it |
//! | Sender | A visitor's name together with the address of a caller who gave that name without a key |
//!
//! # Writing
//!
//! A save or an import inserts its chunks in the transaction that records the save or import. So rows are written
//! exactly once, and backups and replicas need nothing extra. A chunk never changes, and a late row is a new chunk.
//! Each column is a Postgres value of its own, so a query fetches only the columns that it needs. [`codec`] describes
//! the format, and [`text_budget`] limits the text that callers without a key can add.
//!
//! [`merging`] joins a day's chunks. Past [`MAX_SHARD_SIZE`] it splits the day into shards, so no step holds a whole
//! day in memory, and no run is split between shards. A device that alone is too large for a shard stays in many
//! chunks.
//!
//! # Reading
//!
//! [`read_detail`] takes a consistent view of saved and unsaved rows, and refuses a range with a gap, which
//! [`coverage`] finds. [`scan_days`] hands each day's rows to the query's threads. A merged chunk goes as it is, and its
//! columns stay in the [`cache`]. A thread first combines overlapping chunks and unsaved rows, as [`job`] describes.
//! Those that are too large for that go through [`partitions`], which merging also uses.
//! [`senders`] keeps rows of different senders apart for readers without a `read` key.
//!
//! A chunk knows nothing of other days. [`scan`] adds that: [`overnight`] joins the runs that cross midnight, and
//! [`links`] finds each row's person. Both are only cached, under the ids of the chunks that they come from. So a late
//! row, a sign-in or an erasure has nothing else to bring up to date.

mod all_rows;
mod batch;
mod block;
mod builder;
mod byte_planes;
mod cache;
mod chunks;
mod codec;
mod columns;
mod coverage;
mod dictionary;
mod erasure;
mod feature;
mod job;
mod links;
mod merging;
mod new_rows;
mod numbered_visits;
mod old_chunks;
mod overnight;
mod overrides;
mod partitions;
mod people;
mod pseudonym_map;
mod quick_purge;
mod records;
mod reports;
mod retention;
mod run_length;
mod runs;
mod scan;
mod scan_days;
mod segments;
mod senders;
mod shard;
mod snapshot;
mod sparse;
mod stored_table;
mod table;
mod text_budget;
mod text_column;
mod workers;
mod zone_change;

use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono::NaiveDate;

pub use self::all_rows::{AllRows, read_all_rows};
pub use self::block::Block;
use self::cache::DetailCache;
pub use self::cache::{DiskSpace, ListWriter, Lists};
pub use self::chunks::{NewChunk, insert_chunk};
pub use self::columns::{Column, Columns, PropertyFilter, TextPredicate};
pub use self::coverage::{Gap, dates_of, days_to_check, find_gap, first_date_of_detail};
pub use self::dictionary::Dictionary;
pub use self::erasure::{Erasable, erase_people_again, erase_person};
pub use self::merging::{Merging, Vacuum, merge_detail, merge_pending};
pub use self::new_rows::NewRows;
pub use self::numbered_visits::Visit;
use self::old_chunks::ConvertChunks;
pub use self::old_chunks::convert_old_chunks;
pub use self::overrides::SOURCE_DIMENSIONS;
pub use self::pseudonym_map::{PREFETCH_KEYS, PseudonymMap};
pub use self::records::StoredRecord;
pub use self::retention::{expire_detail, saved_detail};
pub use self::scan::{Focus, Joins, Partition, Scan};
pub use self::senders::VisitorGrouping;
pub use self::shard::Shard;
pub use self::snapshot::{DetailSnapshot, read_detail};
pub use self::table::{Properties, Table};
use self::text_budget::TextBudgets;
pub use self::text_column::TextColumn;
pub use self::workers::ScanOutcome;
pub use self::zone_change::{MovedRows, RowCount, change_zone};
use crate::fair_semaphore::FairSemaphore;

/// The secret key of the hash that makes pseudonyms.
pub type PseudonymKey = [u8; 16];

/// How much memory and disk space queries may use.
pub struct DetailLimits {
    pub cache_bytes: u64,
    /// For what one query remembers about people.
    pub query_bytes: usize,
    pub disk: Option<DiskSpace>,
}

/// For a command, which has no cache.
impl Default for DetailLimits {
    fn default() -> Self {
        Self { cache_bytes: 0, query_bytes: 64 << 20, disk: None }
    }
}

/// The state that detail keeps in a process.
pub struct DetailFeature {
    pseudonym_key: PseudonymKey,
    text_budgets: TextBudgets,
    /// Limits the queries that run at once.
    queries: FairSemaphore,
    cache: Arc<DetailCache>,
    limits: DetailLimits,
    /// Makes the keys of derived values in the cache.
    hasher: foldhash::quality::RandomState,
    convert: ConvertChunks,
}

/// Every date that can have rows.
pub const ALL_DATES: RangeInclusive<NaiveDate> = NaiveDate::from_ymd_opt(1900, 1, 1).expect("it is a date")
    ..=NaiveDate::from_ymd_opt(9999, 12, 31).expect("it is a date");

/// A shard whose [size in rows](Table::size_in_rows) exceeds this is split into its children.
pub const MAX_SHARD_SIZE: i64 = 65_536;
/// No larger chunk is written, or read into memory.
const MAX_CHUNK_SIZE: i64 = 4 * MAX_SHARD_SIZE;
/// A longer pause ends a run.
const VISIT_TIMEOUT_MILLIS: u32 = 30 * 60 * 1000;
