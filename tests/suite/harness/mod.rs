//! Real stores and a real server for each test.

mod app;
mod call;
pub mod stores;

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

pub use app::{ADMIN_KEY, Builder, NOW, TestApp};
pub use call::{BROWSER, Call, Reply};

/// Generous, because tests share a busy machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn time(rfc3339: &str) -> DateTime<Utc> {
    rfc3339.parse().expect("an RFC 3339 time")
}

/// Polls until `condition` holds, and fails with `what` if it never does.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
