//! One hit at a time: the ways to send it, and what becomes of it.

use futures_util::future::join_all;
use serde_json::json;

use super::answers::{busy, stable_answers, top, totals};
use crate::harness::{NOW, TestApp, time};

const FORM: &str = "application/x-www-form-urlencoded";

#[tokio::test]
async fn a_hit_counts_however_it_is_encoded() {
    let app = TestApp::start().await;
    let bodies = [
        ("application/json", r#"{"url": "/a b"}"#),
        ("text/plain;charset=UTF-8", r#"{"url": "/a b"}"#),
        (FORM, r#"{"url": "/a b"}"#),
        (FORM, "url=%2Fa+b"),
        ("text/plain", " \r\n{\"url\": \"/a b\"}\r\n"),
        ("application/json", "\u{feff}{\"url\": \"/a b\"}"),
        ("application/json", r#"{"url": "/a b", "referrer": null}"#),
    ];
    for (content_type, body) in bodies {
        let reply = app.post("/hit").body(content_type, body).await;
        reply.outcome("counted");
    }
    app.post("/hit?url=/a%20b").await.outcome("counted");
    app.post("/hit").await.outcome("counted");
    assert_eq!(top(&app, "page").await, json!({"/a b": 8, "/": 1}));
}

#[tokio::test]
async fn the_pixel_counts_and_is_never_cached() {
    let app = TestApp::start().await;
    let reply = app.get("/hit?url=/mail").await;
    assert_eq!(reply.assert_status(200).header("Content-Type"), "image/gif");
    assert!(reply.body.starts_with(b"GIF89a\x01\x00\x01\x00"));
    assert!(reply.header("Cache-Control").contains("no-store"));
    assert_eq!(top(&app, "page").await, json!({"/mail": 1}));
}

#[tokio::test]
async fn the_page_is_the_url_and_else_the_referer() {
    let app = TestApp::start().await;
    let from = |page| app.post("/hit").header("Referer", page);
    let named = from("https://example.com/").json(json!({"url": "/posts/a"}));
    named.await.outcome("counted");
    from("https://example.com/posts/b").await.outcome("counted");
    let pages = top(&app, "page").await;
    assert_eq!(pages, json!({"/posts/a": 1, "/posts/b": 1}));
}

#[tokio::test]
async fn one_browser_is_one_visitor_without_a_cookie() {
    let app = TestApp::start().await;
    for _ in 0..5 {
        let reply = app.post("/hit").client("203.0.113.7").await;
        assert_eq!(reply.header("Set-Cookie"), "");
    }
    assert_eq!(totals(&app, "").await, json!([5, 1, 1]));

    let firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0";
    let hit = app.post("/hit").client("203.0.113.7").agent(firefox);
    hit.await.outcome("counted");
    assert_eq!(totals(&app, "").await, json!([6, 2, 1]));
}

#[tokio::test]
async fn a_visitor_id_follows_a_person_across_addresses() {
    let app = TestApp::start().await;
    for address in ["203.0.113.7", "198.51.100.9"] {
        let hit = app.post("/hit?visitor=alice").client(address);
        hit.await.outcome("counted");
    }
    assert_eq!(totals(&app, "").await, json!([2, 1, 2]));
}

#[tokio::test]
async fn concurrent_hits_are_all_counted() {
    let app = TestApp::start().await;
    let hits = (0..200).map(|_| app.post("/hit").into_future());
    for reply in join_all(hits).await {
        reply.outcome("counted");
    }
    assert_eq!(totals(&app, "").await, json!([200, 1, 1]));
}

#[tokio::test]
async fn only_a_keyed_caller_reports_on_a_visitors_behalf() {
    let app = TestApp::start().await;
    let key = app.create_key("default", "write").await;
    let browser = crate::harness::BROWSER;
    for (field, value) in [("ip", "203.0.113.7"), ("user_agent", browser), ("at", NOW)] {
        for path in ["/hit", "/view/a"] {
            let event = || app.post(path).json(json!({field: value}));
            event().await.error(401, field);
            event().key(&key).await.outcome("counted");
        }
    }
    assert_eq!(totals(&app, "").await, json!([3, 2, 2]));
}

#[tokio::test]
async fn a_time_is_read_in_every_spelling() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Asia/Tokyo"})).await;
    let seconds = time("2025-06-10T08:30:00Z").timestamp();
    let spellings = [
        json!("2025-06-10T08:30:00Z"),
        json!("2025-06-10t08:30:00.250z"),
        json!("2025-06-10T10:30:00+02:00"),
        json!("2025-06-10T17:30:00"),
        json!("2025-06-10 17:30:00"),
        json!(seconds),
        json!(seconds as f64 + 0.5),
        json!(seconds * 1000),
        json!(seconds.to_string()),
    ];
    app.send("/hits", spellings.map(|at| json!({"at": at}))).await;
    let [curve] = stable_answers(&app, ["/stats/minutely?date=2025-06-10"]).await;
    let points = busy(&curve, &["start", "pv"]);
    assert_eq!(points, json!([["2025-06-10T17:30:00+09:00", 9]]));
}

#[tokio::test]
async fn any_past_time_counts_but_not_one_over_five_minutes_ahead() {
    let app = TestApp::start().await;
    for (at, status) in [
        ("1990-01-01T00:00:00Z", "counted"),
        ("2025-06-18T12:05:00Z", "counted"),
        ("2025-06-18T12:05:01Z", "future"),
        ("2125-06-18T12:00:00Z", "future"),
    ] {
        let hit = app.post("/hit").admin().json(json!({"at": at}));
        hit.await.outcome(status);
    }
    assert_eq!(totals(&app, "date=1990-01-01").await[0], 1);
    assert_eq!(totals(&app, "").await[0], 1);
}

#[tokio::test]
async fn a_malformed_hit_is_refused_by_the_name_of_its_field() {
    let app = TestApp::start().await;
    for (field, value) in [
        ("at", json!("yesterday")),
        ("at", json!("2025-02-30T00:00:00Z")),
        ("at", json!("1989-12-31T23:59:59Z")),
        ("at", json!(-1)),
        ("at", json!(1e300)),
        ("at", json!(true)),
        ("ip", json!("203.0.113.256")),
        ("url", json!(["/a"])),
        ("visitor", json!({"name": "alice"})),
        ("referrer", json!([])),
    ] {
        let hit = app.post("/hit").admin().json(json!({field: value}));
        hit.await.error(400, field);
    }
    for body in [r#"{"url": "/a""#, "[]", r#"{"url": "/a"} and more"#] {
        let hit = app.post("/hit").body("application/json", body);
        hit.await.error(400, "invalid_body");
    }
    assert_eq!(totals(&app, "").await, json!([0, 0, 0]));
}

#[tokio::test]
async fn crawlers_are_bots_and_libraries_only_when_reported() {
    let app = TestApp::start().await;
    let headless = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) \
                    HeadlessChrome/120.0.0.0 Safari/537.36";
    let crawler = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
    let phone = "Mozilla/5.0 (Linux; Android 10; CUBOT_X30) AppleWebKit/537.36 \
                 (KHTML, like Gecko) Chrome/110.0.0.0 Mobile Safari/537.36";
    let television = "Mozilla/5.0 (Web0S; Linux/SmartTV) AppleWebKit/537.36 (KHTML, like Gecko) \
                      Chrome/94.0.0.0 Safari/537.36 LG NetCast.TV-2013 Compatible (LGE, 43UP, wired)";
    for (agent, calling, reported) in [
        (headless, "bot", "bot"),
        (crawler, "bot", "bot"),
        ("ChatGPT-User", "bot", "bot"),
        (television, "counted", "counted"),
        (phone, "counted", "counted"),
        ("curl/8.5.0", "counted", "bot"),
        ("python-requests/2.31.0", "counted", "bot"),
    ] {
        for path in ["/hit", "/view/a"] {
            app.post(path).agent(agent).await.outcome(calling);
            let report = app.post(path).admin().json(json!({"user_agent": agent}));
            report.await.outcome(reported);
        }
    }
    assert_eq!(totals(&app, "").await[0], 6);
    assert_eq!(top(&app, "page").await, json!({"/": 6}));
    assert_eq!(top(&app, "article").await, json!({"a": 6}));
}

#[tokio::test]
async fn a_compressed_body_is_refused_as_such() {
    let app = TestApp::start().await;
    app.post("/hits").admin().header("Content-Encoding", "gzip").await.error(400, "compressed");
}
