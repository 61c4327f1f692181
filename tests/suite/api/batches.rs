//! `POST /hits`.

use serde_json::json;

use super::answers::{assert_estimates, fields, stable_answers, table, text, top, totals};
use crate::harness::TestApp;

#[tokio::test]
async fn a_batch_is_an_array_or_json_lines() {
    let app = TestApp::start().await;
    for (body, counted) in [
        (r#"[{"url": "/a"}, {"url": "/b"}]"#, 2),
        ("[\n  {\"url\": \"/a\"},\n  {\"url\": \"/b\"}\n]\n", 2),
        ("{\"url\": \"/a\"}\n{\"url\": \"/b\"}", 2),
        ("\u{feff}{\"url\": \"/a\"}\r\n\r\n{\"url\": \"/b\"}\r\n", 2),
        ("[]", 0),
    ] {
        let answer = app.post("/hits").admin().body("text/plain", body).await;
        let answer = fields(&answer.ok(), &["counted", "rejected"]);
        assert_eq!(answer, json!([counted, []]), "{body}");
    }
    assert_eq!(top(&app, "page").await, json!({"/a": 4, "/b": 4}));
}

#[tokio::test]
async fn a_bad_item_never_spoils_the_others() {
    let app = TestApp::start().await;
    let batch = json!([
        {"id": "one"},
        {"id": "one"},
        {"user_agent": "Googlebot/2.1"},
        {"at": "2025-06-19T00:00:00Z"},
        {"ip": "nowhere"},
        7,
        {},
    ]);
    let answer = app.post("/hits").admin().json(batch).await.ok();
    let happened = fields(&answer, &["counted", "duplicate", "bot", "future"]);
    assert_eq!(happened, json!([2, 1, 1, 1]));
    let others = fields(&answer, &["foreign_host", "late", "over_limit", "prefetch", "queued"]);
    assert_eq!(others, json!([0, 0, 0, 0, 0]));
    assert_eq!(table(&answer["rejected"], &["index"]), json!([[4], [5]]));
    assert!(text(&answer["rejected"][0]["message"]).contains("ip"));
    assert!(!text(&answer["rejected"][0]["code"]).is_empty());
    assert_eq!(totals(&app, "").await[0], 2);
}

#[tokio::test]
async fn a_broken_line_is_refused_alone() {
    let app = TestApp::start().await;
    let lines = b"{}\n{\"url\": \"/cut\n{\"url\": \"/\xff\"}\n{}\n".as_slice();
    let batch = app.post("/hits").admin();
    let answer = batch.body("application/x-ndjson", lines).await.ok();
    assert_eq!(answer["counted"], 2);
    assert_eq!(table(&answer["rejected"], &["index"]), json!([[1], [2]]));
}

#[tokio::test]
async fn a_full_batch_counts_exactly_and_estimates_its_visitors() {
    let app = TestApp::start().await;
    let hit = |n: u32| {
        let address = std::net::Ipv4Addr::from(0xC612_0000 + n % 3000);
        json!({"id": format!("hit-{n}"), "visitor": format!("v{}", n % 9000), "ip": address})
    };
    app.send("/hits", (0..10_000).map(hit)).await;
    let [daily] = stable_answers(&app, ["/stats/daily"]).await;
    assert_eq!(daily["total"]["pv"], 10_000);
    assert_estimates(&daily["total"]["uv"], 9000);
    assert_estimates(&daily["total"]["ip"], 3000);
}
