//! Takes one batch from the writer to its answer.
//!
//! The batch is appended to the spool as a frame, and sent to Redis while the spool syncs. If Redis's reply changes an
//! event, as for a duplicate, the batch is appended again under the same mark. A replay takes the last of those frames.
//! So the spool has each event as it was answered.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::MutexGuard;
use tokio::time::{Instant, timeout, timeout_at};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::ledger::apply::{Applied, SendOptions};
use crate::ledger::log_entry::EntryHeader;
use crate::ledger::postgres::{LineageRow, backlogs};
use crate::ledger::recovery::Recovered;
use crate::ledger::redis::{Purpose, Retirement};
use crate::ledger::spool::{Appended, SizeLimit};
use crate::ledger::write_queue::WriteQueue;
use crate::ledger::{Batch, Ledger, Mark, Status, catching_up, marks};
use crate::time::Zone;

/// For how long after its first try a batch may be tried again before it is queued.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(3);

pub enum Outcome {
    Answered {
        caches_are_current: bool,
    },
    /// The site's id is retired, and nothing has counted under it.
    Retired(Retirement),
}

/// Which store a batch failed in.
pub enum Failure {
    /// The batch can still be queued in the spool.
    Redis(Error),
    /// The batch is not durable, so its requests fail.
    Spool(Error),
}

/// The state of one batch on its way to its answer.
pub struct Commit<'a> {
    ledger: &'a Ledger,
    queue: &'a WriteQueue,
    batch: &'a mut Batch,
    zone: Zone,
    /// The guard of [`WriteQueue::writing`], which is let go only to wait for replays.
    writing: Option<MutexGuard<'a, ()>>,
    /// The last frame, or why there is none.
    last_frame: Option<Result<Appended>>,
    /// Whether the spool has any frame of the batch's mark.
    is_logged: bool,
    /// Whether Redis may have applied a try that failed.
    may_be_applied: bool,
}

impl<'a> Commit<'a> {
    pub async fn begin(ledger: &'a Ledger, queue: &'a WriteQueue, batch: &'a mut Batch, zone: Zone) -> Self {
        let writing = Some(queue.writing.lock().await);
        Self { ledger, queue, batch, zone, writing, last_frame: None, is_logged: false, may_be_applied: false }
    }

    /// Appends the batch to the spool and sends it to Redis, again and again until Redis takes it or a store fails.
    pub async fn send_to_redis(&mut self) -> Result<Outcome, Failure> {
        self.ledger.prepare(self.batch);
        let deadline = Instant::now() + RETRY_WINDOW;
        loop {
            let (lineage, fence) = (*self.queue.lineage.lock(), self.queue.fence.load(Ordering::Relaxed));
            // The frame is written before Redis hears of the batch, so a kill leaves nothing in Redis alone. Its fence
            // is one above the last known fence, since only a later removal may apply to this batch.
            self.append(EntryHeader::now(fence + 1, Some(lineage)));
            if let Some(Err(error)) = &self.last_frame {
                // Without the spool, only a save to Postgres can make the batch durable.
                self.ledger.postgres.check().map_err(|_| Failure::Spool(error.clone()))?;
            }
            let options = SendOptions { purpose: Purpose::Live, lineage, fence, zone: self.zone, was_answered: false };
            let applied = match self.ledger.apply(self.batch, options).await {
                Err(error) if !self.may_be_applied && Instant::now() < deadline => {
                    self.may_be_applied = true;
                    timeout_at(deadline, self.ledger.apply(self.batch, options)).await.unwrap_or(Err(error))
                }
                applied => applied,
            };
            match applied.map_err(Failure::Redis)? {
                Applied::Done { caches_are_current } => {
                    self.make_durable().await.map_err(Failure::Spool)?;
                    return Ok(Outcome::Answered { caches_are_current });
                }
                Applied::Retry => {}
                Applied::Fenced { lineage: current, fence } => {
                    self.queue.fence.fetch_max(fence, Ordering::Relaxed);
                    if current != lineage && self.enter_lineage(current, deadline).await? {
                        return Ok(Outcome::Answered { caches_are_current: false });
                    }
                }
                Applied::Closed { fence, retirement } => {
                    self.queue.fence.fetch_max(fence, Ordering::Relaxed);
                    if let Recovered::Retired(retirement) = self.recover(retirement, deadline).await? {
                        return self.withdraw().await.map(|()| Outcome::Retired(retirement)).map_err(Failure::Spool);
                    }
                }
            }
        }
    }

