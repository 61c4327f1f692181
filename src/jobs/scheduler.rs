//! The cron library only ticks. It would freeze a zone's offset, forget missed runs and let runs
//! overlap, so what is due is decided from the clock and the log.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_cron_scheduler::JobScheduler;

use super::Job;
use super::log::Outcome;
use crate::app::App;

const RETRY_SECONDS: i64 = 60;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub struct Scheduler {
    app: Arc<App>,
    cron: JobScheduler,
}

impl Scheduler {
    pub async fn start(app: &Arc<App>) -> anyhow::Result<Self> {
        // For each job, the times between which there is no need to ask the log again.
        let quiet = Job::all().map(|_| Arc::new(Mutex::new(0..0)));
        let weak = Arc::downgrade(app);
        let tick = tokio_cron_scheduler::Job::new("* * * * * *", move |_, _| {
            let Some(app) = weak.upgrade().filter(|app| !app.jobs.tasks.is_closed()) else { return };
            for (job, quiet) in Job::all().into_iter().zip(&quiet) {
                let Ok(mut quiet) = quiet.clone().try_lock_owned() else { continue };
                let (own_app, now) = (app.clone(), app.clock.seconds());
                app.jobs.tasks.spawn(async move {
                    own_app.jobs.record(&own_app).await;
                    if !quiet.contains(&now) {
                        *quiet = now..consider(&own_app, job, now).await;
                    }
                });
            }
        })?;
        let cron = JobScheduler::new().await?;
        cron.add(tick).await?;
        cron.start().await?;
        Ok(Self { app: app.clone(), cron })
    }

    /// Gives running jobs a moment to end, then interrupts them.
    pub async fn stop(&mut self) {
        let runner = &self.app.jobs;
        runner.tasks.close();
        let _ = self.cron.shutdown().await;
        if tokio::time::timeout(SHUTDOWN_GRACE, runner.tasks.wait()).await.is_err() {
            runner.abandon.cancel();
            runner.tasks.wait().await;
        }
    }
}

/// Runs the job if it is due, and says when to think about it next.
async fn consider(app: &App, job: Job, now: i64) -> i64 {
    let runner = &app.jobs;
    let retry_seconds = match (job, runner.checkpoint_seconds) {
        (Job::Checkpoint, 0) => return i64::MAX,
        (Job::Checkpoint, seconds) => seconds.min(RETRY_SECONDS),
        _ => RETRY_SECONDS,
    };
    match app.engine.postgres.while_up(runner.due_at(app, job)).await {
        Ok(Some(due)) if due > now => due,
        _ => match runner.run_if_due(app, job).await {
            Some(run) if run.status == Outcome::Failed => now + retry_seconds,
            _ => now,
        },
    }
}
