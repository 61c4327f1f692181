//! The promises of `docs/reliability.md`, under faults, on real hitmeter processes.
//!
//! `rig` runs the processes, the clients and the ledger that judges them. The ignored tests are the
//! long run: `scripts/faults` starts them.

mod backup;
mod clocks;
mod connections;
mod cut_off;
mod fault;
mod jobs;
mod merge_and_erase;
mod merges;
mod nightly;
mod outages;
mod recovery;
mod replicas;
mod restore;
pub mod rig;
mod scripts;
mod spool;
mod starts;
mod storm;
mod waiting;
mod write_ahead;
mod zone_rules;
