//! What a scan remembers about visitors across days, since detail is read one day at a time.
//!
//! Each partition appends a run of entries that is sorted by pseudonym. Afterwards the runs are merged in
//! narrow slices of pseudonyms. A slice has all entries of its visitors, and fits in the CPU's cache.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::NaiveDate;

use crate::detail::Shard;

/// The budget for one pass, shared by all of its threads.
const MAX_BYTES: usize = 40 << 20;
const ENTRIES_PER_SLICE: usize = 8192;
/// The entries that the write buffers keep room for between runs. An ordinary run fits.
const KEPT_CAPACITY: usize = 1 << 18;

/// The bytes that the logs of one pass have used so far.
#[derive(Clone, Default)]
pub struct MemoryBudget(Arc<AtomicUsize>);

#[derive(Clone, Copy)]
pub struct LogEntry<T> {
    pub visitor: u64,
    pub value: T,
}

/// A run of entries, sorted by visitor. Two columns avoid the padding of a vector of structs.
pub struct SortedRun<T> {
    date: NaiveDate,
    visitors: Vec<u64>,
    pub values: Vec<T>,
}

/// The log of one thread.
pub struct VisitorLog<T> {
    pub runs: Vec<SortedRun<T>>,
    /// The columns of the run that is being written.
    visitors: Vec<u64>,
    values: Vec<T>,
    budget: MemoryBudget,
}

impl<T: Copy> VisitorLog<T> {
    pub fn new(budget: MemoryBudget) -> Self {
        Self { runs: Vec::new(), visitors: Vec::new(), values: Vec::new(), budget }
    }

    pub fn push(&mut self, visitor: u64, value: T) {
        self.visitors.push(visitor);
        self.values.push(value);
    }

    /// Pushes the entry only if it `is_wanted`. Branch-free, which is faster for an unpredictable condition.
    pub fn push_if(&mut self, is_wanted: bool, visitor: u64, value: T) {
        let length = self.visitors.len() + usize::from(is_wanted);
        self.push(visitor, value);
        self.visitors.truncate(length);
        self.values.truncate(length);
    }

    /// Ends the current run. Breaks if the pass is over its budget.
    pub fn end_run(&mut self, date: NaiveDate) -> ControlFlow<()> {
        let bytes = size_of_val(&self.visitors[..]) + size_of_val(&self.values[..]);
        if bytes > 0 {
            // Cloned and not moved, because a clone has no spare capacity.
            self.runs.push(SortedRun { date, visitors: self.visitors.clone(), values: self.values.clone() });
            self.visitors.clear();
            self.values.clear();
            self.visitors.shrink_to(KEPT_CAPACITY);
            self.values.shrink_to(KEPT_CAPACITY);
        }
        let spent = self.budget.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > MAX_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Calls `consume` with the entries of each slice of `shard`. A visitor's entries come in order of time.
/// Each thread has a state of its own, and all states are returned.
pub fn by_slice<T, S>(
    mut runs: Vec<SortedRun<T>>,
    shard: Shard,
    threads: usize,
    consume: impl Fn(&mut S, &[LogEntry<T>]) + Sync,
) -> Vec<S>
where
    T: Copy + Sync,
    S: Default + Send,
{
    runs.sort_by_key(|run| run.date);
    let count: usize = runs.iter().map(|run| run.visitors.len()).sum();
    let slices = count.div_ceil(ENTRIES_PER_SLICE).max(1);
    let pseudonyms = u128::from(shard.last() - shard.first()) + 1;
    let start_of = |slice: usize| u128::from(shard.first()) + pseudonyms * slice as u128 / slices as u128;
    let read = |own: std::ops::Range<usize>| {
        let before_own =
            |run: &SortedRun<T>| run.visitors.partition_point(|visitor| u128::from(*visitor) < start_of(own.start));
        let mut next_positions: Vec<usize> = runs.iter().map(before_own).collect();
        let (mut state, mut entries) = (S::default(), Vec::new());
        for slice in own {
            let last = (start_of(slice + 1) - 1) as u64;
            entries.clear();
            for (run, next) in runs.iter().zip(&mut next_positions) {
                while let Some(&visitor) = run.visitors.get(*next).filter(|visitor| **visitor <= last) {
                    entries.push(LogEntry { visitor, value: run.values[*next] });
                    *next += 1;
                }
            }
            consume(&mut state, &entries);
        }
        state
    };
    let threads = threads.min(slices);
    let part = |thread: usize| slices * thread / threads..slices * (thread + 1) / threads;
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || read(part(thread)))).collect();
        let mut states = vec![read(part(0))];
        states.extend(others.into_iter().map(|thread| thread.join().expect("a thread that does not panic")));
        states
    })
}
