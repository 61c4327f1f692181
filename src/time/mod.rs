//! The clock, and pure arithmetic on buckets of local time. Instants are Unix seconds.

mod clock;
mod local;
mod parse;
mod range;
mod retention;
mod step;

pub use clock::{Clock, Stopwatch};
pub use local::{date_of, first_instant, format_time};
pub use parse::{parse_time, parse_zone};
pub use range::{Range, RangeRequest};
pub use retention::Retention;
pub use step::Step;

/// An IANA time zone.
pub type Zone = chrono_tz::Tz;

pub const DAY: i64 = 86_400;
