//! Detail: a row for each page view and event, kept as chunks of columns.
//!
//! ```text
//! Record -> new_rows -> Table --codec--> chunks (Postgres) --merging--> fewer chunks
//!                                           \-- pieces, with the unsaved rows --> sweep -> Scanner
//! ```
//!
//! A chunk never spans two local dates, and its rows are sorted by visitor and time. A large day is
//! split into [cells](Cell) of pseudonyms, so nothing ever needs a whole day in memory, and no visit is cut.

mod builder;
mod cache;
mod cell;
mod chunks;
mod codec;
mod coverage;
mod dictionary;
mod lists;
mod merging;
mod new_rows;
mod pieces;
mod reading;
mod sweep;
mod table;
mod whole;

pub(super) use self::cache::ColumnCache;
pub use self::cell::Cell;
pub(super) use self::chunks::{NewChunk, delete, insert};
pub use self::dictionary::Dictionary;
pub use self::merging::Merging;
pub(super) use self::new_rows::NewRows;
pub use self::new_rows::PseudonymKey;
pub use self::reading::Detail;
pub(super) use self::reading::turns_to_explore;
pub use self::sweep::{Piece, Scanner, Swept};
pub use self::table::{Column, Columns, Properties, Table, Texts};

/// The [weight](Table::weight) past which a cell's rows are split among its children.
pub(super) const CELL_WEIGHT: i64 = 65_536;
