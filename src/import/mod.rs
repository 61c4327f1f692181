//! History from files, counted straight into Postgres so that a file's progress commits with its counts.

mod bundle;
pub mod logs;
mod names;
pub mod plausible;
mod report;
mod screen;
pub mod source;
pub mod umami;

pub use self::report::Report;

/// Rows in one transaction. Their events are most of an import's memory, and fewer would rewrite a
/// month's tallies more often.
const PART: u64 = 50_000;
