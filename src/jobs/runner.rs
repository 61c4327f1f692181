//! Runs a job on one replica at a time, and records how it went.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Job;
use super::log::{self, Outcome, Run};
use crate::catalog::Core;
use crate::error::{Code, Error, Result};
use crate::stores::{Lock, Postgres, Transaction, renewing};
use crate::time::Stopwatch;

const RUN_DEADLINE: Duration = Duration::from_secs(6 * 3600);
const MOST_UNRECORDED: usize = 1000;
/// How far ahead of this replica's clock another's run may have started.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);

/// What a job does. It gives the run's remark.
pub type Work = Box<dyn Fn(Job) -> BoxFuture<'static, Result<String>> + Send + Sync>;

pub struct Runner {
    pub(super) core: Arc<Core>,
    pub(super) postgres: Postgres,
    work: Work,
    pub checkpoint_seconds: i64,
    pub(super) tasks: TaskTracker,
    pub(super) abandon: CancellationToken,
    /// Two runs of one job on this replica wait for each other here. Waiting for the lock in Postgres
    /// instead would tie up a connection for each.
    turns: [tokio::sync::Mutex<()>; 4],
    /// Runs that ended while Postgres was away. They go into the log when it is back.
    unrecorded: Mutex<VecDeque<Run>>,
    last_checkpoint: Mutex<Option<SeenCheckpoint>>,
}

struct SeenCheckpoint {
    /// `None` before the installation's first.
    run: Option<i64>,
    age: Stopwatch,
}

impl Runner {
    pub fn new(core: Arc<Core>, postgres: Postgres, checkpoint_seconds: u32, work: Work) -> Self {
        Self {
            core,
            postgres,
            work,
            checkpoint_seconds: checkpoint_seconds.into(),
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
            turns: Default::default(),
            unrecorded: Mutex::default(),
            last_checkpoint: Mutex::default(),
        }
    }

    /// When the job is next due by the log: in the past if it is overdue, `None` if it is off.
    pub async fn due_at(&self, job: Job) -> Result<Option<i64>> {
        let now = self.core.clock.now();
        let Some((previous, next)) = job.slots_around(now.timestamp(), self.core.zone) else {
            if self.checkpoint_seconds == 0 {
                return Ok(None);
            }
            return Ok(Some(now.timestamp() + self.checkpoint_seconds - self.seconds_since_checkpoint().await?));
        };
        let last = log::last_success(&self.postgres, job, now + CLOCK_SKEW).await?;
        let last = last.unwrap_or(self.core.installation.created_at.min(now)).timestamp();
        Ok(Some(if last < previous { previous } else { next }))
    }

    /// If the clock were set back an hour, the last run would seem to lie in the future, and no checkpoint
    /// would come for that hour. So the log gives a run's age only once, and a stopwatch goes on from there.
    async fn seconds_since_checkpoint(&self) -> Result<i64> {
        let newest = log::newest_success(&self.postgres, Job::Checkpoint).await?;
        let run = newest.as_ref().and_then(|run| run.id);
        let started_at = newest.map_or(self.core.installation.created_at, |run| run.started_at);
        let mut seen = self.last_checkpoint.lock();
        seen.take_if(|seen| seen.run != run);
        let first_sight = || SeenCheckpoint { run, age: self.core.clock.stopwatch_since(started_at.timestamp()) };
        Ok(seen.get_or_insert_with(first_sight).age.seconds())
    }

    /// Runs the job, after any run of it that is under way.
    pub async fn run_now(self: Arc<Self>, job: Job) -> Result<Run> {
        // In a task of its own, the run goes on if the caller hangs up.
        let run = self.tasks.clone().spawn(async move {
            let _turn = self.turns[job as usize].lock().await;
            let lock = self.guarded(self.postgres.locked(Lock::Job(job as i32))).await;
            self.run(job, lock).await
        });
        run.await.map_err(Error::internal)
    }

    /// Finished runs, newest first.
    pub async fn runs(&self, job: Option<Job>, limit: u32) -> Result<Vec<Run>> {
        self.record().await;
        log::runs(&self.postgres, job, limit).await
    }

    /// Runs the job unless it is running or has been run, here or elsewhere.
    pub(super) async fn run_if_due(&self, job: Job) -> Option<Run> {
        let _turn = self.turns[job as usize].try_lock().ok()?;
        let lock = self.guarded(async {
            let lock = self.postgres.try_locked(Lock::Job(job as i32)).await?;
            let is_due = self.due_at(job).await?.is_some_and(|due| due <= self.core.clock.seconds());
            Ok(lock.filter(|_| is_due))
        });
        Some(self.run(job, lock.await.transpose()?).await)
    }

    async fn run(&self, job: Job, mut lock: Result<Transaction>) -> Run {
        let started_at = self.core.clock.now();
        let started = Instant::now();
        let mut id = None;
        let outcome = self
            .guarded(async {
                let lock = lock.as_mut().map_err(|error| error.clone())?;
                id = Some(log::begin(&self.postgres, job, started_at).await?);
                renewing(lock, (self.work)(job)).await
            })
            .await;
        let status = if outcome.is_ok() { Outcome::Ok } else { Outcome::Failed };
        let remark = outcome.unwrap_or_else(|error| error.message);
        let run = Run { id, job, started_at, duration_ms: started.elapsed().as_millis() as i64, status, remark };
        match (status, job) {
            (Outcome::Failed, _) => tracing::error!(job = job.name(), run.remark, "a job failed"),
            (Outcome::Ok, Job::Checkpoint) => {
                tracing::debug!(job = job.name(), run.duration_ms, run.remark, "a job ran")
            }
            (Outcome::Ok, _) => tracing::info!(job = job.name(), run.duration_ms, run.remark, "a job ran"),
        }
        self.keep_unrecorded(run.clone());
        self.record().await;
        if let Ok(lock) = lock {
            let _ = timeout(Duration::from_secs(1), lock.rollback()).await;
        }
        run
    }

    /// Writes down the runs that are not in the log yet, if Postgres is there.
    pub(super) async fn record(&self) {
        let postgres = &self.postgres;
        while postgres.check().is_ok() {
            let Some(run) = self.unrecorded.lock().pop_front() else { return };
            if postgres.while_up(log::record(postgres, &run)).await.is_err() {
                return self.unrecorded.lock().push_front(run);
            }
        }
    }

    fn keep_unrecorded(&self, run: Run) {
        let mut runs = self.unrecorded.lock();
        if runs.len() >= MOST_UNRECORDED {
            runs.pop_front();
        }
        runs.push_back(run);
    }

    /// Ends `work` early if Postgres goes away, the server stops, or it takes absurdly long.
    async fn guarded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.abandon.run_until_cancelled(timeout(RUN_DEADLINE, self.postgres.while_up(work))).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => Err(Code::Overloaded.because(format!("no end within {RUN_DEADLINE:?}"))),
            None => Err(Code::Overloaded.because("interrupted by a shutdown")),
        }
    }
}
