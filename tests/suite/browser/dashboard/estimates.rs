//! Pages on which the server offers only estimates.

use serde_json::json;

use super::{PAGE_VIEWS, TILES, dashboard, dashboard_at, hit};
use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::browser::launch::Engine;
use crate::faults::rig::sql;
use crate::harness::TestApp;

const VISITOR_LABELS: &str = "[data-metric=uv] .name, #pages thead th:last-child";

/// Detail is kept for 10 days, so 2 June has none. Cat sends only an event, so only detail counts her as a visitor.
async fn site_with_a_gap() -> TestApp {
    let app = TestApp::start().await;
    app.put_site("default", json!({"detail_days": 10})).await;
    let hits = [
        hit("2025-06-02T10:00", "bob", "/old"),
        hit("2025-06-17T10:00", "ann", "/a"),
        hit("2025-06-18T10:00", "ann", "/a"),
    ];
    app.send("/hits", hits).await;
    app.send("/events", [json!({"at": "2025-06-17T11:00", "visitor": "cat", "name": "Signup"})]).await;
    app
}

#[tokio::test]
async fn estimates_are_labelled_in_both_languages_and_exact_figures_are_not() {
    let app = site_with_a_gap().await;
    let browser = dashboard(&app, "?period=30d").await;
    browser.sees(TILES, &["2", "3", "1", "1.5"]).await;
    browser
        .sees(".tile .name", &["Visitors (est.)", "Page views", "IP addresses (est.)", "Views per visitor (est.)"])
        .await;
    browser.sees("#events tr", &["Event Times Visitors (est.)", "Signup 1 1"]).await;
    browser.sees("#sources header [aria-pressed]", &["Referrers", "Campaigns"]).await;
    browser.sees("#realtime .aside", &["The number of visitors is an estimate."]).await;
    browser.click("#pages header .icon").await;
    let csv = browser.downloaded("default-page-2025-05-20-2025-06-18.csv").await;
    assert_eq!(csv, "\u{feff}page,pv,uv\n/a,2,1\n/old,1,1\n");

    browser.click("#language").await;
    browser.sees(VISITOR_LABELS, &["访客数（估算）"; 2]).await;
    browser.sees("#realtime .aside", &["访客数为估算值。"]).await;
    browser.click("#estimates button").await;
    browser.sees(VISITOR_LABELS, &["访客数"; 2]).await;
    browser.sees("#estimates", &[]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn an_estimate_is_compared_with_an_estimate_though_the_earlier_day_has_detail() {
    let app = site_with_a_gap().await;
    let change = "[data-metric=uv] .change";
    let browser = dashboard(&app, "?period=today").await;
    browser.sees(change, &["↓ 50% from 2"]).await;

    app.run_job("persist").await;
    sql(app.database_url(), "DELETE FROM detail WHERE date = '2025-06-18'").await;
    browser.reload().await;
    browser.sees(change, &["0% from 1"]).await;
    browser.sees(".legend .before", &["Compared with Jun 17, 2025, up to 12:59"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_panels_ask_at_once_for_a_new_range_and_show_nothing_until_the_server_has_chosen() {
    let app = site_with_a_gap().await;
    let proxy = Blog::start(&app, &[]).await;
    let browser = dashboard_at(Engine::Chromium, &proxy.url("/analytics/?period=today")).await;
    browser.sees(PAGE_VIEWS, &["1"]).await;

    proxy.line.delay("capabilities");
    browser.click("#period [value='30d']").await;
    proxy.line.has_seen("from=2025-05-20&to=2025-06-18&precision=exact&by=page").await;
    // This panel needs no capabilities, so it shows that the page has drawn answers for the new range.
    browser.sees("#intake .loading", &[]).await;
    browser.sees("#pages .loading, .failed", &["Loading…"]).await;
    proxy.line.mend();
    browser.sees("#pages tbody tr", &["/a 2 1", "/old 1 1"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_reader_without_a_key_gets_estimates_for_days_whose_rows_need_one() {
    let app = site_with_a_gap().await;
    app.put_site("default", json!({"public": true})).await;
    app.run_job("persist").await;
    sql(app.database_url(), "UPDATE detail SET has_unknown_senders = true WHERE date = '2025-06-17'").await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/?period=7d", app.url())).await;
    browser.sees(TILES, &["1", "2", "1", "2"]).await;
    browser.until("document.querySelector('#estimates').innerText.includes('only with a key')", json!(true)).await;
    browser.sees(".failed", &[]).await;
    browser.assert_no_errors().await;
}
