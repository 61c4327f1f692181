//! Each site has a lane, in which its writes and its lookups of totals wait. A task serves
//! each queue for as long as anything is in it, so an idle site has none, and a site on a failed
//! shard holds up no other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use uuid::Uuid;

use super::lookups::Lookups;
use super::recovery::Recovery;
use super::writer::{BATCH_WEIGHT, Receipt, Submission, Writer};
use super::{Ledger, Event, Mark, SiteId, SiteRef};
use crate::error::{Code, Error, Result};

/// Each has a connection of its own, so only callers who hang up can get near this.
const SINGLES_WAITING: usize = 50_000;

pub(super) struct WriteQueue {
    pub lookups: Lookups,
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

impl Ledger {
    /// Queues the events of one beacon at once, and resolves when they are in the spool and, unless that is away, in Redis.
    pub fn write(self: &Arc<Self>, site: SiteRef, events: Vec<Event>) -> impl Future<Output = Result<Receipt>> + use<> {
        self.submit(site, events, Size::Single)
    }

    /// The same for a part of a batch request, which should weigh no more than [`BATCH_WEIGHT`].
    pub fn write_run(
        self: &Arc<Self>,
        site: SiteRef,
        events: Vec<Event>,
    ) -> impl Future<Output = Result<Receipt>> + use<> {
        self.submit(site, events, Size::Run)
    }

    fn submit(
        self: &Arc<Self>,
        site: SiteRef,
        events: Vec<Event>,
        size: Size,
    ) -> impl Future<Output = Result<Receipt>> + use<> {
        let (reply, receipt) = oneshot::channel();
        let weight = events.iter().map(Event::weight).sum();
        self.enqueue(site.id, Submission { events, zone: site.zone, weight, reply }, size);
        async { receipt.await.map_err(|_| overloaded())? }
    }

    pub(super) fn enqueue(self: &Arc<Self>, site: SiteId, submission: Submission, size: Size) {
        let queue = self.queue(site);
        if let Some(mark) = queue.add(submission, size) {
            self.tasks.spawn(Writer::serve(self.clone(), site, queue, mark));
        }
    }

    pub(super) fn is_spooling(&self, site: SiteId) -> bool {
        self.queues.read().get(&site).is_some_and(|queue| queue.is_spooling.load(Ordering::Relaxed))
    }

    pub fn is_any_site_spooling(&self) -> bool {
        self.queues.read().values().any(|queue| queue.is_spooling.load(Ordering::Relaxed))
    }

    /// Ends the other lanes, once they have answered what they hold.
    pub fn retain_queues(&self, keep: impl Fn(SiteId) -> bool) {
        for (_, queue) in self.queues.write().extract_if(|site, _| !keep(*site)) {
            queue.is_closed.store(true, Ordering::Relaxed);
            queue.has_news.notify_one();
        }
    }

    pub async fn drain(&self) {
        self.retain_queues(|_| false);
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn queue(&self, site: SiteId) -> Arc<WriteQueue> {
        if let Some(queue) = self.queues.read().get(&site) {
            return queue.clone();
        }
        self.queues.write().entry(site).or_insert_with(|| Arc::new(WriteQueue::new())).clone()
    }
}

impl WriteQueue {
    fn new() -> Self {
        let writes = Writes { singles: VecDeque::new(), runs: VecDeque::new(), resting_mark: Some(Mark::first()) };
        Self {
            lookups: Lookups::default(),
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
    fn add(&self, submission: Submission, size: Size) -> Option<Mark> {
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
pub(super) fn gather<T>(waiting: &mut VecDeque<T>, weigh: impl Fn(&T) -> usize, limit: usize) -> Vec<T> {
    let (mut count, mut weight) = (0, 0);
    while count < waiting.len() && weight < limit {
        weight += weigh(&waiting[count]);
        count += 1;
    }
    waiting.drain(..count).collect()
}

pub(super) fn overloaded() -> Error {
    Code::Overloaded.because("too many requests are waiting for Redis; try again")
}
