//! The clock, which tests can set, and timers that follow it.

use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::RwLock;

/// NTP steps a clock only by 128 ms or more. It corrects smaller errors gradually.
const SMALLEST_STEP: TimeDelta = TimeDelta::milliseconds(100);

/// Where a server gets the time: the system clock, or a fixed time that a test sets. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<RwLock<Option<FixedTime>>>);

#[derive(Clone, Copy, Debug)]
struct FixedTime {
    time: DateTime<Utc>,
    /// The sum of all forward steps, in seconds.
    advanced: i64,
}

/// Measures elapsed time, unaffected by steps of the system clock. Setting a [`Clock`] forward counts as
/// elapsed time, so that tests need not wait.
#[derive(Clone, Debug)]
pub struct Stopwatch {
    clock: Clock,
    started: Instant,
    advanced_at_start: i64,
    initial_seconds: i64,
}

/// Notices when a clock jumps, by comparing it with elapsed time.
pub struct StepDetector {
    clock: Clock,
    last_shown: DateTime<Utc>,
    last_checked: Instant,
}

impl Clock {
    /// The system clock.
    pub fn system() -> Self {
        Self(Arc::default())
    }

    /// A clock that stands at `time` until it is [set](Self::set).
    pub fn fixed(time: DateTime<Utc>) -> Self {
        Self(Arc::new(RwLock::new(Some(FixedTime { time, advanced: 0 }))))
    }

    /// Stops the clock at `time`.
    pub fn set(&self, time: DateTime<Utc>) {
        let mut fixed = self.0.write();
        let before = fixed.unwrap_or_else(|| FixedTime { time: Utc::now(), advanced: 0 });
        let step = time.timestamp() - before.time.timestamp();
        *fixed = Some(FixedTime { time, advanced: before.advanced + step.max(0) });
    }

    /// The time that the clock shows.
    pub fn now(&self) -> DateTime<Utc> {
        self.0.read().map_or_else(Utc::now, |fixed| fixed.time)
    }

    pub(crate) fn seconds(&self) -> i64 {
        self.now().timestamp()
    }

    /// Whether this is a fixed clock and not the system clock.
    pub(crate) fn is_fixed(&self) -> bool {
        self.0.read().is_some()
    }

    pub(crate) fn stopwatch(&self) -> Stopwatch {
        Stopwatch {
            clock: self.clone(),
            started: Instant::now(),
            advanced_at_start: self.advanced(),
            initial_seconds: 0,
        }
    }

    /// A stopwatch that already shows the seconds since `time`, according to the clock.
    pub(crate) fn stopwatch_since(&self, time: i64) -> Stopwatch {
        Stopwatch { initial_seconds: (self.seconds() - time).max(0), ..self.stopwatch() }
    }

    pub(crate) fn step_detector(&self) -> StepDetector {
        StepDetector { clock: self.clone(), last_shown: self.now(), last_checked: Instant::now() }
    }

    fn advanced(&self) -> i64 {
        self.0.read().map_or(0, |fixed| fixed.advanced)
    }
}

impl Stopwatch {
    pub fn seconds(&self) -> i64 {
        let passed = self.started.elapsed().as_secs() as i64;
        self.initial_seconds + passed.max(self.clock.advanced() - self.advanced_at_start)
    }
}

impl StepDetector {
    /// Whether the clock has jumped since the last call. A fixed clock moves only by jumps.
    pub fn has_stepped(&mut self) -> bool {
        let before = std::mem::replace(self, self.clock.step_detector());
        if self.clock.is_fixed() {
            return self.last_shown != before.last_shown;
        }
        let expected = before.last_shown + (self.last_checked - before.last_checked);
        (self.last_shown - expected).abs() >= SMALLEST_STEP
    }
}
