//! Outages of a store at chosen moments: events count once, none is lost, and counting goes on.

use chrono::{DateTime, Utc};
use serde_json::json;

use super::rig::{Api, Live, Rig};
use crate::harness::eventually;
use crate::harness::stores::{Redis, Step};

/// Sends a hit without an id, and returns its status.
pub async fn hit(api: &Api, page: &str) -> String {
    let answer = api.post("/hit", json!({"url": page})).await;
    answer.into_result().unwrap()["status"].as_str().unwrap().to_owned()
}

pub async fn lifetime_pv(api: &Api) -> u64 {
    api.read("/stats/site").await["lifetime"]["pv"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_is_counted_once_whether_its_request_or_its_reply_is_lost() {
    let rig = Rig::start(1).await;
    let (api, proxy) = (rig.api(0), rig.redis_proxy(0));
    assert_eq!(hit(api, "/loads-the-script").await, "counted");
    for (step, expected) in [(Step::after(1), 2), (Step::before(1), 3)] {
        proxy.cut_at(step.containing("/unconfirmed"));
        assert_eq!(hit(api, "/unconfirmed").await, "queued");
        assert!(!proxy.is_armed());
        proxy.restore();
        rig.replicas[0].replayed().await;
        assert_eq!(lifetime_pv(api).await, expected);
        eventually("the writer has found Redis", async || api.get("/readyz").await.body["redis"] == "up").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spooled_batch_that_was_saved_is_not_replayed_into_an_emptied_redis() {
    let rig = Rig::start(2).await;
    assert_eq!(hit(rig.api(0), "/loads-the-script").await, "counted");
    rig.redis_proxy(0).cut_at(Step::after(1).containing("/unconfirmed"));
    assert_eq!(hit(rig.api(0), "/unconfirmed").await, "queued");
    rig.api(1).run_job("checkpoint").await;
    rig.redis().command(&["FLUSHALL"]).await;

    rig.redis_proxy(0).restore();
    rig.replicas[0].replayed().await;
    assert_eq!(lifetime_pv(rig.api(0)).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_reaches_redis_after_its_replay_is_not_counted_again() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    assert_eq!(hit(api, "/loads-the-script").await, "counted");
    let held = rig.redis_proxy(0).hold_at(Step::before(1).containing("/delayed"));
    assert_eq!(hit(api, "/delayed").await, "queued");
    rig.replicas[0].replayed().await;
    api.run_job("checkpoint").await;

    let connections = async || format!("{:?}", rig.redis().command(&["CLIENT", "LIST"]).await).matches("addr=").count();
    let with_the_stale_connection = connections().await;
    held.await.unwrap().release();
    eventually("the stale connection ends", async || connections().await < with_the_stale_connection).await;
    assert_eq!(lifetime_pv(api).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn counting_goes_on_without_postgres_and_saving_catches_up_by_itself() {
    let live = Live::Single(Redis::start());
    let rig = Rig::start_with(live, 1, &[("HITMETER_CHECKPOINT_SECONDS", "1")]).await;
    let api = rig.api(0);
    let key = api.post("/admin/keys", json!({"site": "default", "scope": "write"})).await.body;
    let writer = api.with_key(key["key"].as_str().unwrap());

    rig.postgres.kill();
    assert_eq!(hit(&writer, "/a").await, "counted");
    assert_eq!(writer.post("/view/a", "").await.body["status"], "counted");
    assert_eq!(api.get("/stats/daily").await.status, Some(503));
    assert_eq!(api.get("/readyz").await.status, Some(200));
    let back_at = Utc::now();
    rig.postgres.restart();

    eventually("a checkpoint succeeds", async || {
        let runs = api.read("/admin/jobs/runs?job=checkpoint").await;
        runs["runs"].as_array().unwrap().iter().any(|run| {
            let started_at: DateTime<Utc> = run["started_at"].as_str().unwrap().parse().unwrap();
            run["status"] == "ok" && started_at > back_at
        })
    })
    .await;
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(lifetime_pv(api).await, 1);
    assert_eq!(api.read("/view/a").await["pv"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_both_stores_frozen_writes_are_queued_and_reads_are_refused() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    rig.redis().freeze();
    rig.postgres.freeze();
    let (status, daily, article) = tokio::join!(hit(api, "/a"), api.get("/stats/daily"), api.get("/view/a"));
    assert_eq!((status.as_str(), daily.status, article.status), ("queued", Some(503), Some(503)));
    assert_eq!(api.get("/healthz").await.status, Some(200));

    rig.redis().thaw();
    rig.postgres.thaw();
    rig.replicas[0].replayed().await;
    assert_eq!(lifetime_pv(api).await, 1);
    api.run_job("checkpoint").await;
}
