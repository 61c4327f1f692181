//! Each site has a writer on each replica, which turns the site's queue into batches. This is group commit: the next
//! batch forms while this one is in flight, and for a moment longer if beacons keep coming.
//!
//! A writer runs only while its queue has events or it waits for Redis to come back, so an idle site costs no task. A
//! site on a failed Redis shard holds up no other site.

mod commit;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::sleep;
use uuid::Uuid;

use self::commit::{Commit, Failure, Outcome};
use super::apply::{Applied, SendOptions};
use super::caught_up::deleted;
use super::redis::{Purpose, Retirement};
use super::write_queue::{RequestKind, Submission, queue_is_full};
use super::{Batch, Event, Ledger, Mark, Receipt, SiteId, SiteRef, Status, WriteQueue};
use crate::error::Result;
use crate::stores::is_out_of_memory;
use crate::time::Zone;

/// A batch is given the chance to reach this size even if the last one was smaller.
const ENOUGH_BEACONS: usize = 8;
/// A batch stops waiting once this many yields have brought no beacon. Each takes microseconds on an idle thread.
const MAX_IDLE_YIELDS: usize = 16;
const MAX_WAIT_FOR_BEACONS: Duration = Duration::from_millis(1);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

impl Ledger {
    /// Adds the events of one request to the site's queue, even before the future is polled. The future resolves when
    /// the events are synced to the spool and, unless Redis is away, in Redis.
    pub fn write(self: &Arc<Self>, site: SiteRef, events: Vec<Event>) -> impl Future<Output = Result<Receipt>> + use<> {
        self.submit(site, events, RequestKind::Beacon)
    }

    /// Like [`write`](Self::write), for a part of a batch request, which should weigh no more than
    /// [`BATCH_WEIGHT`](super::BATCH_WEIGHT).
    pub fn write_bulk(
        self: &Arc<Self>,
        site: SiteRef,
        events: Vec<Event>,
    ) -> impl Future<Output = Result<Receipt>> + use<> {
        self.submit(site, events, RequestKind::Bulk)
    }

    fn submit(
        self: &Arc<Self>,
        site: SiteRef,
        events: Vec<Event>,
        kind: RequestKind,
    ) -> impl Future<Output = Result<Receipt>> + use<> {
        let (reply, receipt) = oneshot::channel();
        let weight = events.iter().map(Event::weight).sum();
        self.enqueue(site.id, Submission { events, zone: site.zone, weight, reply }, kind);
        async { receipt.await.map_err(|_| queue_is_full())? }
    }

    pub(super) fn enqueue(self: &Arc<Self>, site: SiteId, submission: Submission, kind: RequestKind) {
        let queue = self.queue(site);
        if let Some(mark) = queue.add(submission, kind) {
            self.tasks.spawn(Writer::serve(self.clone(), site, queue, mark));
        }
    }

    /// Whether Redis has failed the site, so that its batches go to the spool alone.
    pub fn is_spooling(&self, site: SiteId) -> bool {
        self.queues.read().get(&site).is_some_and(|queue| queue.is_spooling.load(Ordering::Relaxed))
    }

    pub fn is_any_site_spooling(&self) -> bool {
        self.queues.read().values().any(|queue| queue.is_spooling.load(Ordering::Relaxed))
    }

    /// Ends the queues of the sites that `keep` rejects, once their events are answered.
    pub fn retain_queues(&self, keep: impl Fn(SiteId) -> bool) {
        for (_, queue) in self.queues.write().extract_if(|site, _| !keep(*site)) {
            queue.is_closed.store(true, Ordering::Relaxed);
            queue.wake_writer.notify_one();
        }
    }

    /// Ends every queue, and waits for the ledger's tasks.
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

struct Writer {
    ledger: Arc<Ledger>,
    site: SiteId,
    /// The mark of the next batch.
    mark: Mark,
    queue: Arc<WriteQueue>,
    /// Set while the writer is spooling. It resolves once Redis takes writes again.
    probe: Option<BoxFuture<'static, ()>>,
}

impl Writer {
    /// Writes until the queue is empty, and starts again after a panic.
    async fn serve(ledger: Arc<Ledger>, site: SiteId, queue: Arc<WriteQueue>, mut mark: Mark) {
        loop {
            let writer = Self { ledger: ledger.clone(), site, mark, queue: queue.clone(), probe: None };
            if AssertUnwindSafe(writer.run()).catch_unwind().await.is_ok() {
                return;
            }
            tracing::error!(site = ledger.names.of(site), "a site's writer has panicked, and is started again");
            queue.is_spooling.store(false, Ordering::Relaxed);
            ledger.spool.expect_replay(site);
            mark = Mark::first();
        }
    }

    async fn run(mut self) {
        let mut answered = 0;
        loop {
            self.let_beacons_join(answered).await;
            if self.probe.as_mut().and_then(FutureExt::now_or_never).is_some() {
                self.stop_spooling();
            }
            let submissions = self.queue.next_batch();
            answered = submissions.len();
            if !submissions.is_empty() {
                self.commit(submissions).await;
            } else if let Some(probe) = &mut self.probe {
                if self.queue.is_closed.load(Ordering::Relaxed) && self.queue.stop_if_empty(Mark::first()) {
                    return;
                }
                tokio::select! {
                    () = probe => self.stop_spooling(),
                    () = self.queue.wake_writer.notified() => {}
                }
            } else if self.queue.stop_if_empty(self.mark) {
                return;
            }
        }
    }

