//! Private stores that were copied carelessly, or damaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};

use super::command::{Hitmeter, Outcome};
use super::private_stores::{DataDir, Serving};
use crate::harness::ADMIN_KEY;

/// Serves, counts one view, stops, and gives the article's page views.
async fn count_a_view(data: &DataDir) -> u64 {
    let serving = Serving::start_with_key(data, ADMIN_KEY).await;
    let page_views = serving.view(ADMIN_KEY).await.as_u64().unwrap();
    assert!(serving.end(Signal::SIGTERM).await);
    page_views
}

async fn doctor(data: &DataDir) -> Outcome {
    Hitmeter::new("doctor", data.path()).run().await
}

fn shell(commands: &str, folder: &Path) {
    let output = Command::new("sh").args(["-ec", commands]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{commands}: {output:?}");
}

fn advised_command(refusal: &Outcome) -> &str {
    refusal.stderr.split('`').nth(1).unwrap_or_else(|| panic!("no command in {refusal:#?}"))
}

fn redis_file(data: &DataDir, ending: &str) -> PathBuf {
    let files = fs::read_dir(data.path().join("stores/redis/appendonlydir")).unwrap();
    files.map(|file| file.unwrap().path()).find(|path| path.to_str().unwrap().ends_with(ending)).unwrap()
}

fn append(path: &Path, parts: &[&[u8]]) {
    fs::write(path, [fs::read(path).unwrap(), parts.concat()].concat()).unwrap();
}

#[tokio::test]
async fn a_copy_without_its_owners_and_modes_is_mended_or_refused_with_the_command_that_mends_it() {
    let (original, copy) = (DataDir::new(), DataDir::new());
    assert_eq!(count_a_view(&original).await, 1);
    shell(&format!("cp -R '{}'/* . && chmod -R go+rX .", original.path().display()), copy.path());
    assert_eq!(count_a_view(&copy).await, 2);

    // Only root can make files that belong to another user.
    if Uid::effective().is_root() {
        let user = User::from_name("daemon").unwrap().unwrap();
        shell(&format!("cp '{}' hitmeter && chown daemon .", env!("CARGO_BIN_EXE_hitmeter")), copy.path());
        let binary = copy.path().join("hitmeter");
        let as_user = async |words| Hitmeter::of_binary(&binary, words, copy.path()).user(&user).run().await;
        as_user("doctor").await.fails().says("stores belongs to user root");
        let refusal = as_user("serve").await.fails().says("stores belongs to user root");
        shell(advised_command(&refusal), copy.path());
        as_user("doctor").await.succeeds();

        doctor(&copy).await.fails().says("stores belongs to user daemon");
        as_user("doctor").await.succeeds();
    }
}

#[tokio::test]
async fn a_failed_start_quotes_its_own_cause_is_tried_once_and_leaves_nothing_running() {
    let data = DataDir::new();
    count_a_view(&data).await;
    let log = data.path().join("stores/postgres.log");
    append(&log, &[b"FATAL:  terminating connection due to administrator command\n"]);
    fs::remove_file(data.path().join("stores/postgres/data/global/pg_control")).unwrap();
    let refusal = doctor(&data).await.fails().says("the private postgres does not start").says("pg_control");
    assert!(!refusal.stderr.contains("administrator command"), "{refusal:#?}");
    assert_eq!(fs::read_to_string(log).unwrap().matches("pg_control").count(), 1);
    assert_eq!(data.running_stores(), []);
}

#[tokio::test]
async fn a_database_that_turns_clients_away_is_not_waited_for() {
    let data = DataDir::new();
    count_a_view(&data).await;
    fs::write(data.path().join("stores/postgres/data/pg_hba.conf"), "local all all reject\n").unwrap();
    doctor(&data).await.fails().says("pg_hba.conf rejects connection");
    assert_eq!(data.running_stores(), []);
}

#[tokio::test]
async fn zeros_at_the_end_of_redis_log_are_cut_off_and_no_count_is_lost() {
    let data = DataDir::new();
    count_a_view(&data).await;
    let log = redis_file(&data, ".incr.aof");
    let whole = fs::read(&log).unwrap();
    append(&log, &[&[0; 4096]]);
    doctor(&data).await.succeeds().says("cut off the zeros").says("4096");
    assert!(fs::read(&log).unwrap().starts_with(&whole));

    let half_a_write = b"*1\r\n$5\r\nMULTI\r\n*1\r\n$8\r\nFLUSHALL\r\n*1\r\n$4\r\nEX";
    append(&log, &[half_a_write, &vec![0; 200_000]]);
    assert_eq!(count_a_view(&data).await, 2);
}

#[tokio::test]
async fn other_damage_to_redis_is_left_alone_and_the_advice_for_it_works() {
    let data = DataDir::new();
    count_a_view(&data).await;
    let log = redis_file(&data, ".incr.aof");
    append(&log, &[&[0; 512], b"*1\r\n$4\r\nPING\r\n"]);
    let damaged = fs::read(&log).unwrap();
    let refusal = doctor(&data).await.fails().says("its log of writes is damaged");
    assert_eq!(fs::read(&log).unwrap(), damaged);
    assert!(!data.path().join("stores/postgres/data/postmaster.pid").exists(), "Postgres is left running");
    shell(&format!("echo y | {}", advised_command(&refusal)), Path::new("/"));
    assert_eq!(count_a_view(&data).await, 2);

    let snapshot = redis_file(&data, ".base.rdb");
    for foreign_signature in ["REDIS0099", "VALKEY999"] {
        fs::write(&snapshot, foreign_signature).unwrap();
        doctor(&data).await.fails().says("install the Redis or Valkey that wrote its data");
    }
    fs::remove_file(snapshot).unwrap();
    doctor(&data).await.fails().says(&format!("move {} away", data.path().join("stores/redis").display()));
    shell("mv stores/redis damaged", data.path());
    doctor(&data).await.succeeds();
}
