//! `hitmeter backup` and `hitmeter restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::json;

use super::command::{Hitmeter, Outcome, save};
use super::private_stores::{DataDir, Serving};
use crate::api::answers::{usage, view_by, views};
use crate::faults::rig::sql;
use crate::harness::{NOW, TestApp};

async fn run(app: &TestApp, words: &str) -> Outcome {
    Hitmeter::beside(app, words).run().await
}

async fn backup_of(app: &TestApp) -> Vec<u8> {
    run(app, "backup made").await.succeeds().says("wrote");
    fs::read(app.data_dir().join("made")).unwrap()
}

#[tokio::test]
async fn a_database_with_data_is_replaced_only_when_told_and_its_server_goes_on() {
    let app = TestApp::start().await;
    let kept_key = app.create_key("default", "read").await;
    app.set_base("new", 10, 10).await;
    // None of this is saved when the backup begins, and the largest sum is kept in two rows.
    app.send("/views", [view_by("ann", "old", NOW)]).await;
    app.send("/hits", [json!({"url": "/kept"})]).await;
    app.send("/count/usage", vec![usage("ann", "call", 1_000_000_000_000_000, NOW); 3]).await;
    backup_of(&app).await;
    assert_eq!(fs::metadata(app.data_dir().join("made")).unwrap().permissions().mode() & 0o777, 0o600);

    let lost_key = app.create_key("default", "read").await;
    app.put_site("lost", json!({})).await;
    app.merge_articles("old", "new").await;
    app.send("/hits", [json!({"url": "/lost"})]).await;
    app.post("/view/old").admin().await.outcome("counted");
    sql(app.database_url(), "CREATE VIEW own AS TABLE traffic_daily").await;
    run(&app, "restore made").await.fails().says("has data (figures, sites, keys)").says("--replace");
    assert_eq!(views(&app, "old").await, json!([12, 12]));

    run(&app, "restore made --replace").await.succeeds().says("restored 1 site as of");
    assert_eq!(app.read("/stats/counters/usage").await["total"], 3_000_000_000_000_000_u64);
    assert_eq!([views(&app, "old").await, views(&app, "new").await], [json!([1, 1]), json!([10, 10])]);
    app.get("/stats/daily").key(&lost_key).await.error(401, "invalid_key");
    app.get("/stats/daily?site=lost").admin().await.error(404, "unknown_site");
    app.send("/hits", [json!({"url": "/kept"})]).await;
    app.run_job("persist").await;
    let pages = app.get("/stats/query?by=page&metrics=pv").key(&kept_key).await.ok();
    assert_eq!(pages["rows"], json!([{"page": "/kept", "pv": 2}]));
    assert_eq!(sql(app.database_url(), "SELECT FROM own WHERE pv = 2").await, 1);
}

#[tokio::test]
async fn a_restore_leaves_the_indexes_and_triggers_as_they_were() {
    const SCHEMA: &str = "SELECT indexdef AS part FROM pg_indexes WHERE schemaname = 'public'
                          UNION ALL SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger
                          UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint";
    let app = TestApp::start().await;
    backup_of(&app).await;
    sql(app.database_url(), &format!("CREATE TEMP TABLE t AS {SCHEMA}; CREATE TABLE before AS TABLE t")).await;
    run(&app, "restore made").await.succeeds();
    assert_eq!(sql(app.database_url(), &format!("TABLE before EXCEPT ({SCHEMA})")).await, 0);
}

#[tokio::test]
async fn a_count_that_only_redis_has_is_data_too() {
    let (source, target) = (TestApp::start().await, TestApp::start().await);
    target.send("/count/usage", [usage("ann", "call", 1, NOW)]).await;
    Hitmeter::beside(&target, "restore -").input(backup_of(&source).await).run().await.fails().says("(figures)");
}

#[tokio::test]
async fn a_damaged_or_foreign_file_is_refused_by_its_cause_and_changes_nothing() {
    let app = TestApp::start().await;
    app.send("/hits", (0..200).map(|n| json!({"url": format!("/{n}"), "visitor": n}))).await;
    let whole = backup_of(&app).await;
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let first_line = "hitmeter backup 1\n".len();
    let mut body = zstd::decode_all(&whole[first_line..]).unwrap();
    let migration = memchr::memmem::find(&body, br#""migration":"#).unwrap() + r#""migration":"#.len();
    body[migration] = b'9';
    let later = [&whole[..first_line], &zstd::encode_all(&body[..], 1).unwrap()].concat();

    for (content, cause) in [
        (flipped(whole.len() / 2), "damaged or cut short"),
        (flipped(whole.len() - 1), "damaged or cut short"),
        (whole[..whole.len() - 4].to_vec(), "damaged or cut short"),
        (whole[..whole.len() / 2].to_vec(), "damaged or cut short"),
        (whole[..first_line].to_vec(), "damaged or cut short"),
        ([&whole[..], &whole[..]].concat(), "damaged or cut short"),
        ([b"hitmeter backup 1\r\n", &whole[first_line..]].concat(), "give docker -T"),
        (b"hitmeter backup 2\n".to_vec(), "a later release"),
        (later, "a later release"),
        (Vec::new(), "it is empty"),
        (b"PGDMP\x01\x0e".to_vec(), "pg_restore"),
        (b"date,pv\n".to_vec(), "not made by `hitmeter backup`"),
    ] {
        save(&app, "bad", &content);
        run(&app, "restore bad --replace").await.fails().says("cannot restore bad").says(cause);
        Hitmeter::beside(&app, "restore - --replace").input(content).run().await.fails().says(cause);
    }
    assert_eq!(app.read("/stats/daily").await["total"]["pv"], 200);
}

#[tokio::test]
async fn a_backup_that_cannot_be_whole_fails_and_leaves_the_last_one() {
    let app = TestApp::start().await;
    let last = backup_of(&app).await;
    app.redis().kill();
    run(&app, "backup made").await.fails().says("cannot save the latest events");
    assert_eq!(fs::read(app.data_dir().join("made")).unwrap(), last);
    run(&app, "backup absent/made").await.fails().says("cannot write to");
    Hitmeter::new("backup -", DataDir::new().path()).run().await.fails().says("there are no stores in");
}

#[tokio::test]
async fn a_backup_moves_between_private_and_external_stores() {
    let (first, second) = (DataDir::new(), DataDir::new());
    let (key, file) = ("a-key-that-is-long-enough", first.path().join("made"));
    let serving = Serving::start_with_key(&first, key).await;
    assert_eq!(serving.view(key).await, 1);
    Hitmeter::new(&format!("backup {}", file.display()), first.path()).run().await.succeeds();
    assert_eq!(serving.view(key).await, 2);
    assert!(serving.end(Signal::SIGTERM).await);

    let mut app = TestApp::start().await;
    app.stop().await;
    run(&app, &format!("restore {}", file.display())).await.succeeds();
    app.restart().await;
    app.set_base("a", 0, 10).await;
    let piped = Hitmeter::beside(&app, "backup -").spawn().wait_with_output().await.unwrap().stdout;

    Hitmeter::new("init", second.path()).run().await.succeeds();
    Hitmeter::new("restore -", second.path()).input(piped).run().await.succeeds();
    assert_eq!(second.running_stores(), []);
    let again = Hitmeter::new(&format!("restore {}", file.display()), second.path()).run().await;
    again.fails().says(&format!("{}/stores has data", second.path().display()));
    let serving = Serving::start_with_key(&second, key).await;
    assert_eq!(serving.view(key).await, 12);
    assert!(serving.end(Signal::SIGTERM).await);
}
