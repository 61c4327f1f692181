//! Event ids, which make a retry safe.

use futures_util::future::join_all;
use serde_json::json;

use super::answers::{fields, totals};
use crate::harness::TestApp;

#[tokio::test]
async fn a_keyed_id_is_remembered_for_a_day_through_jobs_and_restarts() {
    let mut app = TestApp::start().await;
    app.post("/hit?id=x").admin().await.outcome("counted");
    app.run_job("reconcile").await;
    app.restart().await;
    app.set_time("2025-06-19T11:59:00Z");
    app.run_job("archive").await;
    let retry = || app.post("/hit?id=x").admin().client("203.0.113.7");
    retry().await.outcome("duplicate");
    app.set_time("2025-06-20T12:01:00Z");
    retry().await.outcome("counted");
}

#[tokio::test]
async fn the_keyed_window_is_a_setting() {
    let app = TestApp::builder().flag("--retry-hours", "72").start().await;
    app.post("/hit?id=x").admin().await.outcome("counted");
    app.set_time("2025-06-21T11:59:00Z");
    app.post("/hit?id=x").admin().await.outcome("duplicate");
}

#[tokio::test]
async fn a_keyless_id_is_remembered_for_ten_minutes_and_for_one_client() {
    let app = TestApp::start().await;
    let hit = |client| app.post("/hit?id=x").client(client);
    hit("203.0.113.7").await.outcome("counted");
    hit("203.0.113.8").await.outcome("counted");
    app.post("/hit?id=x").admin().await.outcome("counted");
    app.set_time("2025-06-18T12:09:59Z");
    hit("203.0.113.7").await.outcome("duplicate");
    app.set_time("2025-06-18T12:21:00Z");
    hit("203.0.113.7").await.outcome("counted");
}

#[tokio::test]
async fn an_id_is_scoped_by_site_and_by_kind_of_event() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    let labels = json!({"user": "alice", "action": "search"});
    let events = [
        ("/hit", json!({"id": "x"})),
        ("/hit?site=blog", json!({"id": "x"})),
        ("/view/a", json!({"id": "x"})),
        ("/count/usage", json!({"id": "x", "labels": labels})),
        ("/count/sources", json!({"id": "x", "labels": {"src_ip": "::1"}})),
    ];
    for status in ["counted", "duplicate"] {
        for (path, event) in events.clone() {
            app.post(path).admin().json(event).await.outcome(status);
        }
    }
}

#[tokio::test]
async fn a_batch_sent_again_counts_only_what_is_new() {
    let app = TestApp::start().await;
    let batch = |ids: std::ops::Range<u32>| ids.map(|id| json!({"id": id.to_string()}));
    app.send("/hits", batch(0..50)).await;
    let again = app.post("/hits").admin().json(batch(20..60).collect());
    let answer = fields(&again.await.ok(), &["counted", "duplicate"]);
    assert_eq!(answer, json!([10, 30]));
    assert_eq!(totals(&app, "").await[0], 60);
}

#[tokio::test]
async fn racing_retries_on_two_replicas_count_once() {
    let app = TestApp::start().await;
    let replicas = [&app, &app.replica().await];
    let retries = (0..40).map(|n| replicas[n % 2].post("/hit?id=x").admin().into_future());
    let replies = join_all(retries).await;
    let counted = replies.iter().filter(|r| r.ok()["status"] == "counted");
    assert_eq!(counted.count(), 1);
    assert_eq!(totals(&app, "").await[0], 1);
}

#[tokio::test]
async fn a_refused_event_does_not_use_up_its_id() {
    let app = TestApp::start().await;
    let hit = || app.post("/hit?id=x&at=2025-06-18T12:10:00Z").admin();
    hit().await.outcome("future");
    app.set_time("2025-06-18T12:10:00Z");
    hit().await.outcome("counted");
}

#[tokio::test]
async fn a_repeated_view_still_shows_the_total() {
    let app = TestApp::start().await;
    app.post("/view/a?id=x").await.outcome("counted");
    let answer = app.post("/view/a?id=x").await.outcome("duplicate");
    assert_eq!(fields(&answer, &["views", "pv"]), json!([1, 1]));
}
