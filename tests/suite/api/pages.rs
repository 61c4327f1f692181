//! Which page a URL names, and text that could hurt a store.

use serde_json::{Value, json};

use super::answers::{items, number, stable_answers, text, top, totals};
use crate::harness::TestApp;

async fn pages(settings: Value, urls: &[&str]) -> Value {
    let app = TestApp::start().await;
    app.put_site("default", settings).await;
    let hits = urls.iter().map(|url| json!({"url": url}));
    app.send("/hits", hits).await;
    stable_answers(&app, ["/stats/top/page"]).await;
    top(&app, "page").await
}

#[tokio::test]
async fn spellings_of_one_page_are_one_page() {
    let urls = [
        "/hello",
        "/hello/",
        "/hello/index.html",
        "/hello?utm_source=x",
        "/hello#top",
        "https://example.com:8443/hello/?a=b#c",
        "/p/你好",
        "/p/%E4%BD%A0%E5%A5%BD",
        "https://example.com/p/%e4%bd%a0%e5%a5%bd/",
        "https://example.com",
        "/index.html",
    ];
    let expected = json!({"/hello": 6, "/p/你好": 3, "/": 2});
    assert_eq!(pages(json!({}), &urls).await, expected);
}

#[tokio::test]
async fn what_does_not_decode_stays_as_written() {
    let urls = ["/p/%C4%E3%BA%C3", "/caf%E9", "/caf%E8", "/sale-100%"];
    let expected: Value = urls.iter().map(|url| (*url, 1)).collect();
    assert_eq!(pages(json!({}), &urls).await, expected);
}

#[tokio::test]
async fn a_site_can_keep_parameters_and_hash_routes() {
    let urls = ["/?p=1", "/?fbclid=x&p=1", "/?p=2", "/#/one", "/#/two"];
    assert_eq!(pages(json!({}), &urls).await, json!({"/": 5}));
    assert_eq!(
        pages(json!({"keep_params": ["p"], "hash_routes": true}), &urls).await,
        json!({"/?p=1": 2, "/?p=2": 1, "/#/one": 1, "/#/two": 1})
    );
}

#[tokio::test]
async fn long_text_counts_and_is_cut_between_characters() {
    let app = TestApp::start().await;
    // Random, because Postgres would compress repeated text until it fits an index entry.
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..1500).map(|_| random.char('一'..='龥')).collect();
    for hit in [
        json!({"url": format!("/ad?fbclid={}", "x".repeat(600))}),
        json!({"url": "/ad", "referrer": format!("https://a.example/{}", "r".repeat(1200))}),
        json!({"url": format!("/ad?utm_campaign={long}")}),
        json!({"url": format!("/{long}")}),
    ] {
        app.post("/hit").json(hit).await.outcome("counted");
    }
    let paths = ["/stats/top/page", "/stats/top/utm_campaign"];
    let [pages, campaigns] = stable_answers(&app, paths).await;
    assert_eq!(pages["rows"][0]["value"], "/ad");
    for stored in [&text(&pages["rows"][1]["value"])[1..], text(&campaigns["rows"][0]["value"])] {
        assert!((100..2704).contains(&stored.len()), "{stored}");
        assert!(long.starts_with(stored), "{stored}");
    }
}

#[tokio::test]
async fn a_nul_is_cleaned_or_refused_and_never_fails_a_save() {
    let app = TestApp::start().await;
    let labels = json!({"user": "a\0b", "action": "c"});
    let mut hits = 1;
    app.post("/hit").await.outcome("counted");
    for (path, event) in [
        ("/hit", json!({"url": "/a\0b"})),
        ("/hit", json!({"url": "/a%00b?utm_source=a%00b"})),
        ("/hit", json!({"referrer": "https://a\0b.example/"})),
        ("/hit", json!({"id": "a\0b", "visitor": "a\0b"})),
        ("/view/a%00b", json!({})),
        ("/count/usage", json!({"labels": labels})),
    ] {
        let reply = app.post(path).admin().json(event).await;
        match reply.status {
            200 => hits += u64::from(path == "/hit"),
            _ => reply.error(400, ""),
        }
    }
    let [pages] = stable_answers(&app, ["/stats/top/page"]).await;
    let listed = items(&pages["rows"]).iter().map(|row| number(&row["pv"]));
    assert_eq!(listed.sum::<u64>(), hits);
    assert_eq!(totals(&app, "").await[0], hits);

    for path in [
        "/view/a%00b",
        "/views?id=a%00b",
        "/stats/daily?site=a%00b",
        "/stats/counters/a%00b",
        "/stats/counters/usage?label.user=a%00b",
        "/admin/sites/a%00b",
        "/admin/jobs/runs?job=a%00b",
    ] {
        let reply = app.get(path).admin().await;
        assert!(reply.status < 500, "{reply}");
    }
}
