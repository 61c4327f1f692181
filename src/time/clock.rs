use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use parking_lot::RwLock;

/// Where a server gets the time. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<RwLock<Option<Setting>>>);

#[derive(Clone, Copy, Debug)]
struct Setting {
    time: DateTime<Utc>,
    /// All the seconds by which it has been set forward.
    advanced: i64,
}

/// Elapsed time, which no step of the machine's clock disturbs. Setting a [`Clock`] forward counts
/// as time that has passed.
#[derive(Clone, Debug)]
pub struct Stopwatch {
    clock: Clock,
    started: Instant,
    advanced_at_start: i64,
    head_start: i64,
}

impl Clock {
    /// The machine's clock.
    pub fn system() -> Self {
        Self(Arc::default())
    }

    /// A clock that stands at `time` until it is [set](Self::set).
    pub fn fixed(time: DateTime<Utc>) -> Self {
        Self(Arc::new(RwLock::new(Some(Setting { time, advanced: 0 }))))
    }

    /// Stops the clock at `time`.
    pub fn set(&self, time: DateTime<Utc>) {
        let mut setting = self.0.write();
        let before = setting.unwrap_or_else(|| Setting { time: Utc::now(), advanced: 0 });
        let step = time.timestamp() - before.time.timestamp();
        *setting = Some(Setting { time, advanced: before.advanced + step.max(0) });
    }

    /// The time that the clock shows.
    pub fn now(&self) -> DateTime<Utc> {
        self.0.read().map_or_else(Utc::now, |setting| setting.time)
    }

    pub(crate) fn seconds(&self) -> i64 {
        self.now().timestamp()
    }

    /// A clock that was set is believed. The machine's can be wrong.
    pub(crate) fn is_set(&self) -> bool {
        self.0.read().is_some()
    }

    pub(crate) fn stopwatch(&self) -> Stopwatch {
        Stopwatch { clock: self.clone(), started: Instant::now(), advanced_at_start: self.advanced(), head_start: 0 }
    }

    /// A stopwatch that began at `time`, as far as the clock can tell at this moment.
    pub(crate) fn stopwatch_since(&self, time: i64) -> Stopwatch {
        Stopwatch { head_start: (self.seconds() - time).max(0), ..self.stopwatch() }
    }

    fn advanced(&self) -> i64 {
        self.0.read().map_or(0, |setting| setting.advanced)
    }
}

impl Stopwatch {
    pub fn seconds(&self) -> i64 {
        let passed = self.started.elapsed().as_secs() as i64;
        self.head_start + passed.max(self.clock.advanced() - self.advanced_at_start)
    }
}
