//! One batch on its way to its answer.
//!
//! It is appended to the spool, and sent to Redis while the spool syncs. Whenever Redis makes it change, it is
//! appended again under the same mark, and a replay takes the last of those frames. So the spool has each event as
//! it was answered.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::MutexGuard;
use tokio::time::{Instant, timeout, timeout_at};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::ledger::apply::{Applied, Sending};
use crate::ledger::postgres::{Recorded, backlogs};
use crate::ledger::recovery::Recovered;
use crate::ledger::redis::{HookReplies, Purpose, Retirement};
use crate::ledger::spool::{Appended, Header, Room};
use crate::ledger::write_queue::WriteQueue;
use crate::ledger::{Batch, Ledger, Mark, Status, catching_up, marks};
use crate::time::Zone;

/// For how long after its first try a batch may be tried again before it is queued.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const NOTE_DEADLINE: Duration = Duration::from_secs(3);

pub enum Outcome {
    Answered(HookReplies),
    /// Nothing has counted, or will.
    Retired(Retirement),
}

pub enum Failure {
    /// The batch can be queued.
    Redis(Error),
    Spool(Error),
}

pub struct Commit<'a> {
    ledger: &'a Ledger,
    queue: &'a WriteQueue,
    batch: &'a mut Batch,
    zone: Zone,
    writing: Option<MutexGuard<'a, ()>>,
    /// The last frame, or why there is none.
    last_frame: Option<Result<Appended>>,
    /// Whether the spool has any frame of the batch's mark.
    is_logged: bool,
    /// Whether Redis may have applied a try that failed.
    is_doubtful: bool,
}

impl<'a> Commit<'a> {
    pub async fn begin(ledger: &'a Ledger, queue: &'a WriteQueue, batch: &'a mut Batch, zone: Zone) -> Self {
        let writing = Some(queue.writing.lock().await);
        Self { ledger, queue, batch, zone, writing, last_frame: None, is_logged: false, is_doubtful: false }
    }

