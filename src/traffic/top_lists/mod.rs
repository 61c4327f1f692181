//! Top lists: the page views and visitors of each value of a dimension, by day.
//!
//! Redis does not add these up. Reads, saves and imports compute them from records with [`Aggregate`], on blocking
//! threads. Whether a value fitted under its day's cap is decided when the hit is written, and stored in the record. So
//! a read and a save always count the same values as `(other)`.

mod aggregate;
mod buckets;
mod counts;
mod key_curve;
mod leaders;
mod part;
mod ranking;
mod saving;
mod unsaved;

pub use self::aggregate::Aggregate;
pub use self::key_curve::{Estimates, KeyCurve, read_key_curve};
pub use self::ranking::{TopOrder, TopPage, TopRow, TopSelection, top_articles, top_page};
pub use self::saving::TopListSink;
pub use self::unsaved::AggregateCache;
