//! Group commit. There is no timer: the next batch forms while this one is in flight.

mod apply;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};

use self::apply::ArticleTotals;
use super::batch::Batch;
use super::lane::Lane;
use super::live::Purpose;
use super::spool::Segment;
use super::{Engine, Event, Mark, SiteId, Status, Totals, stored};
use crate::error::Result;
use crate::stores::{Lock, is_out_of_memory};
use crate::time::Zone;

/// A batch closes at this weight, which keeps its script to a few milliseconds.
pub const BATCH_WEIGHT: usize = 2500;
/// So many beacons go to Redis at once, which then works while the last batch is being answered.
const WORTH_A_BATCH: usize = 8;
/// For how long after its first try a batch may be tried again before it is spooled.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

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
    /// For a view, its article's running total, if Redis has it.
    pub totals: Option<Totals>,
}

pub(super) struct Writer {
    engine: Arc<Engine>,
    site: SiteId,
    /// Of the next batch.
    mark: Mark,
    lane: Arc<Lane>,
    segment: Option<Segment>,
    /// While it is spooling, resolves once Redis takes writes again.
    probe: Option<BoxFuture<'static, ()>>,
}

impl Writer {
    /// Writes until the lane is empty.
    pub async fn serve(engine: Arc<Engine>, site: SiteId, lane: Arc<Lane>, mut mark: Mark) {
        loop {
            let writer = Self { engine: engine.clone(), site, mark, lane: lane.clone(), segment: None, probe: None };
            if AssertUnwindSafe(writer.run()).catch_unwind().await.is_ok() {
                return;
            }
            tracing::error!(site = engine.names.of(site), "a site's writer has panicked, and is started again");
            lane.is_spooling.store(false, Ordering::Relaxed);
            mark = Mark::first();
        }
    }

    async fn run(mut self) {
        loop {
            if self.lane.waiting() < WORTH_A_BATCH {
                // Lets the requests that are already running join this batch.
                tokio::task::yield_now().await;
            }
            if self.probe.as_mut().and_then(FutureExt::now_or_never).is_some() {
                self.leave_spool();
            }
            let submissions = self.lane.next_batch();
            if !submissions.is_empty() {
                self.commit(submissions).await;
            } else if let Some(probe) = &mut self.probe {
                if self.lane.is_closed.load(Ordering::Relaxed) && self.lane.rest(Mark::first()) {
                    return;
                }
                tokio::select! {
                    () = probe => self.leave_spool(),
                    () = self.lane.has_news.notified() => {}
                }
            } else if self.lane.rest(self.mark) {
                return;
            }
        }
    }

    fn leave_spool(&mut self) {
        tracing::info!(site = self.engine.names.of(self.site), "Redis is back");
        self.close_segment();
        self.probe = None;
        self.lane.is_spooling.store(false, Ordering::Relaxed);
    }

    async fn commit(&mut self, mut submissions: Vec<Submission>) {
        let sizes: Vec<usize> = submissions.iter().map(|submission| submission.events.len()).collect();
        let (zone, received) = (submissions[0].zone, self.engine.clock.seconds());
        let mut events = Vec::with_capacity(sizes.iter().sum());
        for submission in &mut submissions {
            if submission.zone != zone {
                submission.events.iter_mut().for_each(|event| event.cut_in(zone, received));
            }
            events.append(&mut submission.events);
        }
        let mut batch = Batch { site: self.site, mark: self.mark, received, events };
        self.mark = self.mark.next();

        let outcome = self.store(&mut batch, zone).await;
        if outcome.is_ok() {
            self.engine.metrics.record_batch(batch.events.len());
            for alike in batch.events.chunk_by(|a, b| a.channel == b.channel && a.status == b.status) {
                self.engine.metrics.record_events(alike[0].channel.name(), alike[0].status.name(), alike.len());
            }
        }
        let mut rest = batch.events.as_slice();
        for (submission, size) in submissions.into_iter().zip(sizes) {
            let events = rest.split_off(..size).unwrap_or_default();
            let receipt = outcome.as_ref().map(|totals| Receipt::new(events, totals));
            let _ = submission.reply.send(receipt.map_err(Clone::clone));
        }
    }

    async fn store(&mut self, batch: &mut Batch, zone: Zone) -> Result<ArticleTotals> {
        if self.probe.is_none() {
            match self.write_to_redis(batch, zone).await {
                Ok(totals) => return Ok(totals),
                Err(error) => {
                    tracing::warn!(site = self.engine.names.of(self.site), %error, "events wait in the spool");
                    if is_out_of_memory(&error) {
                        self.engine.full_journals.add(self.site);
                    }
                }
            }
            self.probe = Some(Box::pin(probe(self.engine.clone(), batch.clone(), zone)));
            self.lane.is_spooling.store(true, Ordering::Relaxed);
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

    async fn write_to_redis(&mut self, batch: &mut Batch, zone: Zone) -> Result<ArticleTotals> {
        let deadline = Instant::now() + RETRY_WINDOW;
        match self.engine.apply(batch, zone, Purpose::Live).await {
            Err(error) if Instant::now() < deadline && self.engine.postgres.check().is_ok() => {
                timeout_at(deadline, self.write_again(batch, zone)).await.unwrap_or(Err(error))
            }
            outcome => outcome,
        }
    }

    /// The first try may have been applied, saved, and then lost by Redis along with its mark.
    async fn write_again(&mut self, batch: &mut Batch, zone: Zone) -> Result<ArticleTotals> {
        let mut no_saves = self.engine.postgres.locked(Lock::Site(self.site)).await?;
        if stored::marks(&mut no_saves, self.site, [batch.mark]).await?.covers(batch.mark) {
            return Ok(ArticleTotals::default());
        }
        self.engine.apply(batch, zone, Purpose::Live).await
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
        let article = events.iter().find_map(Event::article);
        Self {
            statuses: events.iter().map(|event| event.status).collect(),
            totals: article.and_then(|article| totals.get(article)).copied(),
        }
    }
}

/// Resolves once Redis would take a batch like the one that failed.
async fn probe(engine: Arc<Engine>, failed: Batch, zone: Zone) {
    let mut batch = Batch { mark: Mark::first(), ..failed };
    loop {
        sleep(PROBE_INTERVAL).await;
        if engine.apply(&mut batch, zone, Purpose::Probe).await.is_ok() {
            return;
        }
    }
}