    pub async fn count(&mut self) -> Result<Outcome, Failure> {
        self.ledger.settle(self.batch);
        let deadline = Instant::now() + RETRY_WINDOW;
        loop {
            let (lineage, fence) = (*self.queue.lineage.lock(), self.queue.fence.load(Ordering::Relaxed));
            // The frame is written before Redis hears of the batch, so a kill leaves nothing in Redis alone.
            self.append(Header::now(fence + 1, Some(lineage)));
            if let Some(Err(error)) = &self.last_frame {
                // Only a save can stand in for the spool.
                self.ledger.postgres.check().map_err(|_| Failure::Spool(error.clone()))?;
            }
            let sending = Sending { purpose: Purpose::Live, lineage, fence, zone: self.zone, is_settled: false };
            let applied = match self.ledger.apply(self.batch, sending).await {
                Err(error) if !self.is_doubtful && Instant::now() < deadline => {
                    self.is_doubtful = true;
                    timeout_at(deadline, self.ledger.apply(self.batch, sending)).await.unwrap_or(Err(error))
                }
                applied => applied,
            };
            match applied.map_err(Failure::Redis)? {
                Applied::Yes(replies) => return self.answer(replies).await.map_err(Failure::Spool),
                Applied::Changed => {}
                Applied::Fenced { lineage: current, fence } => {
                    self.queue.fence.fetch_max(fence, Ordering::Relaxed);
                    if current != lineage && self.enter_lineage(current, deadline).await? {
                        return Ok(Outcome::Answered(HookReplies::default()));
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

    /// Leaves the batch to the replay. It keeps its mark, since Redis may have applied it after all.
    pub async fn queue(&mut self) -> Result<Outcome> {
        let (ledger, site) = (self.ledger, self.batch.site);
        let note = async {
            ledger.postgres.check()?;
            backlogs::note(&mut *ledger.postgres.pool.acquire().await?, site, &ledger.spool.replica()).await
        };
        let fence = match timeout(NOTE_DEADLINE, note).await {
            Ok(Ok(Some(standing))) if standing.is_retired => {
                return self
                    .withdraw()
                    .await
                    .map(|()| Outcome::Retired(Retirement::with_successor(standing.successor)));
            }
            Ok(Ok(Some(standing))) => {
                self.queue.fence.fetch_max(standing.fence, Ordering::Relaxed).max(standing.fence) + 1
            }
            // A removal that no store has told of can be placed by the clocks alone.
            _ => (self.queue.fence.load(Ordering::Relaxed) + 1).max(chrono::Utc::now().timestamp_micros()),
        };
        self.append(Header::now(fence, None));
        self.synced().await?;
        for event in self.batch.events.iter_mut().filter(|event| event.is_counted()) {
            event.status = Status::Queued;
        }
        Ok(Outcome::Answered(HookReplies::default()))
    }

    /// For a batch that is refused. Its frames would otherwise stay in the spool for good.
    pub fn abandon(&self) {
        if self.is_logged {
            self.ledger.spool.expect_replay(self.batch.site);
        }
    }

    fn append(&mut self, header: Header) {
        // A frame that takes another's place is never refused for the limit.
        let room = if self.is_logged { Room::Any } else { Room::WithinLimit };
        let appended = self.ledger.spool.append(header, self.batch, room);
        self.is_logged |= appended.is_ok();
        self.last_frame = Some(appended);
    }

    async fn synced(&mut self) -> Result<()> {
        self.last_frame.take().expect("a frame has been appended")?.synced().await
    }

    /// Redis has the batch, and a second copy must be on disk: in the spool, or else in Postgres.
    async fn answer(&mut self, replies: HookReplies) -> Result<Outcome> {
        if let Err(error) = self.synced().await {
            let save = async {
                self.ledger.save_unless_busy(self.batch.site).await?;
                self.is_saved().await
            };
            if !matches!(Box::pin(self.ledger.postgres.while_up(save)).await, Ok(true)) {
                return Err(error);
            }
        }
        Ok(Outcome::Answered(replies))
    }

    async fn is_saved(&self) -> Result<bool> {
        let Batch { site, mark, .. } = *self.batch;
        Ok(marks::recorded(&mut self.ledger.postgres.snapshot().await?, site, [mark]).await?.covers(mark))
    }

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

    /// A writer's id belongs to one lineage, as its mark there would stand for batches that wait for their replay.
    /// Gives `true` if the old lineage took the batch and has been saved.
    async fn enter_lineage(&mut self, lineage: Uuid, deadline: Instant) -> Result<bool, Failure> {
        let had_lineage = !self.queue.lineage.lock().is_nil();
        let was_sent = self.is_doubtful && had_lineage;
        if was_sent {
            let ask = async {
                self.ledger.postgres.check()?;
                let recorded =
                    Recorded::read(&mut *self.ledger.postgres.pool.acquire().await?, self.batch.site).await?;
                // Only then has the old lineage ended, so that Postgres has the last word.
                if recorded.accepts(Some(lineage)) { self.is_saved().await } else { Err(catching_up()) }
            };
            if timeout_at(deadline, ask).await.unwrap_or_else(|_| Err(catching_up())).map_err(Failure::Redis)? {
                return Ok(true);
            }
        }
        if had_lineage || self.batch.mark.previous().is_some() {
            self.withdraw().await.map_err(Failure::Spool)?;
            self.batch.mark = Mark::first();
            self.let_replays_go_first(deadline).await;
        }
        *self.queue.lineage.lock() = lineage;
        self.is_doubtful = false;
        Ok(false)
    }

    /// A repeat of an event that Redis has lost counts once either way. But only after the replay is it called a repeat.
    async fn let_replays_go_first(&mut self, deadline: Instant) {
        self.writing = None;
        self.ledger.spool.wake_replay();
        if self.ledger.postgres.check().is_ok() {
            let _ = timeout_at(deadline, Box::pin(self.ledger.wait_for_replays(self.batch.site))).await;
        }
        self.writing = Some(self.queue.writing.lock().await);
    }

    /// Empties the batch's mark in the spool, before its events are sent under another.
    async fn withdraw(&mut self) -> Result<()> {
        if self.is_logged {
            let events = std::mem::take(&mut self.batch.events);
            self.append(Header::now(0, None));
            self.batch.events = events;
            self.synced().await?;
            self.is_logged = false;
        }
        Ok(())
    }
}
