//! Several hitmeter processes on the same stores.

use serde_json::json;

use super::jobs::assert_same;
use super::outages::{hit, lifetime_pv};
use super::rig::{Cluster, Live, Rig};
use crate::harness::eventually;
use crate::harness::stores::Step;

#[tokio::test(flavor = "multi_thread")]
async fn replicas_give_the_same_answers_and_know_the_same_visitors() {
    let rig = Rig::start(2).await;
    for replica in [0, 1] {
        let answer = rig.api(replica).post("/view/shared", json!({"visitor": "one"})).await;
        assert_eq!(answer.body["views"], 1);
        assert_eq!(answer.body["pv"], replica + 1);
        rig.send_some(replica).await;
    }
    assert_same(&rig.answers(rig.api(0)).await, &rig.answers(rig.api(1)).await, "between replicas");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_key_and_its_revocation_reach_the_other_replica() {
    let rig = Rig::start(2).await;
    let key = rig.api(0).post("/admin/keys", json!({"site": "default", "scope": "read"})).await.body;
    let reader = rig.api(1).with_key(key["key"].as_str().unwrap());
    eventually("the key works", async || reader.get("/stats/daily").await.status == Some(200)).await;

    let id = key["id"].to_string();
    rig.api(0).delete(&format!("/admin/keys/{}", id.trim_matches('"'))).await;
    eventually("the key is refused", async || reader.get("/stats/daily").await.status == Some(401)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_to_a_site_reaches_a_replica_that_was_cut_off_at_the_time() {
    let rig = Rig::start(2).await;
    rig.proxies[1].postgres.cut();
    rig.api(0).put("/admin/sites/default", &json!({"keep_params": ["p"]})).await;
    rig.proxies[1].postgres.restore();
    eventually("the other replica keeps the parameter", async || {
        hit(rig.api(1), "/?p=1").await;
        let top = rig.api(0).read("/stats/top/page").await;
        top["rows"].as_array().unwrap().iter().any(|row| row["value"] == "/?p=1")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sites_spread_over_the_nodes_of_a_cluster() {
    let rig = Rig::start_with(Live::Cluster(Box::new(Cluster::start().await)), 1, &[]).await;
    for number in 0..40 {
        rig.api(0).put(&format!("/admin/sites/s{number}"), &json!({})).await;
        let answer = rig.api(0).post(&format!("/hit?site=s{number}"), "").await;
        assert_eq!(answer.body["status"], "counted");
    }
    let Live::Cluster(cluster) = &rig.live else { unreachable!() };
    assert_eq!(cluster.nodes_with_keys().await, [0, 1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "waits for Postgres to end an idle transaction: run scripts/faults"]
async fn a_replica_that_freezes_inside_a_save_holds_up_the_others_only_for_a_while() {
    let rig = Rig::start(2).await;
    let (frozen, other) = (&rig.replicas[0], rig.api(1));
    hit(other, "/a").await;
    let held = rig.proxies[0].postgres.hold_at(Step::before(1).containing("INSERT INTO detail"));
    let _held = tokio::select! {
        held = held => held.unwrap(),
        outcome = frozen.api.try_job("checkpoint") => panic!("the save was not held: {outcome:?}"),
    };
    frozen.freeze();

    hit(other, "/b").await;
    other.run_job("checkpoint").await;
    assert_eq!(rig.sql("SELECT FROM tallies WHERE series = 1 AND step = 8 AND count = 2").await, 1);
    assert_eq!(lifetime_pv(other).await, 2);
}
