//! Runs the commands of the manual, as they are printed there.

use std::env;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::jobs::assert_same;
use super::rig::{Replica, Rig};
use crate::harness::ADMIN_KEY;
use crate::harness::stores::{Postgres, Redis};
use crate::manual::block;

/// Runs the API page's block, which sets the variables, and then the one under `heading`.
fn follow_the_manual(heading: &str, folder: &Path, hitmeter_url: &str, database_url: &str) {
    let variables = block("api.md", "API", "sh").with("http://127.0.0.1:8080", hitmeter_url).with("hm_...", ADMIN_KEY);
    let commands = variables.text + &block("operations.md", heading, "sh").text;
    let programs = Postgres::program("pg_dump").with_file_name("");
    let output = Command::new("sh")
        .args(["-euc", &commands])
        .env_clear()
        .current_dir(folder)
        .env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()))
        .env("DATABASE_URL", database_url)
        .output()
        .unwrap();
    assert!(output.status.success(), "{commands}{output:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_restored_into_empty_stores_gives_the_same_answers() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    let key = api.post("/admin/keys", json!({"site": "second", "scope": "read"})).await.body;
    rig.send_some(0).await;
    api.run_job("reconcile").await;
    api.run_job("archive").await;
    rig.send_some(0).await;
    let returning = json!({"visitor": "returning", "at": rig.ledger.opened_at.timestamp()});
    api.post("/view/kept", &returning).await.into_result().unwrap();
    let before = rig.answers(api).await;

    let folder = tempfile::tempdir().unwrap();
    follow_the_manual("Back up", folder.path(), &api.url, &rig.database_url);
    let (database_url, redis) = (Postgres::shared().create_database().await, Redis::start());
    follow_the_manual("Restore", folder.path(), &api.url, &database_url);
    let restored = Replica::start(&database_url, &redis.url(), &[]);

    assert_same(&before, &rig.answers(&restored.api).await, "after the restore");
    let reader = restored.api.with_key(key["key"].as_str().unwrap());
    assert_eq!(reader.get("/stats/daily").await.status, Some(200));
    let view = restored.api.post("/view/kept", &returning).await.body;
    assert_eq!((&view["views"], &view["pv"]), (&json!(1), &json!(2)));
}
