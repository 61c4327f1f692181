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

mod allowance;
mod builder;
mod cache;
mod chunks;
mod codec;
mod columns;
mod coverage;
mod dictionary;
mod feature;
mod lists;
mod merging;
mod new_rows;
mod oversized;
mod partitions;
mod reading;
mod retention;
mod scan;
mod senders;
mod shard;
mod table;
mod unpacked;
mod whole;

use std::sync::Arc;

use self::allowance::Allowances;
use self::cache::ColumnCache;
pub use self::chunks::{NewChunk, insert_chunk};
pub use self::columns::{Column, Columns, TextTest, WantedProperties};
pub use self::coverage::first_date_of_detail;
pub use self::dictionary::Dictionary;
pub use self::merging::{Merging, merge_detail, merge_pending};
pub use self::new_rows::NewRows;
pub use self::reading::{DetailSnapshot, Visitors, read_detail};
pub use self::retention::{expire_detail, saved_detail};
pub use self::scan::{Partition, Scanned, Scanner};
pub use self::shard::Shard;
pub use self::table::{Properties, Table, Texts};
pub use self::whole::{Part, Parts, all_detail};
use crate::fair_semaphore::FairSemaphore;

/// Keys the hash by which one visitor has another pseudonym on each site.
pub type PseudonymKey = [u8; 16];

pub struct DetailFeature {
    pseudonym_key: PseudonymKey,
    allowances: Allowances,
    queries: FairSemaphore,
    columns: Arc<ColumnCache>,
}

/// The [weight](Table::weight) past which a shard's rows are split among its children.
pub const SHARD_WEIGHT: i64 = 65_536;
/// No heavier chunk is written, or read into memory.
const HEAVIEST_CHUNK: i64 = 4 * SHARD_WEIGHT;
