//! Jobs move data and never decide a number, so each is safe to repeat, overlap, kill or miss.

mod cron;
pub mod log;
mod runner;
mod scheduler;

use std::time::Duration;

use chrono::NaiveTime;
use serde::Serialize;
use utoipa::ToSchema;

pub use self::log::last_successes;
pub use self::runner::Runner;
pub use self::scheduler::Scheduler;
use crate::error::{Code, Result};
use crate::time::{Zone, date_of, first_instant};

/// How often the scheduler looks at the clock.
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Job {
    Checkpoint = 0,
    Persist = 1,
    Reconcile = 2,
    Archive = 3,
}

/// Each job's name, and for the nightly ones their local time.
const JOBS: [(Job, &str, Option<NaiveTime>); 4] = [
    (Job::Checkpoint, "checkpoint", None),
    (Job::Persist, "persist", NaiveTime::from_hms_opt(23, 59, 0)),
    (Job::Reconcile, "reconcile", NaiveTime::from_hms_opt(2, 0, 0)),
    (Job::Archive, "archive", NaiveTime::from_hms_opt(3, 0, 0)),
];

impl Job {
    pub fn all() -> [Self; 4] {
        JOBS.map(|(job, ..)| job)
    }

    pub fn name(self) -> &'static str {
        JOBS[self as usize].1
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().into_iter().find(|job| job.name() == name).ok_or_else(|| {
            let known = Self::all().map(Self::name).join(", ");
            Code::UnknownJob.because(format!("there is no job {:?}, only {known}", crate::text::cut(name, 80)))
        })
    }

    pub fn time_of_day(self) -> Option<NaiveTime> {
        JOBS[self as usize].2
    }

    /// A nightly job's last time up to `now`, and its first after. A time that the clocks skip
    /// comes as they jump, and one that they repeat comes once.
    fn slots_around(self, now: i64, zone: Zone) -> Option<(i64, i64)> {
        let (time, today) = (self.time_of_day()?, date_of(now, zone));
        let slots = (-2..=2).map(|days| first_instant((today + chrono::TimeDelta::days(days)).and_time(time), zone));
        Some((slots.clone().rfind(|slot| *slot <= now)?, slots.clone().find(|slot| *slot > now)?))
    }
}
