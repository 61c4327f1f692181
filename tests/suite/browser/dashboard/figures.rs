//! The numbers that the dashboard shows.

use fantoccini::key::Key;
use serde_json::{Value, json};

use super::sign_in::sign_in;
use crate::api::countries::{await_country, country_database};
use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::harness::{ADMIN_KEY, TestApp};

const TILES: &str = ".tile .value";
const TIP: &str = "#traffic .tip p";

fn hit(at: &str, visitor: &str, url: &str) -> Value {
    json!({"at": at, "visitor": visitor, "url": url, "ip": "203.0.113.7"})
}

/// It is 17:30 on 18 June there.
async fn site_in_kolkata() -> TestApp {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Asia/Kolkata"})).await;
    let hits = [
        hit("2025-06-10T10:00:00", "ann", "/"),
        hit("2025-06-17T09:10:00", "ann", "/"),
        hit("2025-06-17T09:20:00", "ann", "/old"),
        hit("2025-06-17T23:00:00", "bob", "/old"),
        hit("2025-06-18T00:05:00", "ann", "/?utm_campaign=spring"),
        hit("2025-06-18T00:05:30", "ann", "/"),
        hit("2025-06-18T17:29:00", "cat", "/new"),
    ];
    app.send("/hits", hits).await;
    app
}

async fn dashboard(app: &TestApp, query: &str) -> Browser {
    let browser = Browser::start().await;
    browser.open(&format!("{}/{query}", app.url())).await;
    sign_in(&browser, ADMIN_KEY).await;
    browser
}

