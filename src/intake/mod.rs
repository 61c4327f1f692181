//! What hits, views and counts share on their way in, and the record of what became of them.

mod accept;
mod arrival;
mod prefetch;
mod stats;

pub use accept::{BatchAnswer, EventAnswer, Intake, status_code};
pub use arrival::{Client, FUTURE_SECONDS, Sender, Stamp};
pub use stats::stats_routes;
