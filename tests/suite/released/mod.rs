//! What a release stored opens, whole, in every later one. `tests/samples/README.md` says how to add
//! a release.

mod detail;
mod format_one;
mod interrupted;
mod later_story;
mod old_replicas;
mod rows;
pub mod sample;
mod spelling;
mod story;

use std::fs;
use std::path::{Path, PathBuf};

use sample::Upgrade;
use serde_json::json;

use crate::cli::command::Hitmeter;
use crate::faults::rig::sql;
use crate::harness::{TestApp, eventually};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");
const FIRST_RELEASE: &str = "0.1.0";
const SECOND_RELEASE: &str = "0.2.0";

fn sample_of(release: &str) -> PathBuf {
    Path::new(SAMPLES).join(release)
}

/// `app` runs on the sample in `folder`.
async fn assert_whole(app: &TestApp, folder: &Path) {
    story::assert_continues(app, &fs::read_to_string(folder.join("read-key")).unwrap()).await;
    assert_eq!(app.read("/admin/counters/usage").await["keep"][0]["days"], 100);
    if !folder.ends_with(FIRST_RELEASE) {
        later_story::assert_continues(app).await;
    }
    for old_cache in ["*:totals", "*:readers:*"] {
        assert_eq!(app.redis().ask::<Vec<String>>(&["KEYS", old_cache]).await, [""; 0]);
    }
}

async fn assert_opens(folder: &Path) {
    for upgrade in [Upgrade::RedisKeptRunning, Upgrade::RedisRestarted] {
        assert_whole(&sample::open(folder, upgrade).await, folder).await;
    }
    if !folder.ends_with(FIRST_RELEASE) {
        later_story::assert_files_open(folder).await;
    }
}

#[tokio::test]
async fn the_sample_of_every_release_opens_whole() {
    let entries = fs::read_dir(SAMPLES).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        println!("opening {}", release.display());
        assert_opens(&release).await;
    }
}

#[tokio::test]
async fn a_site_of_release_one_keeps_no_detail_until_its_owner_says_so() {
    let app = sample::open(&sample_of(FIRST_RELEASE), Upgrade::RedisRestarted).await;
    app.put_site("default", json!({"public": true})).await;
    app.post("/hit").await.outcome("counted");
    app.post("/event?name=Signup").await.outcome("counted");
    app.run_job("persist").await;
    assert_eq!(app.read("/admin/sites/default").await["detail_days"], 0);
    assert_eq!(sql(app.database_url(), "SELECT FROM detail").await, 0);
    assert_eq!(app.read("/stats/site").await["detail_from"], json!(null));
    assert_eq!(app.put_site("new", json!({})).await["detail_days"], 760);

    app.put_site("default", json!({"detail_days": null})).await;
    app.set_time("2025-06-19T12:00:00Z");
    app.post("/hit").await.outcome("counted");
    assert_eq!(app.read("/stats/site").await["detail_from"], "2025-06-19");
    assert_eq!(app.read("/stats/query").await["total"], json!({"pv": 1, "uv": 1}));
    for counted_before in ["2025-06-16", "2025-06-17", "2025-06-18"] {
        app.get(&format!("/stats/query?date={counted_before}")).admin().await.error(400, "resolution_unavailable");
    }
}

#[tokio::test]
async fn an_old_backup_is_restored_under_a_running_server_of_its_installation() {
    let folder = sample_of(SECOND_RELEASE);
    let app = sample::open(&folder, Upgrade::RedisRestarted).await;
    app.replayed().await;
    let backup = folder.join("hitmeter.backup");
    Hitmeter::beside(&app, "restore --replace").arg(backup.to_str().unwrap()).run().await.succeeds();
    eventually("the server reads again", async || app.get("/stats/daily?site=shop").admin().await.status == 200).await;
    let old_chunks = async || sql(app.database_url(), "SELECT FROM detail WHERE format = 1").await;
    eventually("the server converts the restored detail unasked", async || old_chunks().await == 0).await;
    later_story::assert_figures(&app, 1).await;
    let key = fs::read_to_string(folder.join("read-key")).unwrap();
    app.get("/stats/daily").key(&key).await.ok();
}

#[tokio::test]
async fn a_person_in_old_detail_is_erased_and_stays_so_when_an_old_backup_is_restored() {
    let folder = sample_of(SECOND_RELEASE);
    let app = sample::open(&folder, Upgrade::RedisRestarted).await;
    app.replayed().await;
    let erase = || app.delete("/admin/people?site=shop&visitor=ann").admin();
    erase().await.assert_status(204);
    let restore = Hitmeter::beside(&app, "restore --replace").arg(folder.join("hitmeter.backup").to_str().unwrap());
    restore.run().await.succeeds().says("of people");
    eventually("the server reads again", async || app.get("/stats/query?site=shop").admin().await.status == 200).await;
    erase().await.error(404, "not_found");
}

#[tokio::test]
async fn what_a_restore_drops_can_be_sent_again_also_when_the_restore_is_the_first_to_upgrade() {
    let folder = sample_of(SECOND_RELEASE);
    let mut app = sample::load(&folder, Upgrade::RedisKeptRunning).await;
    // As after a stop that saved everything, Redis has retry ids and no generation.
    for pattern in ["*:g:*", "*:generations"] {
        for key in app.redis().ask::<Vec<Vec<u8>>>(&["KEYS", pattern]).await {
            let mut redis = redis::Client::open(app.redis().url()).unwrap().get_connection().unwrap();
            redis::cmd("DEL").arg(key).exec(&mut redis).unwrap();
        }
    }
    let backup = folder.join("hitmeter.backup");
    Hitmeter::beside(&app, "restore --replace").arg(backup.to_str().unwrap()).run().await.succeeds();
    app.restart().await;
    app.post("/hit").admin().json(story::hit("unsaved")).await.outcome("counted");
}

#[tokio::test]
async fn a_site_with_damaged_keys_in_redis_is_put_off_and_keeps_no_later_start_waiting_for_redis() {
    let mut app = sample::load(&sample_of(SECOND_RELEASE), Upgrade::RedisRestarted).await;
    let list = app.redis().ask::<Vec<String>>(&["KEYS", "*.1}:generations"]).await.remove(0);
    app.redis().command(&["SET", &list, "not a list"]).await;
    app.restart().await;
    app.read("/stats/daily?site=shop").await;
    assert_eq!(sql(app.database_url(), "SELECT FROM sites_to_upgrade WHERE site = 1").await, 1);
    assert_eq!(sql(app.database_url(), "TABLE sites_to_upgrade").await, 1);

    app.redis().kill();
    app.restart().await;
    app.post("/hit?site=shop").admin().await.assert_status(202);
}

#[tokio::test]
async fn a_sample_of_this_version_opens_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let folder =
        std::env::var_os("KEEP_SAMPLE_AS").map_or(scratch.path().join("new"), |name| Path::new(SAMPLES).join(name));
    fs::create_dir(&folder).expect("a name that no sample has");
    let (app, key) = story::begin(&folder).await;
    sample::write(app, &folder).await;
    fs::write(folder.join("read-key"), key).unwrap();
    assert_opens(&folder).await;
}
