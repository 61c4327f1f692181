//! An upgrade that is killed, overlapped or repeated comes to the same end.

use std::fs;

use futures_util::future::join_all;
use url::Url;

use super::sample::{self, Upgrade};
use super::{FIRST_RELEASE, SECOND_RELEASE, assert_whole, later_story, sample_of, story};
use crate::cli::command::{Hitmeter, Outcome};
use crate::faults::rig::sql;
use crate::harness::TestApp;
use crate::harness::stores::{Proxy, Step};

const RELEASES: [&str; 2] = [FIRST_RELEASE, SECOND_RELEASE];

/// Runs a command, which upgrades as a server does, and kills it if it reaches `step` of its requests to one store.
async fn is_killed_at(app: &TestApp, variable: &str, step: Step) -> bool {
    let direct = if variable == "DATABASE_URL" { app.database_url().to_owned() } else { app.redis().url() };
    let mut url = Url::parse(&direct).unwrap();
    let proxy = Proxy::to(url.port().unwrap()).await;
    url.set_port(Some(proxy.port())).unwrap();
    let held = proxy.hold_at(step);
    let mut command = Hitmeter::beside(app, "site list").env(variable, url.as_str()).spawn();
    tokio::select! {
        _held = held => command.kill().await.map(|()| true).unwrap(),
        _ = command.wait() => {
            Outcome::of(command).await.succeeds();
            false
        }
    }
}

/// Each run gets a little further than the last, until one has finished the upgrade.
async fn kill_again_and_again(release: &str, variable: &str, stride: usize) {
    let folder = sample_of(release);
    let mut app = sample::load(&folder, Upgrade::RedisKeptRunning).await;
    for statement in ["DROP later_settings", "FROM sites_to_upgrade)"] {
        assert!(is_killed_at(&app, "DATABASE_URL", Step::after(1).containing(statement)).await, "{statement}");
    }
    let mut kills = 0;
    while sql(app.database_url(), "SELECT FROM installation WHERE is_upgrading").await > 0 {
        kills += usize::from(is_killed_at(&app, variable, Step::after(1 + kills * stride)).await);
    }
    assert!(kills >= 5, "{release} was killed only {kills} times at {variable}");
    app.restart().await;
    assert_whole(&app, &folder).await;
}

#[tokio::test]
async fn an_upgrade_may_be_killed_at_its_requests_to_postgres() {
    join_all(RELEASES.map(|release| kill_again_and_again(release, "DATABASE_URL", 7))).await;
}

#[tokio::test]
async fn an_upgrade_may_be_killed_at_its_requests_to_redis() {
    join_all(RELEASES.map(|release| kill_again_and_again(release, "REDIS_URL", 1))).await;
}

#[tokio::test]
async fn replicas_may_upgrade_at_once_and_a_spool_file_that_a_kill_left_in_both_forms_counts_once() {
    let upgrade = async |release| {
        let folder = sample_of(release);
        let mut app = sample::load(&folder, Upgrade::RedisKeptRunning).await;
        let (other, command) = (app.replica(), Hitmeter::beside(&app, "site list").run());
        let (_other, outcome) = tokio::join!(other, command);
        outcome.succeeds();
        app.restart().await;
        app.stop().await;
        sample::copy_spool(&folder, &app);
        app.restart().await;
        assert_whole(&app, &folder).await;
    };
    join_all(RELEASES.map(upgrade)).await;
}

#[tokio::test]
async fn a_second_start_converts_nothing() {
    let mut app = sample::load(&sample_of(SECOND_RELEASE), Upgrade::RedisRestarted).await;
    Hitmeter::beside(&app, "doctor").run().await.says("the upgrade is done").says("count once a server starts here");
    app.restart().await;
    app.stop().await;
    let old_spelling = "/saved;jsessionid=1";
    let planted =
        sql(app.database_url(), &format!("UPDATE tallies SET key = '{old_spelling}' WHERE key = '/saved'")).await;
    assert!(planted > 0);

    app.restart().await;
    let doctor = Hitmeter::beside(&app, "doctor").run().await;
    assert!(!doctor.stderr.contains("upgrad") && !doctor.stdout.contains(".spool"), "{doctor:#?}");
    assert_eq!(sql(app.database_url(), &format!("SELECT FROM tallies WHERE key = '{old_spelling}'")).await, planted);
}

#[tokio::test]
async fn old_keys_that_redis_brings_back_after_the_upgrade_count_once() {
    let upgrade = async |was_empty_meanwhile| {
        let folder = sample_of(SECOND_RELEASE);
        let mut app = sample::load(&folder, Upgrade::RedisRestarted).await;
        let snapshot = app.redis().snapshot().await;
        if was_empty_meanwhile {
            app.redis().command(&["FLUSHALL"]).await;
        }
        app.restart().await;
        app.stop().await;
        app.redis().restart_from(Some(&snapshot));
        app.restart().await;
        app.replayed().await;
        story::assert_figures(&app, &fs::read_to_string(folder.join("read-key")).unwrap()).await;
        later_story::assert_continues(&app).await;
    };
    join_all([false, true].map(upgrade)).await;
}

#[tokio::test]
async fn a_damaged_spool_file_gives_its_whole_frames_and_is_kept() {
    let folder = sample_of(SECOND_RELEASE);
    let mut app = sample::load(&folder, Upgrade::RedisRestarted).await;
    let file = fs::read_dir(app.data_dir().join("spool")).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, [fs::read(&file).unwrap(), vec![7; 20]].concat()).unwrap();
    app.restart().await;
    assert_whole(&app, &folder).await;
    assert!(file.with_extension("damaged").exists());
}

#[tokio::test]
async fn a_spool_file_without_a_header_stops_no_start() {
    let folder = sample_of(SECOND_RELEASE);
    let mut app = sample::load(&folder, Upgrade::RedisRestarted).await;
    let sample = fs::read_dir(app.data_dir().join("spool")).unwrap().next().unwrap().unwrap().path();
    let beside = |name: &str| sample.with_extension(name);
    for (name, bytes) in [("short.spool", &b"HMS"[..]), ("zeros.spool", &[0; 64]), ("other.spool", b"something else")] {
        fs::write(beside(name), bytes).unwrap();
    }
    app.restart().await;
    assert_whole(&app, &folder).await;
    assert_eq!(["short.spool", "zeros.spool", "other.damaged"].map(|name| beside(name).exists()), [false, false, true]);
}