#[tokio::test]
async fn today_is_compared_with_yesterday_up_to_the_same_hour() {
    let app = site_in_kolkata().await;
    let browser = dashboard(&app, "?period=today").await;
    browser.sees(TILES, &["3", "2", "1", "1.5"]).await;
    let changes = ["↑ 50% from 2", "↑ 100% from 1", "0% from 1", "↓ 25% from 2"];
    browser.sees(".tile .change", &changes).await;
    browser.sees(".toolbar .live", &["1 visitor now"]).await;
    browser.sees("#pages tbody tr", &["/ 2 1", "/new 1 1"]).await;
    browser.click("[data-focus='Sources:utm_campaign']").await;
    browser.sees("#sources tbody tr", &["spring 1 1"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_range_lives_in_the_url() {
    let app = site_in_kolkata().await;
    let browser = dashboard(&app, "?from=2025-02-31&period=nonsense").await;
    browser.sees(TILES, &["7", "3", "1", "2.33"]).await;
    browser.click("#period [value='7d']").await;
    browser.sees(TILES, &["6", "3", "1", "2"]).await;
    browser.click("[aria-label='Earlier period']").await;
    browser.sees(TILES, &["1", "1", "1", "1"]).await;
    let query = browser.run("return location.search").await;
    assert_eq!(query, "?from=2025-06-05&to=2025-06-11");
    browser.reload().await;
    browser.sees(TILES, &["1", "1", "1", "1"]).await;
    browser.back().await;
    browser.sees(TILES, &["6", "3", "1", "2"]).await;

    browser.click("#period [value=custom]").await;
    browser.run("document.forms[0].from.value = '2025-06-17'; document.forms[0].to.value = '2025-06-10'").await;
    browser.click(".dates button").await;
    browser.sees(TILES, &["4", "2", "1", "2"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_keyboard_reads_daily_hourly_and_minute_values() {
    let app = site_in_kolkata().await;
    let browser = dashboard(&app, "?period=7d").await;
    let chart = "#traffic .chart";
    browser.press(chart, &format!("{}{}", Key::End, Key::Left)).await;
    browser.sees(TIP, &["Tue, Jun 17, 2025 3", "Tue, Jun 10, 2025 1"]).await;

    browser.press(chart, &format!("{}{}", Key::Right, Key::Enter)).await;
    browser.sees(TILES, &["3", "2", "1", "1.5"]).await;
    browser.press(chart, &Key::Home).await;
    browser.sees(TIP, &["Jun 18, 00:00 2", "Jun 17, 00:00 0"]).await;

    browser.press("[data-metric=uv]", &Key::Enter).await;
    browser.sees(".tile[aria-pressed=true]:focus .name", &["Visitors"]).await;
    browser.press(chart, &Key::End).await;
    browser.sees(TIP, &["Jun 18, 17:00 (so far) 1", "Jun 17, 17:00 0"]).await;

    browser.press("[data-focus='Step:minute']", &Key::Enter).await;
    browser.sees(".tile[aria-pressed=true] .name", &["Page views"]).await;
    browser.press(chart, &format!("{}{}", Key::Home, Key::Right.repeat(5))).await;
    browser.sees(TIP, &["Jun 18, 00:05 2", "Jun 17, 00:05 0"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_download_is_the_csv_of_what_is_shown() {
    let app = site_in_kolkata().await;
    let browser = dashboard(&app, "?period=yesterday").await;
    browser.sees("#pages tbody tr", &["/old 2 2", "/ 1 1"]).await;
    browser.click("[aria-label='Download pages as CSV']").await;
    let saved = browser.downloaded("default-page-2025-06-17-2025-06-17.csv").await;
    let expected = app.get("/stats/top/page?date=2025-06-17&format=csv").admin().await;
    assert_eq!(saved, expected.assert_status(200).text());
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_counter_is_widened_to_what_is_kept_and_says_so() {
    let app = site_in_kolkata().await;
    let count = |at, user, action, n| json!({"at": at, "labels": {"user": user, "action": action}, "n": n});
    let counts = [
        count("2025-05-02T10:00:00", "ann", "export", 100),
        count("2025-06-17T10:00:00", "ann", "search", 5),
        count("2025-06-18T10:00:00", "bob", "search", 7),
    ];
    app.send("/count/usage", counts).await;
    let browser = dashboard(&app, "?period=30d").await;
    let widened = "112 in May 1 – Jun 30, 2025, shown in whole months";
    browser.sees("#counters .now", &[widened]).await;
    browser.sees("#counters tbody tr", &["ann 105", "bob 7"]).await;

    browser.click("#period [value='7d']").await;
    browser.sees("#counters .now", &["12 in Jun 12 – 18, 2025"]).await;
    browser.click("[data-focus='Label:action']").await;
    browser.sees("#counters tbody tr", &["search 12"]).await;
    browser.assert_no_errors().await;

    let keep = json!([{"step": "day", "days": 62}, {"step": "month", "days": 730}, {"step": "year", "days": null}]);
    app.put("/admin/counters/usage").admin().json(json!({"keep": keep})).await.ok();
    browser.click("#period [value='30d']").await;
    browser.reload().await;
    browser.sees("#counters .now", &[widened]).await;
}

#[tokio::test]
async fn hostile_text_stays_text_and_fits_a_phone() {
    let app = TestApp::start().await;
    let markup = "<img src=x onerror=alert(1)><b>x</b>";
    let long = format!("/{}", "w".repeat(400));
    let page = json!({"url": format!("/{markup}?utm_source={markup}")});
    app.send("/hits", [page.clone(), page, json!({"url": long})]).await;
    app.send("/count/usage", [json!({"labels": {"user": markup, "action": "=1+1"}})]).await;
    app.post(&format!("/view/{markup}")).await.outcome("counted");

    let browser = dashboard(&app, "?sources=utm_source").await;
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;
    browser.sees("#pages tbody th", &[&format!("/{markup}"), &long]).await;
    browser.sees(":is(#sources, #articles, #counters) tbody th", &[markup; 3]).await;
    browser.sees("main img, main th b", &[]).await;
    let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
    browser.until(overflow, json!(0)).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn an_empty_site_gives_a_snippet_that_works_and_waits_for_it() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    let browser = dashboard(&app, "?site=blog").await;
    let snippet = format!(r#"<script defer src="{}/script.js" data-site="blog"></script>"#, app.url());
    browser.sees("#snippet", &[&snippet]).await;

    app.post("/hit?site=blog").agent("Googlebot/2.1").await.outcome("bot");
    browser.sees("#intake li", &["Bots 1"]).await;
    browser.sees("#snippet", &[&snippet]).await;

    let blog = Blog::start(&app, &[("/", &snippet)]).await;
    let visitor = Browser::start().await;
    visitor.open(&blog.url("/")).await;
    browser.sees(TILES, &["1", "1", "1", "1"]).await;
    browser.sees("#intake li", &["Counted 1", "Bots 1"]).await;
    browser.sees("#snippet", &[]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_theme_follows_the_system_until_it_is_switched() {
    let app = TestApp::start().await;
    let browser = Browser::start().await;
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.devtools("Emulation.setEmulatedMedia", dark).await;
    browser.open(&app.url()).await;
    let is_dark = r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128";
    browser.until(is_dark, json!(true)).await;
    browser.click("[aria-label='Switch between light and dark']").await;
    browser.reload().await;
    browser.until(is_dark, json!(false)).await;
}

#[tokio::test]
async fn an_outage_shows_a_message_in_place_of_figures_and_passes() {
    let app = TestApp::builder().proxied().start().await;
    app.send("/hits", [json!({"url": "/"})]).await;
    let browser = dashboard(&app, "").await;
    browser.sees(TILES, &["1", "1", "1", "1"]).await;

    app.redis_proxy().cut();
    browser.click("#period [value='7d']").await;
    let notice = "document.querySelector('.notice').innerText.endsWith('Trying again shortly.')";
    browser.until(notice, json!(true)).await;
    browser.sees(TILES, &[]).await;

    app.redis_proxy().restore();
    browser.sees(TILES, &["1", "1", "1", "1"]).await;
    browser.sees(".notice", &[]).await;
}

#[tokio::test]
async fn the_countries_carry_the_credit_that_the_site_names() {
    let app = site_in_kolkata().await;
    let browser = Browser::start().await;
    browser.open(&app.url()).await;
    sign_in(&browser, ADMIN_KEY).await;
    browser.sees(TILES, &["7", "3", "1", "2.33"]).await;
    browser.sees("#countries a", &[]).await;

    std::fs::write(app.data_dir().join("countries.mmdb"), country_database("DBIP-Country-Lite", "JP")).unwrap();
    await_country(&app, "JP").await;
    browser.reload().await;
    browser.sees("#countries a[href='https://db-ip.com']", &["IP Geolocation by DB-IP"]).await;
}
