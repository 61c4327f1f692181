//! Days that came from Plausible.

use serde_json::json;

use super::{TILES, dashboard};
use crate::cli::plausible;
use crate::harness::TestApp;

#[tokio::test]
async fn an_imported_day_is_marked_and_shown_without_hours() {
    let app = TestApp::start().await;
    plausible::import(&app, &plausible::EXPORT).await.succeeds();
    let browser = dashboard(&app, "?from=2025-05-31&to=2025-05-31").await;
    browser.sees(TILES, &["1,200", "3,000", "–", "2.5"]).await;
    browser
        .until("document.querySelector('#estimates').innerText.includes('imported as daily totals')", json!(true))
        .await;
    browser.until("document.querySelector('#traffic').innerText.includes('Hourly')", json!(false)).await;
    browser.until("document.querySelector('#pages').innerText.includes('/about')", json!(true)).await;
}
