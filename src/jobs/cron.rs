//! Fires the nightly jobs through `tokio-cron-scheduler`.
//!
//! The library works out a job's next time when the job is added or fires, from the system clock and a fixed
//! UTC offset. It would be late after the clock is set back, and an hour off after a change to or from summer
//! time. So the jobs are added again whenever the clock steps or the zone's offset changes.

use std::sync::Arc;

use chrono::{FixedOffset, NaiveTime};
use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio_cron_scheduler::{Job as CronJob, JobScheduler, JobSchedulerError};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::TICK;
use crate::time::{Clock, Zone, utc_offset};

/// Wakes the task of one nightly job at a local time.
///
/// The library gets only this signal, and not the job's code. The library's tasks last as long as the runtime, so
/// that code would keep a stopped server's connections open.
pub struct Trigger {
    pub time_of_day: NaiveTime,
    pub wake: Arc<Notify>,
}

struct Cron {
    scheduler: JobScheduler,
    triggers: Vec<Trigger>,
    job_ids: Vec<Uuid>,
}

/// Fires each trigger daily until `stop` is cancelled.
pub async fn run(triggers: Vec<Trigger>, clock: Clock, zone: Zone, stop: CancellationToken) {
    let scheduler = JobScheduler::new().await.expect("a scheduler in memory has nothing to open");
    scheduler.start().await.expect("a new scheduler is not running yet");
    let mut cron = Cron { scheduler, triggers, job_ids: Vec::new() };
    stop.run_until_cancelled(cron.follow_clock(&clock, zone)).await;
    let _ = cron.scheduler.shutdown().await;
}

impl Cron {
    async fn follow_clock(&mut self, clock: &Clock, zone: Zone) {
        let mut steps = clock.step_detector();
        let mut scheduled_offset = None;
        loop {
            tokio::time::sleep(TICK).await;
            let has_stepped = steps.has_stepped();
            let offset = utc_offset(clock.seconds(), zone);
            if !has_stepped && scheduled_offset == Some(offset) {
                continue;
            }
            let outcome = self.reschedule(offset).await;
            if let Err(error) = &outcome {
                tracing::error!(%error, "cannot schedule the nightly jobs; trying again");
            }
            scheduled_offset = outcome.is_ok().then_some(offset);
            // A job's time may have passed while no server ran, or the clock may have jumped over it.
            self.triggers.iter().for_each(|trigger| trigger.wake.notify_one());
        }
    }

    async fn reschedule(&mut self, offset: FixedOffset) -> Result<(), JobSchedulerError> {
        while let Some(id) = self.job_ids.pop() {
            self.scheduler.remove(&id).await?;
        }
        for Trigger { time_of_day, wake } in &self.triggers {
            let wake = wake.clone();
            let job = CronJob::new_async_tz(time_of_day.format("%-S %-M %-H * * *"), offset, move |_, _| {
                wake.notify_one();
                std::future::ready(()).boxed()
            })?;
            self.job_ids.push(self.scheduler.add(job).await?);
        }
        Ok(())
    }
}
