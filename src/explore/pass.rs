//! One pass of a query, over a range of people, and the memory that it may use.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::detail::{DetailSnapshot, DiskSpace, ScanOutcome, Shard};
use crate::error::{Code, Error, Result};

const MAX_PASSES: usize = 256;
/// Days differ in size, so the guess at the number of passes is raised by this much.
const MARGIN: f64 = 1.1;

#[derive(Clone)]
pub struct Pass {
    pub people: Shard,
    pub threads: usize,
    /// The memory for names and for maps of people, shared by all of its threads. Its logs take up to half as much again.
    pub budget: usize,
    /// The bytes that the pass holds from its finished scans.
    kept: usize,
    /// The bytes that the current scan has used so far.
    spent: Arc<AtomicUsize>,
    disk: Option<Arc<SpillSpace>>,
}

/// The disk space of the current scan's logs.
struct SpillSpace {
    space: DiskSpace,
    /// Found out at the first spill.
    usable: OnceLock<u64>,
    used: AtomicU64,
}

/// A pass has outgrown its budget, and would need about this many times as much.
pub struct Overflow(pub f64);

/// The people of each of so many passes.
pub fn in_passes(count: usize) -> Result<impl Iterator<Item = Shard>> {
    if count > MAX_PASSES { Err(too_many_rows()) } else { Ok(Shard::parts(count)) }
}

pub fn too_many_rows() -> Error {
    Code::QueryTooLarge
        .because("too many rows match, in all or of one person: add a filter, or ask for a shorter range")
}

impl Overflow {
    /// How many passes to try, after one of so many has overflowed.
    pub fn passes_after(self, passes: usize) -> usize {
        let guess = (passes as f64 * self.0 * MARGIN).ceil().min((2 * MAX_PASSES) as f64);
        (guess as usize).next_power_of_two()
    }
}

impl Pass {
    pub fn new(people: Shard, detail: &DetailSnapshot) -> Self {
        Self::within(people, detail.threads, detail.query_bytes, detail.disk.clone())
    }

    pub fn within(people: Shard, threads: usize, budget: usize, disk: Option<DiskSpace>) -> Self {
        let disk = disk.map(|space| Arc::new(SpillSpace { space, usable: OnceLock::new(), used: 0.into() }));
        Self { people, threads, budget, kept: 0, spent: Arc::default(), disk }
    }

    /// The memory for one thread's log.
    pub fn bytes_per_log(&self) -> usize {
        self.budget / 2 / self.threads
    }

    /// The folder in which to write so many bytes, unless the pass has no more space there.
    pub fn take_disk_space(&self, bytes: usize) -> Option<&Path> {
        let SpillSpace { space, usable, used } = self.disk.as_deref()?;
        let used = used.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64;
        (used <= *usable.get_or_init(|| space.usable_bytes())).then_some(&space.folder)
    }

    /// For a scan that has run out of some other room than the budget.
    pub fn spend_all(&self) -> ControlFlow<()> {
        self.spent.fetch_max(self.budget + 1, Ordering::Relaxed);
        ControlFlow::Break(())
    }

    /// Breaks if the pass is over its budget.
    pub fn spend(&self, bytes: usize) -> ControlFlow<()> {
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if self.kept + spent > self.budget { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Ends a scan: what it has used is free again, except for `bytes`.
    pub fn keep(&mut self, bytes: usize) {
        self.kept += bytes;
        self.spent = Arc::default();
        self.disk.iter().for_each(|disk| disk.used.store(0, Ordering::Relaxed));
    }

    /// The threads' states, unless the scan was stopped.
    pub fn states_of<S>(&self, outcome: ScanOutcome<S>) -> Result<Vec<S>, Overflow> {
        match outcome {
            ScanOutcome::Complete(states) => Ok(states),
            ScanOutcome::Stopped(share_done) => Err(self.overflow_after(share_done)),
        }
    }

    /// For a scan that has gone over the budget after this share of its work.
    pub fn overflow_after(&self, share_done: f64) -> Overflow {
        let needed = self.kept as f64 + self.spent.load(Ordering::Relaxed) as f64 / share_done;
        Overflow((needed / self.budget as f64).max(1.0))
    }
}
