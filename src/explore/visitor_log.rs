//! What a scan must remember of visitors, since their rows come day by day.
//!
//! Each partition leaves a run of notes in the order of its pseudonyms. Afterwards all runs are read side
//! by side in thin slices of pseudonyms, each of which has all notes of its visitors and fits in the
//! processor's cache.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::NaiveDate;

use crate::detail::Shard;

/// For the notes of one pass, by all of its threads.
const MOST_BYTES: usize = 40 << 20;
const NOTES_IN_A_SLICE: usize = 8192;
/// Enough for any ordinary run.
const KEPT_CAPACITY: usize = 1 << 18;

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

#[derive(Clone, Copy)]
pub struct Note<T> {
    pub visitor: u64,
    pub fact: T,
}

/// Two columns take less room than notes would.
pub struct Run<T> {
    date: NaiveDate,
    visitors: Vec<u64>,
    pub facts: Vec<T>,
}

/// The runs of one thread.
pub struct Notes<T> {
    pub runs: Vec<Run<T>>,
    /// The columns of the run that is being written.
    visitors: Vec<u64>,
    facts: Vec<T>,
    budget: Budget,
}

impl<T: Copy> Notes<T> {
    pub fn new(budget: Budget) -> Self {
        Self { runs: Vec::new(), visitors: Vec::new(), facts: Vec::new(), budget }
    }

    pub fn push(&mut self, visitor: u64, fact: T) {
        self.visitors.push(visitor);
        self.facts.push(fact);
    }

    /// For a condition that cannot be predicted, this costs less than a branch on it.
    pub fn push_if(&mut self, is_wanted: bool, visitor: u64, fact: T) {
        let length = self.visitors.len() + usize::from(is_wanted);
        self.push(visitor, fact);
        self.visitors.truncate(length);
        self.facts.truncate(length);
    }

    /// Ends a run, which is a partition's or a part of one. Breaks if the pass has too many notes.
    pub fn end_run(&mut self, date: NaiveDate) -> ControlFlow<()> {
        let bytes = size_of_val(&self.visitors[..]) + size_of_val(&self.facts[..]);
        if bytes > 0 {
            // A copy has no spare capacity.
            self.runs.push(Run { date, visitors: self.visitors.clone(), facts: self.facts.clone() });
            self.visitors.clear();
            self.facts.clear();
            self.visitors.shrink_to(KEPT_CAPACITY);
            self.facts.shrink_to(KEPT_CAPACITY);
        }
        let spent = self.budget.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > MOST_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Gives `take` the notes of every slice of `cell`, with those of one visitor in order of time. Each thread
/// has a state of its own, and those are returned.
pub fn by_slice<T, S>(
    mut runs: Vec<Run<T>>,
    cell: Shard,
    threads: usize,
    take: impl Fn(&mut S, &[Note<T>]) + Sync,
) -> Vec<S>
where
    T: Copy + Sync,
    S: Default + Send,
{
    runs.sort_by_key(|run| run.date);
    let count: usize = runs.iter().map(|run| run.visitors.len()).sum();
    let slices = count.div_ceil(NOTES_IN_A_SLICE).max(1);
    let pseudonyms = u128::from(cell.last() - cell.first()) + 1;
    let start_of = |slice: usize| u128::from(cell.first()) + pseudonyms * slice as u128 / slices as u128;
    let read = |own: std::ops::Range<usize>| {
        let before_own =
            |run: &Run<T>| run.visitors.partition_point(|visitor| u128::from(*visitor) < start_of(own.start));
        let mut next_positions: Vec<usize> = runs.iter().map(before_own).collect();
        let (mut state, mut notes) = (S::default(), Vec::new());
        for slice in own {
            let last = (start_of(slice + 1) - 1) as u64;
            notes.clear();
            for (run, next) in runs.iter().zip(&mut next_positions) {
                while let Some(&visitor) = run.visitors.get(*next).filter(|visitor| **visitor <= last) {
                    notes.push(Note { visitor, fact: run.facts[*next] });
                    *next += 1;
                }
            }
            take(&mut state, &notes);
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
