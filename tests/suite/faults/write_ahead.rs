//! An answered event survives the loss of Redis's data, and no read is too low meanwhile.

use std::fs;

use serde_json::{Value, json};

use super::outages::{hit, lifetime_pv};
use super::rig::{Api, Live, Rig};
use crate::harness::stores::{Redis, Step};
use crate::harness::{eventually, retrying};

pub fn usage(id: &str, n: i64) -> Value {
    json!({"id": id, "n": n, "labels": {"user": "ann", "action": "call"}})
}

pub async fn count(api: &Api, id: &str, n: i64) -> String {
    let answer = api.post("/count/usage", usage(id, n)).await;
    answer.body["status"].as_str().or(answer.body["error"]["code"].as_str()).unwrap().to_owned()
}

pub async fn used(api: &Api) -> i64 {
    api.read("/stats/counters/usage").await["total"].as_i64().unwrap()
}

async fn rig_without_an_aof(replicas: usize) -> Rig {
    Rig::start_with(Live::Single(Redis::start_with(&["--appendonly", "no"])), replicas, &[]).await
}

async fn assert_waits_for(api: &Api, path: &str, replica: &str) {
    let answer = api.get(path).await;
    assert_eq!((answer.status, &answer.body["error"]["code"]), (Some(503), &json!("catching_up")), "{answer:?}");
    assert!(answer.body["error"]["message"].as_str().unwrap().contains(replica), "{answer:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_when_redis_is_killed_emptied_or_rolled_back() {
    let rig = rig_without_an_aof(2).await;
    let send = async || tokio::join!(rig.send_some(0), rig.send_some(1));
    send().await;
    let old = rig.redis().snapshot().await;
    send().await;
    rig.redis().restart_from(None);
    rig.audit().await;

    send().await;
    rig.api(0).run_job("checkpoint").await;
    send().await;
    rig.redis().command(&["FLUSHALL"]).await;
    rig.audit().await;

    // Its events have since been saved under other generations.
    rig.redis().restart_from(Some(&old));
    send().await;
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_power_cut_loses_nothing_though_redis_keeps_nothing() {
    let rig = rig_without_an_aof(1).await;
    rig.send_some(0).await;
    rig.replicas[0].kill();
    rig.postgres.restart();
    rig.redis().restart_from(None);
    rig.replicas[0].restart();
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn events_that_nobody_reads_come_back_by_themselves() {
    let rig = rig_without_an_aof(1).await;
    assert_eq!(hit(rig.api(0), "/a").await, "counted");
    rig.redis().command(&["FLUSHALL"]).await;
    let is_back = async || !rig.redis().ask::<Vec<String>>(&["KEYS", "*:chunks"]).await.is_empty();
    eventually("Redis has the hit again", is_back).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_gives_each_event_the_outcome_that_its_client_was_told() {
    let rig = rig_without_an_aof(1).await;
    let (api, stranger) = (rig.api(0), rig.api(0).without_key());
    api.put("/admin/sites/default", &json!({"max_new_articles_per_day": 1, "max_values_per_day": 1})).await;
    let status = async |path: &str| stranger.post(path, "").await.body["status"].as_str().unwrap().to_owned();
    let saved = [status("/view/first").await, status("/hit?url=/first&id=x").await];
    assert_eq!(saved, ["counted", "counted"]);
    // So the caps and the keyless id that decide the next answers are in neither the spool nor Postgres.
    api.run_job("checkpoint").await;
    let unsaved =
        [status("/view/second").await, status("/hit?url=/first&id=x").await, status("/hit?url=/second").await];
    assert_eq!(unsaved, ["over_limit", "duplicate", "counted"]);
    let figures =
        async || [api.read("/stats/top/page").await, api.read("/stats/intake").await, api.read("/view/second").await];
    let before = figures().await;

    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(figures().await, before);
    assert!(before[0].to_string().contains("(other)"), "{}", before[0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_keyed_id_outlives_redis_and_other_content_under_it_is_a_conflict() {
    let rig = rig_without_an_aof(2).await;
    assert_eq!(count(rig.api(0), "saved", 5).await, "counted");
    rig.api(0).run_job("checkpoint").await;
    assert_eq!(count(rig.api(0), "unsaved", 7).await, "counted");
    for _ in 0..2 {
        rig.redis().command(&["FLUSHALL"]).await;
        for (id, n, status) in [("saved", 5, "duplicate"), ("saved", 6, "conflict")] {
            assert_eq!(count(rig.api(1), id, n).await, status, "{id} {n}");
        }
        assert_eq!(used(rig.api(1)).await, 12);
        assert_eq!(count(rig.api(1), "unsaved", 7).await, "duplicate");
    }
    assert_eq!(used(rig.api(0)).await, 12);
}

#[tokio::test(flavor = "multi_thread")]
async fn ids_that_are_used_again_before_their_replay_count_once_for_each_content() {
    let rig = rig_without_an_aof(2).await;
    assert_eq!([count(rig.api(0), "a", 1).await, count(rig.api(0), "b", 10).await], ["counted"; 2]);
    rig.replicas[0].kill();
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!([count(rig.api(1), "a", 1).await, count(rig.api(1), "b", 100).await], ["counted"; 2]);
    rig.replicas[0].restart();
    assert_eq!(used(rig.api(1)).await, 111);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_was_never_answered_is_not_replayed_beside_its_retry_however_late() {
    let rig = Rig::start(2).await;
    assert_eq!(hit(rig.api(0), "/first").await, "counted");
    let event = json!({"id": "x", "url": "/retried"});
    let held = rig.redis_proxy(0).hold_at(Step::before(1).containing("/retried"));
    let kill = async { held.await.map(|_held| rig.replicas[0].kill()).unwrap() };
    assert_eq!(tokio::join!(rig.api(0).post("/hit", &event), kill).0.status, None);
    assert_eq!(rig.api(1).post("/hit", &event).await.body["status"], "counted");
    // Expires the retry ids, as a day's wait would.
    let ids: Vec<Vec<u8>> = rig.redis().ask(&["KEYS", "*:id:*"]).await;
    assert_eq!(ids.len(), 1);
    rig.redis().command(&["EVAL", "return redis.call('DEL', unpack(redis.call('KEYS', '*:id:*')))", "0"]).await;

    rig.replicas[0].restart();
    rig.replicas[0].replayed().await;
    assert_eq!(lifetime_pv(rig.api(1)).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_loss_reads_wait_for_a_killed_replica_and_not_for_one_that_stopped() {
    let rig = rig_without_an_aof(3).await;
    for replica in 0..3 {
        assert_eq!(rig.api(replica).post("/view/a", "").await.body["status"], "counted");
    }
    rig.replicas[1].stop();
    assert_eq!(rig.api(0).post("/view/a", "").await.body["pv"], 4);
    rig.replicas[0].kill();
    rig.redis().command(&["FLUSHALL"]).await;
    let (api, killed) = (rig.api(2), rig.replicas[0].name());
    tokio::join!(assert_waits_for(api, "/stats/daily", &killed), assert_waits_for(api, "/view/a", &killed));
    let view = api.post("/view/a", "").await.body;
    assert_eq!((&view["status"], &view["pv"]), (&json!("counted"), &Value::Null));

    rig.replicas[0].restart();
    assert_eq!(api.read("/view/a").await["pv"], 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_and_a_backup_wait_for_queued_counts_until_their_replica_is_forgotten() {
    let rig = Rig::start(2).await;
    let (dead, other) = (&rig.replicas[0], &rig.replicas[1]);
    assert_eq!(count(&dead.api, "in Redis", 1).await, "counted");
    rig.redis_proxy(0).cut();
    assert_eq!(count(&dead.api, "queued", 10).await, "queued");
    dead.kill();

    let (name, file) = (dead.name(), other.folder().join("backup").display().to_string());
    let backup = ["backup", &file];
    let ((), backup) =
        tokio::join!(assert_waits_for(&other.api, "/stats/counters/usage", &name), other.try_command(&backup));
    assert!(backup.unwrap_err().contains(&name) && !fs::exists(&file).unwrap());
    let listed = other.try_command(&["replica", "list"]).await.unwrap();
    assert!(listed.lines().any(|line| line.starts_with(&name) && line.ends_with("\tdefault")), "{listed}");
    assert!(String::from_utf8(other.doctor(&[]).stdout).unwrap().contains(&format!("replica forget {name}")));

    assert!(other.try_command(&["replica", "forget", "nobody"]).await.unwrap_err().contains("no replica"));
    other.try_command(&["replica", "forget", &name]).await.unwrap();
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(used(&other.api).await, 1);

    rig.redis_proxy(0).restore();
    dead.restart();
    dead.replayed().await;
    assert_eq!(used(&other.api).await, 11);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_forgets_a_silent_replica_once_its_events_are_saved() {
    let rig = rig_without_an_aof(2).await;
    let (silent, other) = (&rig.replicas[0], &rig.replicas[1]);
    let is_listed = async || other.try_command(&["replica", "list"]).await.unwrap().contains(&silent.name());
    let fall_silent = async || {
        silent.kill();
        rig.sql(&format!("UPDATE replicas SET seen_at = '2000-01-01' WHERE name = '{}'", silent.name())).await;
    };
    assert_eq!(hit(&silent.api, "/lost-by-redis").await, "counted");
    fall_silent().await;
    rig.redis().command(&["FLUSHALL"]).await;
    other.api.run_job("checkpoint").await;
    assert!(is_listed().await);

    silent.restart();
    assert_eq!(lifetime_pv(&other.api).await, 1);
    assert_eq!(lifetime_pv_of_second(&other.api).await, 0);
    fall_silent().await;
    other.api.run_job("checkpoint").await;
    assert!(!is_listed().await);
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(lifetime_pv(&other.api).await, 1);
}

async fn lifetime_pv_of_second(api: &Api) -> u64 {
    api.read("/stats/site?site=second").await["lifetime"]["pv"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_on_the_same_data_folder_replays_for_one_that_was_killed() {
    let rig = rig_without_an_aof(2).await;
    let (killed, sibling) = (&rig.replicas[0], &rig.replicas[1]);
    sibling.stop();
    sibling.set("HITMETER_DATA_DIR", killed.folder().to_str().unwrap());
    sibling.restart();
    assert_ne!(sibling.name(), killed.name());
    assert_eq!(hit(&killed.api, "/a").await, "counted");
    killed.kill();
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(lifetime_pv(&sibling.api).await, 1);

    sibling.api.run_job("checkpoint").await;
    let is_gone = async || !sibling.try_command(&["replica", "list"]).await.unwrap().contains(&killed.name());
    eventually("the killed replica is no longer listed", is_gone).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_spool_keeps_an_event_until_any_replica_has_saved_it() {
    let rig = Rig::start(2).await;
    assert_eq!(hit(rig.api(0), "/a").await, "counted");
    assert_eq!(rig.replicas[0].spooled().len(), 1);
    assert!(rig.api(0).metric("hitmeter_spool_used_bytes").await > 0);
    assert_eq!(rig.api(0).metric("hitmeter_spool_bytes").await, 0);
    rig.api(1).run_job("checkpoint").await;
    eventually("the spool is cut", async || rig.replicas[0].spooled().is_empty()).await;
    assert_eq!(rig.api(0).metric("hitmeter_spool_used_bytes").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_room_in_the_spool_an_event_is_saved_before_its_answer_or_refused() {
    let rig = Rig::start_with(Live::Single(Redis::start()), 1, &[("HITMETER_SPOOL_MIB", "0")]).await;
    let api = rig.api(0);
    assert_eq!(hit(api, "/a").await, "counted");
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(lifetime_pv(api).await, 1);

    rig.postgres.kill();
    eventually("it is not ready", async || api.get("/readyz").await.status == Some(503)).await;
    assert_eq!(api.post("/hit", "").await.body["error"]["code"], "spool_full");
    rig.postgres.restart();
    retrying(async || api.get("/readyz").await.into_result()).await;
    assert_eq!(lifetime_pv(api).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_are_on_disk_again_as_soon_as_the_spool_has_been_deleted() {
    let rig = rig_without_an_aof(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    assert_eq!(hit(api, "/before").await, "counted");
    fs::remove_dir_all(replica.spool_folder()).unwrap();
    for page in ["/finds-it-gone", "/after"] {
        assert_eq!(hit(api, page).await, "counted");
    }
    replica.kill();
    rig.redis().restart_from(None);
    replica.restart();
    assert_eq!(lifetime_pv(api).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gap_below_a_mark_is_refused_and_filled_from_the_spool() {
    let redis = Redis::start_with(&["--appendonly", "no", "--enable-debug-command", "yes"]);
    let rig = Rig::start_with(Live::Single(redis), 1, &[]).await;
    let api = rig.api(0);
    assert_eq!(hit(api, "/kept").await, "counted");
    rig.redis().command(&["SAVE"]).await;
    let old = fs::read(rig.redis().folder().join("dump.rdb")).unwrap();
    assert_eq!(hit(api, "/lost").await, "counted");
    // Redis goes back in time without a restart, and so without any other sign.
    fs::write(rig.redis().folder().join("dump.rdb"), old).unwrap();
    rig.redis().command(&["DEBUG", "RELOAD", "NOSAVE"]).await;
    assert_eq!(hit(api, "/above-the-gap").await, "counted");
    assert_eq!(lifetime_pv(api).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redis_that_evicts_is_refused_at_the_start() {
    let rig = Rig::start(1).await;
    rig.redis().command(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]).await;
    rig.redis().command(&["CONFIG", "SET", "maxmemory", "1gb"]).await;
    assert!(rig.replicas[0].refused_start().await.contains("set `maxmemory-policy noeviction`"));
}
