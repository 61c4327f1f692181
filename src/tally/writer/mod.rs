//! Group commit. There is no timer: the next batch forms while this one is in flight.

mod apply;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

pub(super) use self::apply::Admitted;
use self::apply::ArticleTotals;
use super::batch::Batch;
use super::lane::gather;
use super::spool::Segment;
use super::sum::Sum;
use super::{Engine, Event, Mark, Series, SiteId, Status, Totals, stored};
use crate::error::Result;
use crate::stores::Lock;

/// A batch closes at this weight, which keeps its script to a few milliseconds.
pub const BATCH_WEIGHT: usize = 2500;
/// For how long after its first try a batch may be tried again before it is spooled.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Submission {
    pub events: Vec<Event>,
    pub permit: OwnedSemaphorePermit,
    pub reply: oneshot::Sender<Result<Receipt>>,
}

pub struct Receipt {
    /// One for each event.
    pub statuses: Vec<Status>,
    /// For a view, its article's running total, if Redis has it.
    pub totals: Option<Totals>,
}

pub(super) struct Writer {
    engine: Arc<Engine>,
    site: SiteId,
    /// Of the next batch.
    mark: Mark,
    admitted: Admitted,
    spooling: Arc<AtomicBool>,
    segment: Option<Segment>,
}

impl Writer {
    pub fn new(engine: Arc<Engine>, site: SiteId, spooling: Arc<AtomicBool>) -> Self {
        Self { engine, site, mark: Mark::first(), admitted: Admitted::default(), spooling, segment: None }
    }

    pub async fn run(mut self, mut waiting: mpsc::UnboundedReceiver<Submission>) {
        let mut redis_is_back = Box::pin(probe(self.engine.clone(), self.site));
        loop {
            let first = tokio::select! {
                biased;
                () = &mut redis_is_back, if self.spooling.load(Ordering::Relaxed) => {
                    redis_is_back.set(probe(self.engine.clone(), self.site));
                    tracing::info!(site = self.site, "Redis is back");
                    self.close_segment();
                    self.spooling.store(false, Ordering::Relaxed);
                    continue;
                }
                submission = waiting.recv() => submission,
            };
            let Some(first) = first else { return };
            // Lets the requests that are already running join this batch.
            tokio::task::yield_now().await;
            let weigh = |submission: &Submission| submission.permit.num_permits();
            self.commit(gather(first, || waiting.try_recv().ok(), weigh, BATCH_WEIGHT)).await;
        }
    }

    async fn commit(&mut self, mut submissions: Vec<Submission>) {
        let sizes: Vec<usize> = submissions.iter().map(|submission| submission.events.len()).collect();
        let mut events = Vec::with_capacity(sizes.iter().sum());
        submissions.iter_mut().for_each(|submission| events.append(&mut submission.events));
        let mut batch = Batch { site: self.site, mark: self.mark, received: self.engine.clock.seconds(), events };
        self.mark = self.mark.next();

        let outcome = self.store(&mut batch).await;
        if outcome.is_ok() {
            self.engine.metrics.record_batch(&batch.events);
        }
        let mut rest = batch.events.as_slice();
        for (submission, size) in submissions.into_iter().zip(sizes) {
            let events = rest.split_off(..size).unwrap_or_default();
            let receipt = outcome.as_ref().map(|totals| Receipt::new(events, totals));
            let _ = submission.reply.send(receipt.map_err(Clone::clone));
        }
    }

    async fn store(&mut self, batch: &mut Batch) -> Result<ArticleTotals> {
        if !self.spooling.load(Ordering::Relaxed) {
            match self.write_to_redis(batch).await {
                Ok(totals) => return Ok(totals),
                Err(error) => tracing::warn!(site = self.site, %error, "events wait in the spool"),
            }
            self.spooling.store(true, Ordering::Relaxed);
        }
        // The batch keeps its mark in the spool, since Redis may have applied it after all.
        if let Err(error) = self.engine.spool.append(&mut self.segment, batch).await {
            self.close_segment();
            return Err(error);
        }
        for event in batch.events.iter_mut().filter(|event| event.is_counted()) {
            event.status = Status::Queued;
        }
        Ok(ArticleTotals::default())
    }

    async fn write_to_redis(&mut self, batch: &mut Batch) -> Result<ArticleTotals> {
        let deadline = Instant::now() + RETRY_WINDOW;
        match self.engine.apply(batch, &mut self.admitted).await {
            Err(error) if Instant::now() < deadline && self.engine.postgres.check().is_ok() => {
                timeout_at(deadline, self.write_again(batch)).await.unwrap_or(Err(error))
            }
            outcome => outcome,
        }
    }

    /// The first try may have been applied, saved, and then lost by Redis along with its mark.
    async fn write_again(&mut self, batch: &mut Batch) -> Result<ArticleTotals> {
        let mut no_saves = self.engine.postgres.locked(Lock::Site(self.site)).await?;
        if stored::marks(&mut no_saves, self.site, [batch.mark]).await?.covers(batch.mark) {
            return Ok(ArticleTotals::default());
        }
        self.engine.apply(batch, &mut self.admitted).await
    }

    /// Hands the segment to the replay. What follows needs a new writer id, or its marks would
    /// cover the batches that still wait.
    fn close_segment(&mut self) {
        self.segment = None;
        self.mark = Mark::first();
        self.engine.spool.wake_replay();
    }
}

impl Receipt {
    fn new(events: &[Event], totals: &ArticleTotals) -> Self {
        let view =
            events.first().and_then(|event| event.touches.first()).filter(|touch| touch.series == Series::ARTICLES);
        Self {
            statuses: events.iter().map(|event| event.status).collect(),
            totals: view.and_then(|view| *totals.get(&*view.key)?),
        }
    }
}

/// Resolves once Redis takes writes.
async fn probe(engine: Arc<Engine>, site: SiteId) {
    loop {
        sleep(PROBE_INTERVAL).await;
        if engine.live(site).write(Mark::first(), 0, &[], &[], &Sum::default()).await.is_ok() {
            return;
        }
    }
}
