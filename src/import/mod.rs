//! History from files, counted straight into Postgres so that a file's progress commits with its counts.

pub mod logs;
mod report;
pub mod source;

pub use self::report::Report;
