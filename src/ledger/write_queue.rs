//! The events of one site that wait for their batch, and what that site's writer remembers between batches.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use uuid::Uuid;

use super::recovery::Recovery;
use super::redis::HookReply;
use super::{BATCH_WEIGHT, Event, Mark, Status};
use crate::error::{Code, Error, Result};
use crate::time::Zone;

/// Each has a connection of its own, so only callers who hang up can get near this.
const SINGLES_WAITING: usize = 50_000;

pub(super) struct Submission {
    pub events: Vec<Event>,
    /// The zone in which they are cut.
    pub zone: Zone,
    pub weight: usize,
    pub reply: oneshot::Sender<Result<Receipt>>,
}

pub struct Receipt {
    /// One for each event.
    pub statuses: Vec<Status>,
    /// What a feature's write hook answered for one of the events, if any did.
    pub hook_reply: Option<HookReply>,
}

pub(super) struct WriteQueue {
    writes: Mutex<Writes>,
    /// Wakes a writer that stays only to see whether Redis comes back.
    pub has_news: Notify,
    pub is_spooling: AtomicBool,
    pub is_closed: AtomicBool,
    /// The latest fence that a store has named for the site.
    pub fence: AtomicI64,
    /// The lineage that took the writer's last batch.
    pub lineage: Mutex<Uuid>,
    /// Held from a batch's first frame in the spool to its last, as a replay must not take one that may still change.
    pub writing: tokio::sync::Mutex<()>,
    pub recovery: Mutex<Option<Recovery>>,
}

struct Writes {
    singles: VecDeque<Submission>,
    /// Their number is bounded by the turns that batch requests take.
    runs: VecDeque<Submission>,
    /// The mark of the next batch, while no writer runs.
    resting_mark: Option<Mark>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    Single,
    Run,
}

impl WriteQueue {
    pub fn new() -> Self {
        let writes = Writes { singles: VecDeque::new(), runs: VecDeque::new(), resting_mark: Some(Mark::first()) };
        Self {
            writes: Mutex::new(writes),
            has_news: Notify::new(),
            is_spooling: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            fence: AtomicI64::new(0),
            lineage: Mutex::default(),
            writing: tokio::sync::Mutex::default(),
            recovery: Mutex::default(),
        }
    }

    /// Gives a mark if no writer runs. The caller must then start one with it.
    pub fn add(&self, submission: Submission, size: Size) -> Option<Mark> {
        let mut writes = self.writes.lock();
        match size {
            Size::Single if writes.singles.len() >= SINGLES_WAITING => return None,
            Size::Single => writes.singles.push_back(submission),
            Size::Run => writes.runs.push_back(submission),
        }
        if self.is_spooling.load(Ordering::Relaxed) {
            self.has_news.notify_one();
        }
        writes.resting_mark.take()
    }

    pub fn waiting(&self) -> usize {
        self.writes.lock().singles.len()
    }

    /// Every batch has room for both beacons and runs, so neither waits behind a queue of the other.
    pub fn next_batch(&self) -> Vec<Submission> {
        let mut writes = self.writes.lock();
        let mut submissions = gather(&mut writes.singles, |single| single.weight, BATCH_WEIGHT);
        submissions.extend(gather(&mut writes.runs, |run| run.weight, BATCH_WEIGHT));
        submissions
    }

    /// Lets the writer end, unless something has come in since it last looked.
    pub fn rest(&self, next_mark: Mark) -> bool {
        let mut writes = self.writes.lock();
        if !writes.singles.is_empty() || !writes.runs.is_empty() {
            return false;
        }
        *writes = Writes { singles: VecDeque::new(), runs: VecDeque::new(), resting_mark: Some(next_mark) };
        true
    }
}

/// Takes from the front of `waiting` until together the items weigh `limit`.
pub fn gather<T>(waiting: &mut VecDeque<T>, weigh: impl Fn(&T) -> usize, limit: usize) -> Vec<T> {
    let (mut count, mut weight) = (0, 0);
    while count < waiting.len() && weight < limit {
        weight += weigh(&waiting[count]);
        count += 1;
    }
    waiting.drain(..count).collect()
}

pub fn queue_is_full() -> Error {
    Code::Overloaded.because("too many requests are waiting for Redis; try again")
}
