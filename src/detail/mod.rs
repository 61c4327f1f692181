//! Detail: a row for each page view and event, kept as chunks of columns.
//!
//! ```text
//! Record -> new_rows -> Table --codec--> chunks (Postgres) --merging--> fewer chunks
//!                                           \-- partitions, with the unsaved rows --> scan -> Scanner
//! ```
//!
//! A chunk never spans two local dates, and its rows are sorted by visitor and time. A large day is
//! split into [shards](Shard) of pseudonyms, so nothing ever needs a whole day in memory. A visitor who
//! outweighs a shard stays in many chunks, of which a read puts together only what it needs.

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
pub use self::coverage::first_date_of_detail;
pub use self::dictionary::Dictionary;
pub use self::merging::{Merging, merge_detail, merge_pending};
pub use self::new_rows::NewRows;
pub use self::retention::{expire_detail, saved_detail};
pub use self::scan::{Partition, ScanOutcome, Scanner};
pub use self::senders::VisitorGrouping;
pub use self::shard::Shard;
pub use self::snapshot::{DetailSnapshot, read_detail};
pub use self::table::{Properties, Table};
use self::text_budget::TextBudgets;
pub use self::text_column::TextColumn;
use crate::fair_semaphore::FairSemaphore;

/// Keys the hash by which one visitor has another pseudonym on each site.
pub type PseudonymKey = [u8; 16];

pub struct DetailFeature {
    pseudonym_key: PseudonymKey,
    text_budgets: TextBudgets,
    queries: FairSemaphore,
    columns: Arc<ColumnCache>,
}

/// The [weight](Table::size_in_rows) past which a shard's rows are split among its children.
pub const MAX_SHARD_SIZE: i64 = 65_536;
/// No heavier chunk is written, or read into memory.
const MAX_CHUNK_SIZE: i64 = 4 * MAX_SHARD_SIZE;
/// A longer pause ends a visit.
const VISIT_TIMEOUT_MILLIS: u32 = 30 * 60 * 1000;