    /// A batch costs as much as twenty requests, mostly for its sync. So while beacons keep coming, this waits until as
    /// many more have come as were just answered.
    async fn let_beacons_join(&mut self, answered: usize) {
        let (mut waiting, began) = (self.queue.waiting_beacons(), Instant::now());
        let enough = ENOUGH_BEACONS.max(answered + waiting);
        let mut idle_yields = (answered / 4).clamp(1, MAX_IDLE_YIELDS);
        while waiting < enough && idle_yields > 0 && began.elapsed() < MAX_WAIT_FOR_BEACONS {
            tokio::task::yield_now().await;
            let before = std::mem::replace(&mut waiting, self.queue.waiting_beacons());
            idle_yields -= usize::from(waiting == before);
        }
    }

    fn stop_spooling(&mut self) {
        tracing::info!(site = self.ledger.names.of(self.site), "Redis is back");
        // The writer takes a new id. Under the old one, its next mark would also cover the queued batches, which Redis
        // lacks.
        self.mark = Mark::first();
        self.ledger.spool.wake_replay();
        self.probe = None;
        self.queue.is_spooling.store(false, Ordering::Relaxed);
    }

    /// Makes one batch of the submissions, stores it, and answers each submission.
    async fn commit(&mut self, mut submissions: Vec<Submission>) {
        let sizes: Vec<usize> = submissions.iter().map(|submission| submission.events.len()).collect();
        let (zone, received) = (submissions[0].zone, self.ledger.clock.seconds());
        let mut events = Vec::with_capacity(sizes.iter().sum());
        for submission in &mut submissions {
            if submission.zone != zone {
                submission.events.iter_mut().for_each(|event| event.rebucket(zone, received));
            }
            events.append(&mut submission.events);
        }
        let mut batch = Batch { site: self.site, mark: self.mark, received, events };
        let outcome = match self.store(&mut batch, zone).await {
            Ok(Outcome::Answered { caches_are_current }) => Ok(caches_are_current),
            Ok(Outcome::Retired(Retirement::Renewed(successor))) => {
                let mut events = batch.events.into_iter();
                for (submission, size) in submissions.into_iter().zip(sizes) {
                    let submission = Submission { events: events.by_ref().take(size).collect(), zone, ..submission };
                    self.ledger.enqueue(
                        successor,
                        submission,
                        if size == 1 { RequestKind::Beacon } else { RequestKind::Bulk },
                    );
                }
                return;
            }
            Ok(Outcome::Retired(Retirement::Deleted)) => Err(deleted()),
            Err(error) => Err(error),
        };
        if outcome.is_ok() {
            self.ledger.metrics.record_batch(batch.events.len());
            for alike in batch.events.chunk_by(|a, b| a.channel == b.channel && a.status == b.status) {
                self.ledger.metrics.record_events(alike[0].channel.kind.name, alike[0].status.name(), alike.len());
            }
        }
        let mut rest = batch.events.as_slice();
        for (submission, size) in submissions.into_iter().zip(sizes) {
            let events = rest.split_off(..size).unwrap_or_default();
            let receipt = outcome.as_ref().map(|&caches_are_current| Receipt {
                statuses: events.iter().map(|event| event.status).collect(),
                caches_are_current,
            });
            let _ = submission.reply.send(receipt.map_err(Clone::clone));
        }
    }

    /// Sends the batch to Redis, or queues it in the spool if Redis fails or has failed. Then chooses the next mark.
    async fn store(&mut self, batch: &mut Batch, zone: Zone) -> Result<Outcome> {
        let mut commit = Commit::begin(&self.ledger, &self.queue, batch, zone).await;
        let mut has_failed = false;
        let outcome = if self.probe.is_some() {
            Box::pin(commit.queue_in_spool()).await
        } else {
            match commit.send_to_redis().await {
                Ok(outcome) => Ok(outcome),
                Err(Failure::Spool(error)) => Err(error),
                Err(Failure::Redis(error)) => {
                    tracing::warn!(site = self.ledger.names.of(self.site), %error, "events wait in the spool");
                    if is_out_of_memory(&error) {
                        self.ledger.full_sites.add(self.site);
                    }
                    has_failed = true;
                    self.queue.is_spooling.store(true, Ordering::Relaxed);
                    Box::pin(commit.queue_in_spool()).await
                }
            }
        };
        if outcome.is_err() {
            commit.abandon();
        }
        drop(commit);
        if has_failed {
            self.probe = Some(Box::pin(probe(self.ledger.clone(), batch.clone(), zone)));
        }
        // Unless the batch was answered, Redis may lack its mark, and would refuse the next mark because of the gap.
        let was_answered = matches!(outcome, Ok(Outcome::Answered { .. }));
        self.mark = if was_answered { batch.mark.next() } else { Mark::first() };
        outcome
    }
}

/// Resolves once Redis would take a batch like the one that failed.
async fn probe(ledger: Arc<Ledger>, failed: Batch, zone: Zone) {
    let mut batch = Batch { mark: Mark::first(), ..failed };
    for event in batch.events.iter_mut().filter(|event| event.status == Status::Queued) {
        event.status = Status::Counted;
    }
    let options = SendOptions { purpose: Purpose::Probe, lineage: Uuid::nil(), fence: 0, zone, was_answered: true };
    loop {
        sleep(PROBE_INTERVAL).await;
        let is_back = match ledger.apply(&mut batch, options).await {
            Ok(Applied::Closed { retirement: None, .. }) => {
                ledger.postgres.check().is_ok() && ledger.recover(batch.site).await.is_ok()
            }
            Ok(Applied::Retry) | Err(_) => false,
            Ok(_) => true,
        };
        if is_back {
            return;
        }
    }
}
