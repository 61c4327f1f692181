//! Who gets to see what in the dashboard.

use fantoccini::key::Key;
use serde_json::json;

use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::harness::{ADMIN_KEY, TestApp};

const PAGE_VIEWS: &str = "[data-metric=pv] .value";

pub async fn sign_in(browser: &Browser, key: &str) {
    browser.press("#key", &format!("{key}{}", Key::Enter)).await;
}

async fn two_sites() -> (TestApp, Browser) {
    let app = TestApp::start().await;
    for (site, hits) in [("blog", 2), ("shop", 3)] {
        app.put_site(site, json!({})).await;
        app.send(&format!("/hits?site={site}"), vec![json!({"url": "/"}); hits]).await;
    }
    (app, Browser::start().await)
}

#[tokio::test]
async fn a_read_key_opens_its_own_site_until_it_signs_out() {
    let (app, browser) = two_sites().await;
    let key = app.create_key("shop", "read").await;
    browser.open(&app.url()).await;
    sign_in(&browser, &format!(" {key} ")).await;
    browser.sees("h1", &["shop"]).await;
    browser.reload().await;
    browser.sees(PAGE_VIEWS, &["3"]).await;
    browser.sees("#site, #jobs", &[]).await;
    assert_eq!(browser.run("return [location.search, localStorage.length]").await, json!(["", 0]));

    browser.click("[aria-label='Sign out']").await;
    browser.sees("h1", &["Sign in"]).await;
    assert_eq!(browser.run("return sessionStorage.length").await, 0);
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_key_that_will_not_do_gets_the_reason() {
    let (app, browser) = two_sites().await;
    browser.open(&format!("{}/?site=shop", app.url())).await;
    for key in ["not-a-key".to_owned(), app.create_key("blog", "read").await] {
        let refusal = app.get("/stats/site?site=shop").key(&key).await.json();
        let reason = refusal["error"]["message"].as_str().unwrap();
        sign_in(&browser, &key).await;
        browser.sees("#sign-in .problem", &[reason]).await;
    }
    sign_in(&browser, ADMIN_KEY).await;
    browser.sees(PAGE_VIEWS, &["3"]).await;
}

#[tokio::test]
async fn the_admin_key_picks_among_sites_and_runs_jobs() {
    let (app, browser) = two_sites().await;
    browser.open(&app.url()).await;
    sign_in(&browser, ADMIN_KEY).await;
    browser.sees(PAGE_VIEWS, &["2"]).await;
    browser.click("#site [value=shop]").await;
    browser.sees(PAGE_VIEWS, &["3"]).await;
    assert_eq!(browser.run("return location.search").await, "?site=shop");
    browser.back().await;
    browser.sees(PAGE_VIEWS, &["2"]).await;

    app.set_time("2025-06-18T12:30:00Z");
    browser.click("[aria-label='Run persist now']").await;
    let last_run = "document.querySelector('#jobs tr:has([data-focus=persist]) .ok + small time')";
    let started = format!("new Date({last_run}.dateTime).toISOString()");
    browser.until(&started, json!("2025-06-18T12:30:00.000Z")).await;
    browser.click("[data-focus='Jobs:runs']").await;
    let newest = "document.querySelector('.runs tbody th').firstChild.data";
    browser.until(newest, json!("persist")).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_public_site_needs_no_key_even_under_a_path_prefix() {
    let (app, browser) = two_sites().await;
    app.put_site("shop", json!({"public": true})).await;
    let proxy = Blog::start(&app, &[]).await;
    browser.open(&proxy.url("/analytics/?site=shop")).await;
    browser.sees(PAGE_VIEWS, &["3"]).await;
    browser.sees("#pages tbody tr", &["/ 3 1"]).await;
    browser.sees("#counters, #jobs, .problem", &[]).await;
    let loaded = "performance.getEntriesByType('resource').map((entry) => entry.name)";
    let prefix = json!(proxy.url("/analytics/"));
    let outside = format!("return {loaded}.filter((url) => !url.startsWith({prefix}))");
    assert_eq!(browser.run(&outside).await, json!([]));
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn an_unknown_site_is_named() {
    let (app, browser) = two_sites().await;
    let refusal = app.get("/stats/site?site=shpo").admin().await.json();
    let reason = refusal["error"]["message"].as_str().unwrap();
    browser.open(&app.url()).await;
    sign_in(&browser, ADMIN_KEY).await;
    browser.sees(PAGE_VIEWS, &["2"]).await;
    browser.open(&format!("{}/?site=shpo", app.url())).await;
    browser.sees(".notice", &[&format!("{reason} Back to the start")]).await;
}
