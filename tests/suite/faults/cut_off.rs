//! A replica that is cut off from Postgres learns of changes through Redis, and its answers stay right.

use reqwest::Method;
use serde_json::json;

use super::outages::{hit, lifetime_pv};
use super::rig::Rig;
use crate::harness::{eventually, retrying};

const CUT_OFF: usize = 0;
const OTHER: usize = 1;

#[tokio::test(flavor = "multi_thread")]
async fn events_that_a_cut_off_replica_counts_after_a_full_purge_are_kept() {
    let rig = Rig::start(2).await;
    assert_eq!(hit(rig.api(CUT_OFF), "/before").await, "counted");
    rig.proxies[CUT_OFF].postgres.cut();
    rig.api(OTHER).delete("/admin/sites/default/data").await;
    assert_eq!(hit(rig.api(CUT_OFF), "/after").await, "counted");
    let pages = rig.api(OTHER).read("/stats/top/page").await;
    assert_eq!(pages["rows"], json!([{"value": "/after", "pv": 1, "uv": 1}]));

    rig.proxies[CUT_OFF].postgres.restore();
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(rig.api(OTHER).read("/stats/top/page").await, pages);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_that_a_replica_without_both_stores_queues_after_a_full_purge_are_kept() {
    let rig = Rig::start(2).await;
    rig.proxies[CUT_OFF].postgres.cut();
    rig.redis_proxy(CUT_OFF).cut();
    assert_eq!(hit(rig.api(CUT_OFF), "/before").await, "queued");
    rig.api(OTHER).delete("/admin/sites/default/data").await;
    assert_eq!(hit(rig.api(CUT_OFF), "/after").await, "queued");

    rig.proxies[CUT_OFF].postgres.restore();
    rig.redis_proxy(CUT_OFF).restore();
    rig.replicas[CUT_OFF].replayed().await;
    let pages = rig.api(OTHER).read("/stats/top/page").await;
    assert_eq!(pages["rows"], json!([{"value": "/after", "pv": 1, "uv": 1}]));
    rig.api(OTHER).run_job("checkpoint").await;
    eventually("the spool is cut", async || rig.replicas[CUT_OFF].spooled().is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_off_replica_refuses_a_site_that_has_been_deleted() {
    let rig = Rig::start(2).await;
    rig.proxies[CUT_OFF].postgres.cut();
    rig.api(OTHER).delete("/admin/sites/second").await;
    let answer = rig.api(CUT_OFF).post("/hit?site=second", "").await;
    assert_eq!((answer.status, &answer.body["error"]["code"]), (Some(404), &json!("unknown_site")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_off_replica_learns_of_a_revoked_key_and_a_closed_site_also_from_a_command() {
    let rig = Rig::start(2).await;
    let mut keys = Vec::new();
    for _ in 0..2 {
        let made = rig.api(OTHER).post("/admin/keys", json!({"site": "default", "scope": "write"})).await.body;
        let writer = rig.api(CUT_OFF).with_key(made["key"].as_str().unwrap());
        retrying(async || writer.post("/hit", "").await.into_result()).await;
        keys.push((made["id"].as_str().unwrap().to_owned(), writer));
    }
    rig.proxies[CUT_OFF].postgres.cut();
    let revocation = format!("/admin/keys/{}", keys[0].0);
    rig.api(OTHER).request(Method::DELETE, &revocation, String::new()).await.into_result().unwrap();
    eventually("the key is refused", async || keys[0].1.post("/hit", "").await.status == Some(401)).await;

    rig.replicas[OTHER].stop();
    assert_eq!(hit(&keys[1].1, "/a").await, "counted");
    rig.replicas[OTHER].try_command(&["key", "revoke", &keys[1].0]).await.unwrap();
    rig.replicas[OTHER].try_command(&["site", "set", "default", "--require-key"]).await.unwrap();
    let stranger = rig.api(CUT_OFF).without_key();
    eventually("a key is asked for", async || stranger.post("/hit", "").await.status == Some(401)).await;
    assert_eq!(keys[1].1.post("/hit", "").await.status, Some(401));

    rig.replicas[CUT_OFF].restart();
    assert_ne!(keys[1].1.post("/hit", "").await.status, Some(200));
    rig.proxies[CUT_OFF].postgres.restore();
    assert!(lifetime_pv(rig.api(CUT_OFF)).await >= 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_redis_loses_data_reads_wait_for_a_replica_that_started_without_postgres() {
    let rig = Rig::start(2).await;
    rig.replicas[CUT_OFF].stop();
    rig.proxies[CUT_OFF].postgres.cut();
    rig.replicas[CUT_OFF].restart();
    assert_eq!(hit(rig.api(CUT_OFF), "/a").await, "counted");
    eventually("the other has registered it", async || rig.sql("SELECT FROM replicas").await == 2).await;
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(rig.api(OTHER).get("/stats/daily").await.body["error"]["code"], "catching_up");
    rig.proxies[CUT_OFF].postgres.restore();
    assert_eq!(lifetime_pv(rig.api(OTHER)).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_has_not_heard_of_a_purge_shows_no_empty_site_in_its_place() {
    let rig = Rig::start(2).await;
    for _ in 0..3 {
        rig.api(OTHER).delete("/admin/sites/default/data").await;
        assert_eq!(hit(rig.api(OTHER), "/after").await, "counted");
        assert_eq!(lifetime_pv(rig.api(CUT_OFF)).await, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_snapshot_of_redis_does_not_bring_back_a_forgotten_replica() {
    let rig = Rig::start(2).await;
    let (lost, other) = (&rig.replicas[CUT_OFF], &rig.replicas[OTHER]);
    other.stop();
    rig.proxies[CUT_OFF].postgres.cut();
    let is_introduced = async || !rig.redis().ask::<Vec<String>>(&["KEYS", "*:replicas"]).await.is_empty();
    eventually("it has asked to be registered", is_introduced).await;
    let old = rig.redis().snapshot().await;
    lost.lose_folder();
    other.try_command(&["replica", "forget", &lost.name()]).await.unwrap();

    rig.redis().restart_from(Some(&old));
    other.restart();
    eventually("the request has been taken", async || !is_introduced().await).await;
    assert_eq!(lifetime_pv(&other.api).await, 0);
    assert_eq!(rig.sql("SELECT FROM replicas").await, 1);
}
