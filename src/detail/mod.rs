//! Detail: one row for each page view and named event, stored by column. Exact queries and funnels read it.
//!
//! ```text
//! write   Record -> NewRows -> Table -> codec -> a chunk in Postgres -> merging -> fewer, larger chunks
//! read    chunks and unsaved records -> DetailSnapshot -> partitions -> a Scanner on each thread
//! ```
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | Pseudonym | The keyed hash that stands for a visitor. A visitor has a different pseudonym on each site |
//! | Visit | A run of one visitor's rows on one local date, with no pause of over 30 minutes |
//! | [`Table`] | Some rows of one site and date in memory, sorted by pseudonym and time |
//! | Chunk | A stored `Table`, which is one row of the Postgres table `detail` |
//! | [`Shard`] | The pseudonyms that start with the same bits. Each chunk belongs to one shard |
//! | [`Partition`] | All the rows that some visitors have on one date. A query reads a partition at a time |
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
//! day in memory, and no visit is split between shards. A visitor who alone is too large for a shard stays in many
//! chunks.
//!
//! # Reading
//!
//! [`read_detail`] takes a consistent view of saved and unsaved rows, and refuses a range with a gap, which
//! [`coverage`] finds. [`scan`] hands partitions to the query's threads. A merged chunk is a partition as it is, and
//! its columns stay in the [`cache`]. Overlapping chunks and unsaved rows are first combined by [`partitions`], which
//! merging also uses. [`senders`] keeps rows of different senders apart for readers without a `read` key.

mod all_rows;
mod builder;
mod byte_planes;
mod cache;
mod chunks;
mod codec;
mod columns;
mod coverage;
mod dictionary;
mod feature;
mod merging;
mod new_rows;
mod oversized;
mod partitions;
mod retention;
mod scan;
mod senders;
mod shard;
mod snapshot;
mod sparse;
mod table;
mod text_budget;
mod text_column;
mod unpacked;

use std::sync::Arc;

pub use self::all_rows::{AllRows, RowBatch, read_all_rows};
use self::cache::ColumnCache;
pub use self::chunks::{NewChunk, insert_chunk};
pub use self::columns::{Column, Columns, PropertyFilter, TextPredicate};
pub use self::coverage::{Gap, days_to_check, find_gap, first_date_of_detail};
pub use self::dictionary::Dictionary;
pub use self::merging::{Merging, merge_detail, merge_pending};
pub use self::new_rows::NewRows;
pub use self::oversized::cut_oversized_chunks;
pub use self::retention::{expire_detail, saved_detail};
pub use self::scan::{Partition, ScanOutcome, Scanner};
pub use self::senders::VisitorGrouping;
pub use self::shard::Shard;
pub use self::snapshot::{DetailSnapshot, read_detail};
pub use self::table::{Properties, Table};
use self::text_budget::TextBudgets;
pub use self::text_column::TextColumn;
use crate::fair_semaphore::FairSemaphore;

/// The secret key of the hash that makes pseudonyms.
pub type PseudonymKey = [u8; 16];

/// The state that detail keeps in a process.
pub struct DetailFeature {
    pseudonym_key: PseudonymKey,
    text_budgets: TextBudgets,
    /// Limits the queries that run at once.
    queries: FairSemaphore,
    columns: Arc<ColumnCache>,
}

/// A shard whose [size in rows](Table::size_in_rows) exceeds this is split into its children.
pub const MAX_SHARD_SIZE: i64 = 65_536;
/// No larger chunk is written, or read into memory.
const MAX_CHUNK_SIZE: i64 = 4 * MAX_SHARD_SIZE;
/// A longer pause ends a visit.
const VISIT_TIMEOUT_MILLIS: u32 = 30 * 60 * 1000;
