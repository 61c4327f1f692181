//! What hits, views and counts share on their way in.

mod accept;
mod arrival;
mod prefetch;

pub use accept::{BatchAnswer, EventAnswer, Intake, beacon_answer, status_code};
pub use arrival::{Arrival, Client, FUTURE_SECONDS, Sender};
