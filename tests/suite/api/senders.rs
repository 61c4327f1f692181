//! Hits and views that are screened by who sends them, and from where.

use serde_json::json;

use super::answers::{top, totals, views};
use crate::harness::{Call, TestApp};

async fn pixel_status(call: Call) -> String {
    call.await.assert_status(200).header("Hitmeter-Status").to_owned()
}

#[tokio::test]
async fn without_a_referer_an_absolute_url_names_the_host() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["example.com"], "busuanzi": true})).await;
    let (own, other) = ("https://example.com/a", "https://other.example/a");
    let cases: [(&[_], _, _); 10] = [
        (&[], own, "counted"),
        (&[("Origin", "null")], own, "counted"),
        (&[("Referer", "")], own, "counted"),
        (&[], other, "foreign_host"),
        (&[], "/a", "foreign_host"),
        (&[("Origin", "null")], "file:///home/ann/a.html", "foreign_host"),
        (&[("Origin", "null"), ("Referer", other)], own, "foreign_host"),
        (&[("Origin", "https://other.example")], own, "foreign_host"),
        (&[("Origin", "file://")], own, "foreign_host"),
        (&[("Referer", other)], own, "foreign_host"),
    ];
    for (headers, url, status) in cases {
        let with_headers = |call: Call| headers.iter().fold(call, |call, (name, value)| call.header(name, value));
        let pixel = with_headers(app.get(&format!("/hit?url={url}")));
        assert_eq!(pixel_status(pixel).await, status, "{headers:?} {url}");
        with_headers(app.get(&format!("/busuanzi?jsonpCallback=f&url={url}"))).await.assert_status(200);
    }
    assert_eq!(top(&app, "page").await, json!({"/a": 6}));
    assert_eq!(views(&app, "a").await, json!([1, 3]));
}

#[tokio::test]
async fn what_a_browser_fetches_ahead_of_time_is_not_counted() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"busuanzi": true})).await;
    for (name, value) in [
        ("Sec-Purpose", "prefetch"),
        ("Sec-Purpose", "prefetch;prerender"),
        ("Sec-Purpose", "prefetch; anonymous-client-ip"),
        ("Purpose", "Prefetch"),
        ("X-Purpose", "preview"),
        ("X-Moz", "prefetch"),
    ] {
        assert_eq!(pixel_status(app.get("/hit?url=/a").header(name, value)).await, "prefetch", "{name}: {value}");
        app.post("/hit?id=one").header(name, value).await.outcome("prefetch");
        app.post("/view/a").header(name, value).await.outcome("prefetch");
        let script = app.get("/busuanzi?jsonpCallback=f&url=/a").header(name, value).await;
        assert!(script.text().contains(r#""page_pv":0"#), "{script}");
    }
    assert_eq!(totals(&app, "").await, json!([0, 0, 0]));
    assert_eq!(views(&app, "a").await, json!([0, 0]));
    let intake = app.read("/stats/intake").await;
    assert_eq!([&intake["hits"]["prefetch"], &intake["views"]["prefetch"]], [18, 12]);

    // The prefetch did not use up the id. A header with any other purpose has no effect.
    app.post("/hit?id=one").header("Purpose", "billing").await.outcome("counted");
}

#[tokio::test]
async fn a_sites_own_app_is_no_bot_there() {
    let app = TestApp::start().await;
    app.put_site("shop", json!({"app_agents": ["okhttp/", " dart/", "PriceScanner/"]})).await;
    for (agent, status) in [
        ("okhttp/4.12.0", "counted"),
        ("Dart/3.5 (dart:io)", "counted"),
        ("PriceScanner/2.0", "counted"),
        ("Heronbot/1.0 okhttp/4.12.0", "bot"),
        ("curl/8.5.0", "bot"),
        ("好好好", "bot"),
    ] {
        for path in ["/hit", "/view/a"] {
            let report = |site| app.post(path).admin().json(json!({"site": site, "user_agent": agent}));
            report("shop").await.outcome(status);
            report("default").await.outcome("bot");
        }
    }
    app.post("/hit?site=shop").agent("PriceScanner/2.0").await.outcome("counted");
    assert_eq!(totals(&app, "site=shop").await[0], 4);

    app.put_site("shop", json!({"hosts": ["shop.example"]})).await;
    app.post("/hit?site=shop").agent("PriceScanner/2.0").await.outcome("foreign_host");
}
