//! The events of one site that wait for their batch, and what that site's writer remembers between batches.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{Notify, oneshot};
use uuid::Uuid;

use super::recovery::Recovery;
use super::{BATCH_WEIGHT, Event, Mark, Status};
use crate::error::{Code, Error, Result};
use crate::time::Zone;

/// A beacon is a request that is not a batch request. Each waiting beacon holds a connection, so only callers who hang
/// up can get near this limit.
const MAX_WAITING_BEACONS: usize = 50_000;

/// The events of one request, or of one part of a batch request, and where their answer goes.
pub(super) struct Submission {
    pub events: Vec<Event>,
    /// The time zone that the events' buckets follow.
    pub zone: Zone,
    pub weight: usize,
    pub reply: oneshot::Sender<Result<Receipt>>,
}

/// The answer to a write.
pub struct Receipt {
    /// One for each event.
    pub statuses: SmallVec<[Status; 8]>,
    /// Whether the batch ran write hooks, so that their features' caches include these events and all earlier ones.
    pub caches_are_current: bool,
}

pub(super) struct WriteQueue {
    waiting: Mutex<Waiting>,
    /// Wakes the writer while it is waiting for Redis to come back.
    pub wake_writer: Notify,
    /// Whether Redis has failed, so that batches go to the spool alone.
    pub is_spooling: AtomicBool,
    /// Whether the ledger has dropped this queue, so that its writer should end even while spooling.
    pub is_closed: AtomicBool,
    /// The latest fence that a store has named for the site.
    pub fence: AtomicI64,
    /// The lineage that took the writer's last batch.
    pub lineage: Mutex<Uuid>,
    /// Held while a batch is being written, since a replay must not take a batch that may still change.
    pub writing: tokio::sync::Mutex<()>,
    /// The site's recovery, while one is running.
    pub recovery: Mutex<Option<Recovery>>,
}

struct Waiting {
    beacons: VecDeque<Submission>,
    /// Parts of batch requests. Their number is bounded by the semaphore of batch requests.
    bulk: VecDeque<Submission>,
    /// The mark of the next batch, while no writer runs.
    idle_mark: Option<Mark>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RequestKind {
    Beacon,
    Bulk,
}

impl WriteQueue {
    pub fn new() -> Self {
        let waiting = Waiting { beacons: VecDeque::new(), bulk: VecDeque::new(), idle_mark: Some(Mark::first()) };
        Self {
            waiting: Mutex::new(waiting),
            wake_writer: Notify::new(),
            is_spooling: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            fence: AtomicI64::new(0),
            lineage: Mutex::default(),
            writing: tokio::sync::Mutex::default(),
            recovery: Mutex::default(),
        }
    }

    /// Gives a mark if no writer is running, and the caller must then start one with it. If the queue is full, the
    /// submission is dropped, which fails its request.
    pub fn add(&self, submission: Submission, kind: RequestKind) -> Option<Mark> {
        let mut waiting = self.waiting.lock();
        match kind {
            RequestKind::Beacon if waiting.beacons.len() >= MAX_WAITING_BEACONS => return None,
            RequestKind::Beacon => waiting.beacons.push_back(submission),
            RequestKind::Bulk => waiting.bulk.push_back(submission),
        }
        if self.is_spooling.load(Ordering::Relaxed) {
            self.wake_writer.notify_one();
        }
        waiting.idle_mark.take()
    }

    pub fn waiting_beacons(&self) -> usize {
        self.waiting.lock().beacons.len()
    }

    /// Every batch takes both beacons and bulk events, so neither kind waits behind the other.
    pub fn next_batch(&self) -> Vec<Submission> {
        let mut waiting = self.waiting.lock();
        let mut submissions = gather(&mut waiting.beacons, |beacon| beacon.weight, BATCH_WEIGHT);
        submissions.extend(gather(&mut waiting.bulk, |part| part.weight, BATCH_WEIGHT));
        submissions
    }

    /// Lets the writer end, unless something has come in since it last looked.
    pub fn stop_if_empty(&self, next_mark: Mark) -> bool {
        let mut waiting = self.waiting.lock();
        if !waiting.beacons.is_empty() || !waiting.bulk.is_empty() {
            return false;
        }
        *waiting = Waiting { beacons: VecDeque::new(), bulk: VecDeque::new(), idle_mark: Some(next_mark) };
        true
    }
}

/// Takes items from the front of `waiting` until their weights add up to `limit` or more.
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
