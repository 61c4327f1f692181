//! Top lists: the page views and visitors of each value of a dimension, by day.
//!
//! Redis does not add these up. They are aggregated from the journal's records, by a read and again by the save.

mod aggregate;
mod buckets;
mod key_curve;
mod ranking;
mod saving;
mod unsaved;

pub use self::aggregate::Aggregate;
pub use self::key_curve::{Estimates, KeyCurve, read_key_curve};
pub use self::ranking::{TopOrder, TopPage, TopSelection, top_page};
pub use self::saving::TopListSink;
pub use self::unsaved::AggregateCache;
