//! What clients are told when a store stumbles or is away.

use serde_json::json;

use super::answers::{fields, totals, usage, views};
use crate::harness::stores::Step;
use crate::harness::{NOW, TestApp, eventually};

#[tokio::test]
async fn a_closed_idle_connection_or_flushed_scripts_cost_nothing() {
    let app = TestApp::start().await;
    app.post("/hit").await.outcome("counted");
    for command in [&["CLIENT", "KILL", "TYPE", "normal"][..], &["SCRIPT", "FLUSH"]] {
        app.redis().command(command).await;
        app.post("/hit").await.outcome("counted");
        app.redis().command(command).await;
        app.read("/stats/daily").await;
    }
    assert_eq!(totals(&app, "").await, json!([3, 1, 1]));
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_counted_once() {
    let app = TestApp::builder().proxied().start().await;
    app.post("/hit").await.outcome("counted");
    let redis = app.redis_proxy();
    for hit in ["/hit?url=/lost", "/hit?url=/lost&id=x"] {
        redis.close_at(Step::after(1).containing("/lost"));
        app.post(hit).await.outcome("counted");
        assert!(!redis.is_armed());
    }
    assert_eq!(totals(&app, "").await, json!([3, 1, 1]));
}

#[tokio::test]
async fn without_redis_events_are_queued_and_reads_refused() {
    let app = TestApp::builder().proxied().start().await;
    app.post("/hit?id=x").admin().await.outcome("counted");
    app.redis_proxy().cut();
    let queued = async |path, body| {
        let reply = app.post(path).admin().json(body).await;
        reply.assert_status(202).json()
    };
    let hit = queued("/hit", json!({"id": "x"})).await;
    assert_eq!(hit, json!({"status": "queued"}));
    let batch = queued("/hits", json!([{}, {}])).await;
    assert_eq!(fields(&batch, &["counted", "queued"]), json!([0, 2]));
    queued("/count/usage", usage("alice", "search", 7, NOW)).await;
    let view = queued("/view/a", json!({})).await;
    let view = fields(&view, &["status", "views", "pv"]);
    assert_eq!(view, json!(["queued", null, null]));
    for path in ["/stats/daily", "/stats/counters/usage", "/view/a"] {
        app.get(path).admin().await.error(503, "Redis");
    }

    app.redis_proxy().restore();
    eventually("the last queued event is in", async || app.get("/view/a").await.json()["pv"] == 1).await;
    assert_eq!(totals(&app, "").await, json!([3, 1, 1]));
    assert_eq!(app.read("/stats/counters/usage").await["total"], 7);
    assert_eq!(app.read("/stats/intake").await["hits"]["duplicate"], 1);
}

#[tokio::test]
async fn without_postgres_counting_goes_on_and_reads_are_refused() {
    let app = TestApp::builder().proxied().start().await;
    let key = app.create_key("default", "write").await;
    app.post("/view/known").await.outcome("counted");
    app.postgres_proxy().cut();
    app.post("/hit").key(&key).await.outcome("counted");
    for (article, pv) in [("known", json!(2)), ("new", json!(null))] {
        let view = app.post(&format!("/view/{article}")).await;
        assert_eq!(view.outcome("counted")["pv"], pv);
    }
    app.get("/stats/daily").admin().await.error(503, "Postgres");

    app.postgres_proxy().restore();
    eventually("reads work again", async || app.get("/stats/daily").admin().await.status == 200).await;
    assert_eq!(totals(&app, "").await, json!([1, 1, 1]));
    assert_eq!(views(&app, "new").await, json!([1, 1]));
}

#[tokio::test]
async fn a_visitor_is_the_same_one_after_a_restart() {
    let mut app = TestApp::start().await;
    for _ in 0..2 {
        app.post("/hit").await.outcome("counted");
        app.restart().await;
    }
    assert_eq!(totals(&app, "").await, json!([2, 1, 1]));
}

#[tokio::test]
async fn a_shutdown_answers_the_hit_that_it_has_taken() {
    let mut app = TestApp::builder().proxied().start().await;
    let address = app.address();
    let step = Step::before(1).containing("/last");
    let held = app.redis_proxy().hold_at(step);
    let hit = tokio::spawn(app.post("/hit?url=/last").into_future());
    let held = held.await.unwrap();
    let release = async {
        let is_closed = async || tokio::net::TcpStream::connect(address).await.is_err();
        eventually("the listener closes", is_closed).await;
        held.release();
    };
    tokio::join!(app.stop(), release);
    hit.await.unwrap().outcome("counted");
    app.restart().await;
    assert_eq!(totals(&app, "").await[0], 1);
}