    /// Queues the batch in the spool, for a replay to count. The batch keeps its mark, since Redis may have applied it
    /// after all.
    pub async fn queue_in_spool(&mut self) -> Result<Outcome> {
        let (ledger, site) = (self.ledger, self.batch.site);
        let add_backlog = async {
            ledger.postgres.check()?;
            backlogs::add(&mut *ledger.postgres.pool.acquire().await?, site, &ledger.spool.replica()).await
        };
        let fence = match timeout(BACKLOG_TIMEOUT, add_backlog).await {
            Ok(Ok(Some(status))) if status.is_retired => {
                return self.withdraw().await.map(|()| Outcome::Retired(Retirement::with_successor(status.successor)));
            }
            Ok(Ok(Some(status))) => self.queue.fence.fetch_max(status.fence, Ordering::Relaxed).max(status.fence) + 1,
            // No store can give the fence. Fences are never below the time in microseconds, so the clock orders this
            // batch against removals.
            _ => (self.queue.fence.load(Ordering::Relaxed) + 1).max(chrono::Utc::now().timestamp_micros()),
        };
        self.append(EntryHeader::now(fence, None));
        self.synced().await?;
        for event in self.batch.events.iter_mut().filter(|event| event.is_counted()) {
            event.status = Status::Queued;
        }
        Ok(Outcome::Answered { caches_are_current: false })
    }

    /// To be called when the batch has failed. Only a replay can clear its frames from the spool.
    pub fn abandon(&self) {
        if self.is_logged {
            self.ledger.spool.expect_replay(self.batch.site);
        }
    }

    fn append(&mut self, header: EntryHeader) {
        // A frame that replaces another is written even if the spool is full.
        let limit = if self.is_logged { SizeLimit::Ignored } else { SizeLimit::Enforced };
        let appended = self.ledger.spool.append(header, self.batch, limit);
        self.is_logged |= appended.is_ok();
        self.last_frame = Some(appended);
    }

    async fn synced(&mut self) -> Result<()> {
        self.last_frame.take().expect("a frame has been appended")?.synced().await
    }

    /// Redis has the batch, and a second copy must be on disk: in the spool, or else in Postgres.
    async fn make_durable(&mut self) -> Result<()> {
        if let Err(error) = self.synced().await {
            let save = async {
                self.ledger.save_unless_busy(self.batch.site).await?;
                self.is_saved().await
            };
            if !matches!(Box::pin(self.ledger.postgres.while_up(save)).await, Ok(true)) {
                return Err(error);
            }
        }
        Ok(())
    }

    async fn is_saved(&self) -> Result<bool> {
        let Batch { site, mark, .. } = *self.batch;
        Ok(marks::recorded(&mut self.ledger.postgres.snapshot().await?, site, [mark]).await?.covers(mark))
    }

    /// Recovers the closed site. `retirement` is what Redis said of the site, and is believed only if the recovery
    /// fails.
    async fn recover(&self, retirement: Option<Retirement>, deadline: Instant) -> Result<Recovered, Failure> {
        if let Err(away) = self.ledger.postgres.check() {
            return retirement.map(Recovered::Retired).ok_or(Failure::Redis(away));
        }
        if Instant::now() >= deadline {
            return Err(Failure::Redis(catching_up()));
        }
        let recovered = timeout_at(deadline, self.ledger.recover(self.batch.site)).await;
        let recovered = recovered.unwrap_or_else(|_| Err(catching_up()));
        recovered.or_else(|error| retirement.map(Recovered::Retired).ok_or(Failure::Redis(error)))
    }

    /// Moves the writer to the site's new lineage, under a new writer id. With the old id, the next mark would also
    /// cover the batches that wait for their replay. Gives `true` if the batch has already counted in the old lineage.
    async fn enter_lineage(&mut self, lineage: Uuid, deadline: Instant) -> Result<bool, Failure> {
        let had_lineage = !self.queue.lineage.lock().is_nil();
        let was_sent = self.may_be_applied && had_lineage;
        if was_sent {
            let is_saved = async {
                self.ledger.postgres.check()?;
                let recorded =
                    LineageRow::read(&mut *self.ledger.postgres.pool.acquire().await?, self.batch.site).await?;
                // Postgres's marks are final only once it names the new lineage.
                if recorded.accepts(Some(lineage)) { self.is_saved().await } else { Err(catching_up()) }
            };
            if timeout_at(deadline, is_saved).await.unwrap_or_else(|_| Err(catching_up())).map_err(Failure::Redis)? {
                return Ok(true);
            }
        }
        if had_lineage || self.batch.mark.previous().is_some() {
            self.withdraw().await.map_err(Failure::Spool)?;
            self.batch.mark = Mark::first();
            self.let_replays_go_first(deadline).await;
        }
        *self.queue.lineage.lock() = lineage;
        self.may_be_applied = false;
        Ok(false)
    }

    /// Waits briefly for replays. A retry of an event that Redis has lost counts once either way, but it is answered
    /// `duplicate` only if the replay came first.
    async fn let_replays_go_first(&mut self, deadline: Instant) {
        self.writing = None;
        self.ledger.spool.wake_replay();
        if self.ledger.postgres.check().is_ok() {
            let _ = timeout_at(deadline, Box::pin(self.ledger.wait_for_replays(self.batch.site))).await;
        }
        self.writing = Some(self.queue.writing.lock().await);
    }

    /// Replaces the batch in the spool with an empty one, before its events are sent under another mark.
    async fn withdraw(&mut self) -> Result<()> {
        if self.is_logged {
            let events = std::mem::take(&mut self.batch.events);
            self.append(EntryHeader::now(0, None));
            self.batch.events = events;
            self.synced().await?;
            self.is_logged = false;
        }
        Ok(())
    }
}
