//! An older dump of Postgres, restored under a Redis and a spool that went on.

use std::process::Command;

use serde_json::json;
use tempfile::NamedTempFile;

use super::rig::Rig;
use super::write_ahead::{count, usage, used};
use crate::harness::eventually;
use crate::harness::stores::Postgres;

fn dump(rig: &Rig) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let mut pg_dump = Command::new(Postgres::program("pg_dump"));
    assert!(
        pg_dump.args(["--format=custom", "--file"]).arg(file.path()).arg(&rig.database_url).status().unwrap().success()
    );
    file
}

async fn restore(rig: &Rig, dump: &NamedTempFile) {
    rig.replicas[0].kill();
    rig.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await;
    let mut pg_restore = Command::new(Postgres::program("pg_restore"));
    assert!(pg_restore.args(["--dbname", &rig.database_url]).arg(dump.path()).status().unwrap().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_site_made_after_a_restore_never_sees_the_data_of_a_lost_one() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    let backup = dump(&rig);
    api.put("/admin/sites/lost", &json!({})).await;
    api.post("/view/private?site=lost", "").await.into_result().unwrap();
    assert_eq!(api.post("/hit?site=lost&url=/in-redis", "").await.status, Some(200));
    rig.redis_proxy(0).cut();
    assert_eq!(api.post("/hit?site=lost&url=/in-the-spool", "").await.status, Some(202));

    restore(&rig, &backup).await;
    rig.redis_proxy(0).restore();
    let findings = String::from_utf8(replica.doctor(&[]).stdout).unwrap();
    assert!(replica.beside(&["site", "set", "new"]).output().unwrap().status.success());
    replica.restart();
    replica.replayed().await;
    assert_eq!(api.read("/stats/top/page?site=new").await["rows"], json!([]));
    assert_eq!(api.read("/view/private?site=new").await["pv"], 0);

    assert!(findings.contains("Redis is ahead of Postgres"), "{findings}");
    assert!(replica.log().contains("Redis is ahead of Postgres"));
    api.run_job("checkpoint").await;
    assert_eq!(rig.redis().ask::<Vec<String>>(&["KEYS", "*/in-redis"]).await, [""; 0]);
    assert!(!String::from_utf8(replica.doctor(&[]).stdout).unwrap().contains("ahead"));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_restore_an_articles_total_is_what_the_stores_hold() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    let view = async || api.post("/view/a", "").await.into_result().unwrap()["pv"].clone();
    view().await;
    api.run_job("checkpoint").await;
    let backup = dump(&rig);
    api.put("/admin/articles/a", &json!({"base": {"pv": 100}})).await;
    view().await;
    api.run_job("checkpoint").await;
    eventually("the spool is cut", async || replica.spooled().is_empty()).await;
    assert_eq!(view().await, 103);

    restore(&rig, &backup).await;
    replica.restart();
    // The backup's view, and the one that Redis had not saved.
    assert_eq!(api.read("/view/a").await["pv"], 2);
    assert!(replica.log().contains("Postgres lacks events that were saved for site default"));
    assert_eq!(view().await, 3);
    api.run_job("reconcile").await;
    assert_eq!(api.read("/view/a").await["pv"], 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_counter_made_after_a_restore_never_shows_the_counts_of_a_lost_one() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    let definition = json!({"labels": ["file"], "keep": [{"step": "day", "days": null}]});
    let backup = dump(&rig);
    api.put("/admin/counters/lost", &definition).await;
    assert_eq!(api.post("/count/lost?label.file=unsaved", "").await.status, Some(200));
    rig.redis_proxy(0).cut();
    assert_eq!(api.post("/count/lost?label.file=spooled", "").await.status, Some(202));

    restore(&rig, &backup).await;
    rig.redis_proxy(0).restore();
    replica.restart();
    replica.replayed().await;
    let names = ["usage", "sources", "d", "c", "b", "a"];
    for name in &names[2..] {
        api.put(&format!("/admin/counters/{name}"), &definition).await;
        assert_eq!(api.read(&format!("/stats/counters/{name}")).await["total"], 0, "{name}");
    }
    let site = api.read("/stats/site").await;
    let listed: Vec<_> = site["counters"].as_array().unwrap().iter().map(|counter| &counter["counter"]).collect();
    assert_eq!(listed, names, "counters are listed in the order in which they were made");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_counts_that_a_dump_lacks_can_be_sent_again() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    assert_eq!(count(api, "in the dump", 1).await, "counted");
    api.run_job("checkpoint").await;
    let backup = dump(&rig);
    assert_eq!(count(api, "lost", 10).await, "counted");
    replica.stop();

    restore(&rig, &backup).await;
    replica.restart();
    assert_eq!([count(api, "in the dump", 1).await, count(api, "lost", 10).await], ["duplicate", "counted"]);
    assert_eq!(used(api).await, 11);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_site_notices_a_restore_when_it_is_first_written_or_read() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    let count = async || api.post("/count/usage?site=written", usage("lost", 1)).await.body["status"].clone();
    for site in ["written", "read"] {
        api.put(&format!("/admin/sites/{site}"), &json!({})).await;
    }
    api.post("/view/a?site=read", "").await.into_result().unwrap();
    api.run_job("checkpoint").await;
    let backup = dump(&rig);
    assert_eq!(count().await, "counted");
    api.put("/admin/articles/a?site=read", &json!({"base": {"pv": 100}})).await;
    assert_eq!(api.read("/view/a?site=read").await["pv"], 101);
    replica.stop();

    restore(&rig, &backup).await;
    replica.restart();
    assert_eq!([count().await, count().await], ["counted", "duplicate"]);
    assert!(replica.log().contains("Postgres lacks events that were saved for site written"));
    assert_eq!(api.read("/view/a?site=read").await["pv"], 1);
}
