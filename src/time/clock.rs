use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::RwLock;

/// Where a server gets the time. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<RwLock<Option<DateTime<Utc>>>>);

impl Clock {
    /// The machine's clock.
    pub fn system() -> Self {
        Self(Arc::default())
    }

    /// A clock that stands at `time` until it is [set](Self::set).
    pub fn fixed(time: DateTime<Utc>) -> Self {
        Self(Arc::new(RwLock::new(Some(time))))
    }

    /// Stops the clock at `time`.
    pub fn set(&self, time: DateTime<Utc>) {
        *self.0.write() = Some(time);
    }

    /// The time that the clock shows.
    pub fn now(&self) -> DateTime<Utc> {
        self.0.read().unwrap_or_else(Utc::now)
    }

    pub(crate) fn seconds(&self) -> i64 {
        self.now().timestamp()
    }
}
