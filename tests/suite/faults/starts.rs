//! A start while a store is away.

use std::fs;

use serde_json::json;

use super::outages::{hit, lifetime_pv};
use super::rig::{Api, Replica, Rig};
use crate::harness::eventually;
use crate::harness::stores::{Postgres, Redis};

async fn writer(api: &Api) -> (Api, String) {
    let key = api.post("/admin/keys", json!({"site": "second", "scope": "write"})).await.body;
    (api.with_key(key["key"].as_str().unwrap()), key["id"].as_str().unwrap().to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_has_run_before_starts_with_either_store_away_or_both() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    rig.send_some(0).await;
    for (without_redis, without_postgres) in [(true, false), (false, true), (true, true)] {
        replica.kill();
        if without_redis {
            rig.redis().kill();
        }
        if without_postgres {
            rig.postgres.kill();
        }
        replica.restart();
        let state = |is_away| if is_away { "down" } else { "up" };
        let ready = api.get("/readyz").await.into_result().unwrap();
        assert_eq!([&ready["redis"], &ready["postgres"]], [state(without_redis), state(without_postgres)]);
        rig.send_some(0).await;
        assert_eq!(api.get("/stats/daily").await.status, Some(503));

        rig.redis().restart();
        rig.postgres.restart();
        rig.audit().await;
        api.run_job("checkpoint").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_without_postgres_accepts_only_the_keys_and_visitors_that_it_knew() {
    let rig = Rig::start(2).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    let ((known, _), (revoked, revoked_id)) = (writer(api).await, writer(api).await);
    api.delete(&format!("/admin/keys/{revoked_id}")).await;
    assert_eq!(hit(&known, "/a").await, "counted");
    replica.kill();
    rig.api(1).put("/admin/sites/later", &json!({})).await;
    let definition = json!({"labels": ["user"], "keep": [{"step": "day", "days": null}]});
    rig.api(1).put("/admin/counters/seats", &definition).await;
    let seat = || api.post("/count/seats", json!({"user": "ann"}));
    let later = writer(rig.api(1)).await.0.at(&api.url);

    // Otherwise the replica would learn of the changes through Redis.
    rig.replicas[1].stop();
    for notices in rig.redis().ask::<Vec<String>>(&["KEYS", "*:notices"]).await {
        rig.redis().command(&["DEL", &notices]).await;
    }
    rig.proxies[0].postgres.cut();
    replica.restart();
    assert_eq!(hit(&known, "/a").await, "counted");
    for unknown in [
        revoked.post("/hit", "").await,
        later.post("/hit", "").await,
        api.post("/hit?site=later", "").await,
        seat().await,
        api.get("/count/seats").await,
    ] {
        assert_eq!(unknown.body["error"]["code"], "postgres_unavailable", "{unknown:?}");
    }

    rig.proxies[0].postgres.restore();
    eventually("the later site is known", async || api.post("/hit?site=later", "").await.status == Some(200)).await;
    assert_eq!(revoked.post("/hit", "").await.status, Some(401));
    assert_eq!(seat().await.status, Some(200));
    assert_eq!(later.post("/count/sources", json!({"labels": {"src_ip": "::1"}})).await.status, Some(200));
    assert_eq!(api.read("/stats/site?site=second").await["lifetime"], json!({"pv": 2, "uv": 1}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nightly_job_that_is_not_due_does_not_fail_for_want_of_postgres() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    replica.kill();
    rig.postgres.kill();
    replica.set("HITMETER_CHECKPOINT_SECONDS", "1");
    replica.restart();
    let failures =
        |job: &str| replica.log().lines().filter(|line| line.contains("a job failed") && line.contains(job)).count();
    // All jobs are considered at the scheduler's first tick.
    eventually("two checkpoints have failed", async || failures("checkpoint") >= 2).await;
    assert_eq!(failures("archive"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_refuses_or_that_the_folder_has_not_known_still_stops_the_start() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    rig.redis().command(&["ACL", "SETUSER", "default", ">secret"]).await;
    assert!(replica.refused_start().await.contains("REDIS_URL"));
    rig.redis().restart();

    rig.postgres.kill();
    replica.set("DATABASE_URL", &format!("{}_other", rig.database_url));
    assert!(replica.refused_start().await.contains("DATABASE_URL"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_comes_back_empty_is_left_for_its_backup() {
    let (postgres, redis) = (Postgres::start(), Redis::start());
    let database_url = postgres.create_database().await;
    let replica = Replica::start(&database_url, &redis.url(), &[]);
    replica.kill();
    let sql = async |statement: &str| super::rig::sql(&database_url, statement).await;
    sql("ALTER SCHEMA public RENAME TO backup; CREATE SCHEMA public").await;
    postgres.kill();
    replica.restart();
    assert_eq!(hit(&replica.api, "/a").await, "counted");

    postgres.restart();
    eventually("it says why it waits", async || replica.log().contains("not the one that this data folder knows"))
        .await;
    assert_eq!(sql("SELECT FROM pg_tables WHERE schemaname = 'public'").await, 0);
    sql("DROP SCHEMA public; ALTER SCHEMA backup RENAME TO public").await;
    assert_eq!(lifetime_pv(&replica.api).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_data_folder_never_starts_without_redis() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    let last_known = replica.spool_folder().with_file_name("last-known.json");
    replica.kill();
    rig.redis().kill();
    fs::remove_file(&last_known).unwrap();
    fs::remove_dir_all(replica.spool_folder()).unwrap();
    for _ in 0..2 {
        assert!(replica.refused_start().await.contains("REDIS_URL"));
    }
}
