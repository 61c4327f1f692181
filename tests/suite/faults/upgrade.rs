//! A replica of release 0.1.0, started first, beside one of this version. Its saves and reads may
//! fail, but it gives and stores no wrong number, and nothing is lost.

use std::env;

use serde_json::json;

use super::jobs::JOBS;
use super::rig::{Api, Clients, Live, Rig, program};
use crate::harness::stores::Redis;

const OLD: usize = 0;
const NEW: usize = 1;

async fn start(settings: &[(&str, &str)]) -> Rig {
    let old = env::var_os("RELEASE_ONE").expect("RELEASE_ONE names the binary of release 0.1.0");
    let mut rig = Rig::start_programs(Live::Single(Redis::start()), &[old, program()], settings).await;
    rig.replicas[OLD].api.takes_500_for_a_refusal = true;
    rig
}

async fn busuanzi_pv(api: &Api) -> Option<u64> {
    let script = api.get("/busuanzi?jsonpCallback=show&url=/a&site=blog").await.body;
    script.as_str()?.split_once(r#""site_pv":"#)?.1.split_once('}')?.0.parse().ok()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a build of release 0.1.0: run scripts/faults"]
async fn release_one_refuses_a_journal_and_goes_on_once_that_is_saved() {
    let rig = start(&[]).await;
    rig.send_some(OLD).await;
    rig.audit().await;

    rig.send_some(NEW).await;
    rig.send_some(OLD).await;
    for job in JOBS {
        assert!(rig.api(OLD).try_job(job).await.is_err(), "{job}");
    }
    assert_eq!(rig.api(OLD).get("/stats/top/page").await.status, Some(500));
    rig.spot_check(rig.api(OLD)).await;
    rig.audit_through(rig.api(NEW)).await;

    rig.api(NEW).run_job("checkpoint").await;
    rig.send_some(OLD).await;
    rig.audit().await;
    rig.api(OLD).run_job("persist").await;
    rig.redis().command(&["FLUSHALL"]).await;
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a build of release 0.1.0: run scripts/faults"]
async fn what_release_one_makes_or_counts_has_no_detail_and_says_so() {
    let rig = start(&[]).await;
    rig.api(OLD).put("/admin/sites/late", &json!({})).await;
    assert_eq!(rig.api(NEW).read("/admin/sites/late").await["detail_days"], 0);
    rig.api(NEW).put("/admin/sites/late", &json!({"detail_days": 30, "forget_visitors_daily": true})).await;
    rig.api(OLD).put("/admin/sites/late", &json!({"public": true})).await;
    rig.api(NEW).post("/hit?site=late", "{}").await.into_result().unwrap();
    assert_eq!(rig.api(NEW).read("/stats/query?site=late").await["total"]["pv"], 1);

    rig.api(OLD).post("/hit?site=late", "{}").await.into_result().unwrap();
    assert_eq!(rig.api(NEW).get("/stats/query?site=late").await.body["error"]["code"], "resolution_unavailable");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a build of release 0.1.0: run scripts/faults"]
async fn lifetime_figures_are_right_on_both_whichever_of_them_saves() {
    let rig = start(&[]).await;
    rig.api(NEW).put("/admin/sites/blog", &json!({"busuanzi": true, "app_agents": ["okhttp/"]})).await;
    rig.api(OLD).read("/stats/site?site=blog").await;
    let mut random = fastrand::Rng::with_seed(1);
    for sent in 1..=200 {
        let replica = if random.u8(..3) == 0 { NEW } else { OLD };
        let seen = busuanzi_pv(&rig.api(replica).without_key()).await;
        assert!(seen == Some(sent) || (seen.is_none() && replica == OLD), "replica {replica} shows {seen:?} of {sent}");
        if random.bool() {
            _ = rig.api(random.usize(..2)).try_job("checkpoint").await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a build of release 0.1.0: run scripts/faults"]
async fn under_load_on_both_no_number_is_wrong_and_nothing_is_lost() {
    let rig = start(&[("HITMETER_CHECKPOINT_SECONDS", "1"), ("HITMETER_JOURNAL_MIB", "1")]).await;
    for round in 0..12 {
        let mut load = rig.load(Clients::Beacons);
        load.advance(3000).await;
        let job = JOBS[round % JOBS.len()];
        _ = tokio::join!(rig.api(OLD).try_job(job), rig.api(NEW).try_job(job));
        // Each spools in its own format, and replays that into the other's generations.
        let wire = rig.redis_wire(round % 2);
        wire.cut();
        load.advance(1000).await;
        wire.restore();
        load.advance(3000).await;
        load.finish().await;
        for replica in &rig.replicas {
            replica.replayed().await;
        }
        rig.api(NEW).run_job("checkpoint").await;
        rig.audit().await;
    }
    rig.redis().command(&["FLUSHALL"]).await;
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a build of release 0.1.0: run scripts/faults"]
async fn release_one_does_not_know_a_key_that_it_would_let_read_too_much() {
    let rig = start(&[]).await;
    for (limit, status) in [
        (json!({"scope": "read", "name": "plain"}), 200),
        (json!({"scope": "read", "labels": {"user": "alice"}}), 401),
        (json!({"scope": "read", "sites": ["default"]}), 401),
    ] {
        let key = rig.api(NEW).post("/admin/keys", &limit).await.body;
        let read =
            async |replica| rig.api(replica).with_key(key["key"].as_str().unwrap()).get("/stats/counters/usage").await;
        assert_eq!([read(NEW).await.status, read(OLD).await.status], [Some(200), Some(status)], "{limit}");
    }
}
