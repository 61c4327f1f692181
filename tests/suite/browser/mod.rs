//! The tracker, the busuanzi script and the dashboard, in headless Chromium.

mod assets;
mod blog;
mod busuanzi;
mod dashboard;
mod driver;
mod tracker;

use std::fmt::Debug;

use serde_json::Value;

use crate::harness::{TestApp, retrying};

/// Polls until `read` gives `expected`, and fails with the last value if it never does.
async fn becomes<T: PartialEq + Debug>(what: &str, expected: T, mut read: impl AsyncFnMut() -> T) {
    retrying(async || match read().await {
        found if found == expected => Ok(()),
        found => Err(format!("{what} is {found:?}, not {expected:?}")),
    })
    .await;
}

/// Waits until a top list holds exactly `expected`, as an object from value to `pv`.
async fn top_becomes(app: &TestApp, list: &str, expected: Value) {
    becomes(list, expected, async || {
        let answer = app.read(&format!("/stats/top/{list}")).await;
        let rows = answer["rows"].as_array().expect("rows").iter();
        rows.map(|row| (row["value"].as_str().expect("a value"), row["pv"].clone())).collect()
    })
    .await;
}
