//! Which page a URL names, and text that could hurt a store.

use serde_json::{Value, json};

use super::answers::{stable_answers, table, top, totals};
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
        json!({"url": format!("/a{long}")}),
    ] {
        app.post("/hit").json(hit).await.outcome("counted");
    }
    let paths = ["/stats/top/page", "/stats/top/utm_campaign"];
    let [pages, campaigns] = stable_answers(&app, paths).await;
    // Each character has three bytes, so the limits of 1,024 and 256 bytes both fall inside one.
    assert_eq!(table(&pages["rows"], &["value", "pv"]), json!([["/ad", 3], [format!("/a{}", &long[..1020]), 1]]));
    assert_eq!(table(&campaigns["rows"], &["value", "pv"]), json!([[&long[..255], 1]]));
}

#[tokio::test]
async fn a_nul_in_a_hits_url_or_referrer_costs_neither_the_hit_nor_a_save() {
    let app = TestApp::start().await;
    for hit in [
        json!({"url": "/a\0b"}),
        json!({"url": "/a%00b?utm_source=a%00b"}),
        json!({"referrer": "https://a\0b.example/"}),
    ] {
        app.post("/hit").admin().json(hit).await.outcome("counted");
    }
    let lists = stable_answers(&app, ["/stats/top/page", "/stats/top/utm_source", "/stats/top/referrer"]).await;
    let expected = [json!([["/a%00b", 2], ["/", 1]]), json!([["a%00b", 1]]), json!([])];
    assert_eq!(lists.map(|list| table(&list["rows"], &["value", "pv"])), expected);
    assert_eq!(totals(&app, "").await[0], 3);
}

#[tokio::test]
async fn a_nul_in_an_id_a_label_or_a_name_is_refused() {
    let app = TestApp::start().await;
    for (path, event, field) in [
        ("/hit", json!({"id": "a\0b"}), "id"),
        ("/hit", json!({"visitor": "a\0b"}), "visitor"),
        ("/view/a%00b", json!({}), "article_id"),
        ("/count/usage", json!({"labels": {"user": "a\0b", "action": "c"}}), "user"),
    ] {
        app.post(path).admin().json(event).await.error(400, &format!("`{field}` contains a NUL"));
    }
    stable_answers(&app, ["/stats/intake"]).await;
    assert_eq!(totals(&app, "").await[0], 0);

    for (path, status, cause) in [
        ("/view/a%00b", 400, "`article_id` contains a NUL"),
        ("/views?id=a%00b", 400, "`article_id` contains a NUL"),
        ("/stats/counters/usage?label.user=a%00b", 400, "`user` contains a NUL"),
        ("/stats/daily?site=a%00b", 404, "unknown_site"),
        ("/stats/counters/a%00b", 404, "unknown_counter"),
        ("/admin/sites/a%00b", 404, "unknown_site"),
        ("/admin/jobs/runs?job=a%00b", 404, "unknown_job"),
    ] {
        app.get(path).admin().await.error(status, cause);
    }
}
