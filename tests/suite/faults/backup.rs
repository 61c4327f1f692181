//! Backups and restores beside running servers. The manual's commands run as they are printed there.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use reqwest::Method;
use serde_json::json;

use super::jobs::assert_same;
use super::rig::{Clients, Replica, Rig};
use super::write_ahead::{count, used};
use crate::harness::stores::{Postgres, Redis, Step};
use crate::harness::{eventually, retrying};
use crate::manual::{block, run_script};

/// Runs the block under `heading` with a server's settings.
async fn follow_the_manual(heading: &str, folder: &Path, database_url: &str, redis_url: &str) {
    let settings = [("DATABASE_URL", database_url), ("REDIS_URL", redis_url)];
    run_script(&block("operations.md", heading, "sh").text, folder, &settings).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_restored_under_a_new_server_gives_the_same_answers() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    let key = api.post("/admin/keys", json!({"site": "second", "scope": "read"})).await.body;
    rig.send_some(0).await;
    api.run_job("reconcile").await;
    api.run_job("archive").await;
    rig.send_some(0).await;
    let returning = json!({"visitor": "returning", "at": rig.oracle.opened_at.timestamp()});
    api.post("/view/kept", &returning).await.into_result().unwrap();
    let before = rig.answers(api).await;

    let folder = tempfile::tempdir().unwrap();
    follow_the_manual("Back up", folder.path(), &rig.database_url, &rig.redis().url()).await;
    let (database_url, redis) = (Postgres::shared().create_database().await, Redis::start());
    let restored = Replica::start(&database_url, &redis.url(), &[]);
    follow_the_manual("Restore", folder.path(), &database_url, &redis.url()).await;

    let reader = restored.api.with_key(key["key"].as_str().unwrap());
    retrying(async || reader.get("/stats/daily").await.into_result()).await;
    assert_same(&before, &rig.answers(&restored.api).await, "after the restore");
    let view = restored.api.post("/view/kept", &returning).await.body;
    assert_eq!((&view["views"], &view["pv"]), (&json!(1), &json!(2)));
    restored.api.run_job("reconcile").await;
    assert_eq!(restored.api.read("/view/kept").await["pv"], 2);
}

/// Redis still has what was counted since the backup, so nothing is lost.
#[tokio::test(flavor = "multi_thread")]
async fn a_backup_under_load_and_what_redis_has_not_saved_make_the_whole() {
    let rig = Rig::start(2).await;
    let (folder, load) = (tempfile::tempdir().unwrap(), rig.load(Clients::Beacons));
    load.advance(500).await;
    follow_the_manual("Back up", folder.path(), &rig.database_url, &rig.redis().url()).await;
    load.advance(500).await;
    load.finish().await;

    // The servers' own queries would deadlock with the restore.
    rig.proxies.iter().for_each(|proxies| proxies.postgres.cut());
    rig.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await;
    rig.proxies.iter().for_each(|proxies| proxies.postgres.restore());
    follow_the_manual("Restore", folder.path(), &rig.database_url, &rig.redis().url()).await;
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_that_is_killed_before_its_commit_changes_nothing_and_loses_no_event_meanwhile() {
    let rig = Rig::start(2).await;
    let (folder, witness) = (tempfile::tempdir().unwrap(), rig.api(1));
    rig.send_some(1).await;
    let file = folder.path().join("made").display().to_string();
    assert!(rig.replicas[0].beside(&["backup", &file]).output().unwrap().status.success());
    rig.send_some(1).await;
    rig.replicas[0].stop();

    for statement in ["TRUNCATE installation", "COPY \"tallies\"", "CREATE INDEX", "ANALYZE"] {
        let held = rig.proxies[0].postgres.hold_at(Step::after(1).containing(statement));
        let mut restore = rig.replicas[0].beside(&["restore", &file, "--replace"]).spawn().unwrap();
        let held = held.await.unwrap();
        assert_eq!(witness.post("/count/sources", json!({"src_ip": "203.0.113.7"})).await.body["status"], "queued");
        restore.kill().unwrap();
        restore.wait().unwrap();
        drop(held);
        rig.audit_through(witness).await;
    }
    assert_eq!(witness.read("/stats/intake").await["counters"]["sources"]["counted"], 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_arrives_during_a_restore_counts_and_what_it_dropped_can_be_sent_again() {
    let rig = Rig::start(2).await;
    let (api, replica) = (rig.api(1), &rig.replicas[0]);
    assert_eq!(count(api, "in the backup", 1).await, "counted");
    let backup = replica.beside(&["backup", "-"]).output().unwrap().stdout;
    assert_eq!(count(api, "dropped once saved", 10).await, "counted");
    api.run_job("checkpoint").await;
    assert_eq!(count(api, "dropped unsaved", 100).await, "counted");
    let before = rig.redis().snapshot().await;

    // The command has started. It is slow to reach Postgres, and then its file is slow to come.
    let held = rig.proxies[0].postgres.hold_at(Step::before(1).containing("server_encoding"));
    let mut restore = replica.beside(&["restore", "-", "--replace"]).stdin(Stdio::piped()).spawn().unwrap();
    let held = held.await.unwrap();
    assert_eq!(count(api, "at its start", 10_000).await, "counted");
    held.release();
    eventually("the restore has begun", async || api.get("/stats/daily").await.status == Some(503)).await;
    assert_eq!(count(api, "during", 1000).await, "queued");
    assert!(api.try_job("checkpoint").await.unwrap_err().contains("being restored"));
    let erasure = api.request(Method::DELETE, "/admin/counters/usage/data?label.user=ann", String::new()).await;
    assert_eq!(erasure.status, Some(503), "the restore would undo it");
    restore.stdin.take().unwrap().write_all(&backup).unwrap();
    assert!(restore.wait().unwrap().success());
    assert_eq!(used(api).await, 11_001);
    rig.redis().restart_from(Some(&before));
    assert_eq!(used(api).await, 11_001);

    eventually("the writer has found Redis", async || api.get("/readyz").await.body["redis"] == "up").await;
    let again = [("in the backup", 1), ("dropped once saved", 10), ("dropped unsaved", 100), ("during", 1000)];
    for ((id, n), status) in again.into_iter().zip(["duplicate", "counted", "counted", "duplicate"]) {
        assert_eq!(count(api, id, n).await, status, "{id}");
    }
    assert_eq!(used(api).await, 11_111);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_arrives_during_a_restore_goes_to_the_site_of_its_name_though_that_was_purged_since_the_backup() {
    let rig = Rig::start(1).await;
    let (api, replica) = (rig.api(0), &rig.replicas[0]);
    assert_eq!(count(api, "in the backup", 1).await, "counted");
    let backup = replica.beside(&["backup", "-"]).output().unwrap().stdout;
    api.delete("/admin/sites/default/data").await;
    assert_eq!(count(api, "dropped", 10).await, "counted");

    let mut restore = replica.beside(&["restore", "-", "--replace"]).stdin(Stdio::piped()).spawn().unwrap();
    eventually("the restore has begun", async || api.get("/stats/daily").await.status == Some(503)).await;
    assert_eq!(count(api, "during", 100).await, "queued");
    restore.stdin.take().unwrap().write_all(&backup).unwrap();
    assert!(restore.wait().unwrap().success());
    replica.replayed().await;
    eventually("the backup's site is shown", async || used(api).await == 101).await;
}
