//! Looks once a second for jobs that are due, which follows from the clock and the log of runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::log::Outcome;
use super::{Job, Runner};

const TICK: Duration = Duration::from_secs(1);
const RETRY_SECONDS: i64 = 60;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Scheduler {
    runner: Arc<Runner>,
    tickers: JoinSet<()>,
}

impl Scheduler {
    pub fn start(runner: &Arc<Runner>) -> Self {
        let mut tickers: JoinSet<()> = Job::all().into_iter().map(|job| tick(runner.clone(), job)).collect();
        tickers.spawn(runner.postgres.clone().keep_time(runner.core.clock.clone()));
        Self { runner: runner.clone(), tickers }
    }

    /// Gives running jobs a moment to end, then interrupts them.
    pub async fn stop(&mut self) {
        let runner = &self.runner;
        self.tickers.shutdown().await;
        runner.tasks.close();
        if tokio::time::timeout(SHUTDOWN_GRACE, runner.tasks.wait()).await.is_err() {
            runner.abandon.cancel();
            runner.tasks.wait().await;
        }
    }
}

/// Sleeps by elapsed time, so that it goes on when the clock is set back.
async fn tick(runner: Arc<Runner>, job: Job) {
    // Between these times there is no need to ask the log again.
    let mut quiet = 0..0;
    let started = runner.core.clock.seconds();
    let mut since_asked = runner.core.clock.stopwatch();
    loop {
        tokio::time::sleep(TICK).await;
        runner.record().await;
        let now = runner.core.clock.seconds();
        if !quiet.contains(&now) || !quiet.contains(&(quiet.start + since_asked.seconds())) {
            since_asked = runner.core.clock.stopwatch();
            // In a task of its own, a run can outlast this loop, and its panic does not end it.
            let own_runner = runner.clone();
            let considered = runner.tasks.spawn(async move { consider(&own_runner, job, started, now).await });
            quiet = now..considered.await.unwrap_or(now + RETRY_SECONDS);
        }
    }
}

/// Runs the job if it is due, and says when to think about it next.
async fn consider(runner: &Runner, job: Job, started: i64, now: i64) -> i64 {
    let retry_seconds = match (job, runner.checkpoint_seconds) {
        (Job::Checkpoint, 0) => return i64::MAX,
        (Job::Checkpoint, seconds) => seconds.min(RETRY_SECONDS),
        _ => RETRY_SECONDS,
    };
    match runner.postgres.while_up(runner.due_at(job)).await {
        Ok(Some(due)) if due > now => due,
        // Only the log knows whether a night before this start was missed, so no failure is recorded for it.
        Err(_) if job.slots_around(now, runner.core.zone).is_some_and(|(previous, _)| previous < started) => {
            now + retry_seconds
        }
        _ => match runner.run_if_due(job).await {
            Some(run) if run.status == Outcome::Failed => now + retry_seconds,
            _ => now,
        },
    }
}
