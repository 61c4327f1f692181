//! Sizes: just inside each limit is taken, and just past it is refused by name.

use serde_json::json;

use super::answers::totals;
use crate::harness::TestApp;

fn padded(json: &str, bytes: usize) -> String {
    json.to_owned() + &" ".repeat(bytes - json.len())
}

#[tokio::test]
async fn one_events_body_is_at_most_64_kib() {
    let app = TestApp::start().await;
    for path in ["/hit", "/view/a"] {
        let send = |bytes| app.post(path).body("text/plain", padded("{}", bytes));
        send(64 << 10).await.outcome("counted");
        send((64 << 10) + 1).await.error(413, "64");
    }
}

#[tokio::test]
async fn a_batch_is_at_most_16_mib_and_10_000_items() {
    let app = TestApp::start().await;
    let send = |path, body: String| app.post(path).admin().body("text/plain", body);
    let largest = send("/hits", padded("[{}]", 16 << 20)).await;
    assert_eq!(largest.ok()["counted"], 1);
    for path in ["/hits", "/count/usage"] {
        let array = json!(vec![json!({}); 10_001]).to_string();
        for too_many in [array, "{}\n".repeat(10_001)] {
            send(path, too_many).await.error(413, "000");
        }
    }
    assert_eq!(totals(&app, "").await[0], 1);
}

#[tokio::test]
async fn json_nests_at_most_16_deep() {
    let app = TestApp::start().await;
    let nested = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        format!(r#"{{"extra": {open}{close}}}"#)
    };
    let hit = |body: String| app.post("/hit").body("application/json", body);
    hit(nested(16)).await.outcome("counted");
    for depth in [17, 30_000] {
        hit(nested(depth)).await.error(400, "16");
    }
    let brackets_in_text = json!({"url": format!("/\"{}", "[".repeat(40))});
    hit(brackets_in_text.to_string()).await.outcome("counted");

    let lines = format!("{{}}\n{}\n", nested(30_000));
    let batch = app.post("/hits").admin().body("text/plain", lines);
    let answer = batch.await.ok();
    assert_eq!([&answer["counted"], &answer["rejected"][0]["index"]], [1, 1]);
}

#[tokio::test]
async fn an_id_or_a_visitor_is_at_most_256_bytes() {
    let app = TestApp::start().await;
    for field in ["id", "visitor"] {
        let hit = |text: String| app.post("/hit").json(json!({field: text}));
        hit("é".repeat(128)).await.outcome("counted");
        hit("é".repeat(128) + "x").await.error(400, field);
    }
}

#[tokio::test]
async fn the_largest_label_set_still_fits_the_database() {
    let app = TestApp::start().await;
    let names: Vec<_> = ('a'..='h').map(String::from).collect();
    let wide = json!({"labels": names, "keep": [{"step": "day", "days": null}]});
    let definition = app.put("/admin/counters/wide").admin().json(wide);
    definition.await.ok();
    let mut random = fastrand::Rng::with_seed(1);
    let mut label = || String::from_iter((0..256).map(|_| random.char('\u{1}'..='~')));
    let labels: serde_json::Value = names.iter().map(|name| (name, label())).collect();
    app.send("/count/wide", [json!({"labels": labels})]).await;
    app.run_job("persist").await;
    let answer = app.read("/stats/counters/wide?by=a,b,c,d,e,f,g,h").await;
    assert_eq!(answer["rows"][0]["labels"], labels);
}
