//! What hits, views and counts share on their way in.

mod accept;
mod arrival;
mod batch;
mod prefetch;

pub use accept::{EventAnswer, Intake, beacon_answer, status_code};
pub use arrival::{Arrival, Client, FUTURE_SECONDS, Sender};
pub use batch::BatchAnswer;
