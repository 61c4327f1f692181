//! However often and in whatever state a log is imported, each line counts once.

use std::hash::Hasher;

use futures_util::future::join_all;
use serde_json::json;
use siphasher::sip128::{Hasher128, SipHasher13};
use sqlx::{Connection, PgConnection};

use super::command::{Hitmeter, save};
use super::logs::{DAY, gzip, import, line, total, utf16, view, views};
use crate::api::answers::totals;
use crate::faults::rig::sql;
use crate::harness::{BROWSER, TestApp, eventually};

/// More lines than an import saves at once.
const LONG: usize = 120_000;

async fn pv(app: &TestApp) -> u64 {
    total(app).await["pv"].as_u64().unwrap()
}

#[tokio::test]
async fn a_log_is_followed_as_it_grows_and_is_rotated_and_gzipped() {
    let app = TestApp::start().await;
    for (name, content, expected) in [
        ("access.log", views(0..1).into_bytes(), 1),
        ("access.log", views(0..5).into(), 5),
        ("access.log", views(0..5).into(), 5),
        ("access.log", views(0..8).into(), 8),
        ("access.log.1.gz", gzip(views(0..8)), 8),
        ("access.log.2", [gzip(views(0..4)), gzip(views(4..9))].concat(), 9),
        ("windows.log", views(0..9).replace('\n', "\r\n").into(), 9),
        ("powershell.log", utf16(&views(0..9)), 9),
        ("access.log", views(9..11).into(), 11),
    ] {
        save(&app, name, content);
        Hitmeter::beside(&app, &format!("import {name}")).run().await.succeeds();
        assert_eq!(pv(&app).await, expected, "{name}");
    }
}

#[tokio::test]
async fn a_last_line_counts_once_wherever_its_writing_had_got_to() {
    let app = TestApp::start().await;
    let last = view("/last").replace('\n', " rt=0.25\n");
    let size = last.find(" 512").unwrap();
    let whole = last.find(" rt=").unwrap();
    for length in [20, size, size + 2, size + 8, whole - 1, whole, whole + 3, last.len()] {
        import(&app, "", views(0..2) + &last[..length]).await.succeeds();
        assert_eq!(pv(&app).await, if length < whole { 2 } else { 3 }, "{}", &last[..length]);
    }
}

#[tokio::test]
async fn an_earlier_copy_of_a_log_adds_nothing() {
    let app = TestApp::start().await;
    import(&app, "", views(0..100)).await.succeeds();
    for lines in [1, 2, 71] {
        import(&app, "", views(0..lines)).await.succeeds().says(&format!("{lines} already imported"));
    }
    import(&app, "", views(0..101)).await.succeeds();
    assert_eq!(pv(&app).await, 101);
}

#[tokio::test]
async fn lines_count_once_when_logs_are_joined_cut_sorted_or_searched() {
    let app = TestApp::start().await;
    let (first, second) = (views(0..6), views(6..10).replace(":10:05:", ":11:05:"));
    for log in [&first, &second] {
        import(&app, "", log.clone()).await.succeeds();
    }
    let joined = format!("{second}{first}");
    for again in [
        joined.clone(),
        views(3..6),
        first[5..].to_owned(),
        joined.lines().rev().step_by(2).map(|line| format!("{line}\n")).collect(),
        joined.lines().map(|line| format!("access.log.1:{line}\n")).collect(),
    ] {
        import(&app, "", again).await.succeeds().says("0 counted").says("already imported");
    }
    import(&app, "", views(0..4) + &views(50..53)).await.succeeds().says("3 counted, 4 skipped");
    assert_eq!(pv(&app).await, 13);
}

#[tokio::test]
async fn equal_lines_count_as_often_as_any_one_log_has_them() {
    let app = TestApp::start().await;
    let apart = view("/a") + &view("/b").replace(":10:05:", ":23:05:") + &view("/a");
    for (log, expected) in [(apart.clone(), 3), (apart, 3), (view("/a"), 3), (view("/a").repeat(5), 6)] {
        import(&app, "", log).await.succeeds();
        assert_eq!(pv(&app).await, expected);
    }
}

#[tokio::test]
async fn the_logs_of_several_servers_add_up_even_behind_one_proxy() {
    let app = TestApp::start().await;
    let log = |visitors: [u8; 2]| {
        let visit =
            |visitor| line("10.0.0.5", "GET /", 200, BROWSER).replace('\n', &format!(" \"203.0.113.{visitor}\"\n"));
        visitors.map(visit).concat()
    };
    let whole = log([1, 23]);
    for half_written in [2, 3, 16] {
        import(&app, "--client last", &whole[..whole.len() - half_written]).await.succeeds().says("1 cut off");
    }
    for visitors in [[1, 23], [3, 4], [4, 1]] {
        import(&app, "--client last", log(visitors)).await.succeeds();
    }
    assert_eq!(total(&app).await, json!({"pv": 4, "uv": 4, "ip": 4}));
}

#[tokio::test]
async fn an_hour_that_the_tracker_counted_is_skipped_until_its_day_is_purged() {
    let app = TestApp::start().await;
    // Here hours and days start at half past.
    app.put_site("default", json!({"timezone": "Asia/Kolkata"})).await;
    app.send("/hits", [json!({"at": "2025-06-17T10:29:00Z"})]).await;
    let log =
        ["09:29", "09:30", "10:29", "10:30", "18:29", "18:30"].map(|time| view("/a").replace("10:05", time)).concat();
    let outcome = import(&app, "", log.clone()).await.succeeds();
    outcome.says("4 counted").says("2 in hours that were counted another way, such as by the tracker (lines 2, 3)");
    assert_eq!(pv(&app).await, 4);

    app.delete(&format!("/admin/sites/default/data?{DAY}")).admin().await.assert_status(204);
    import(&app, "", log).await.succeeds().says("5 counted").says("1 already imported (line 6)");
    assert_eq!(pv(&app).await, 5);
    assert_eq!(totals(&app, "date=2025-06-18").await[0], 1);
}

#[tokio::test]
async fn a_log_is_known_again_once_its_days_key_is_gone() {
    let app = TestApp::builder().at(&chrono::Utc::now().to_rfc3339()).start().await;
    app.put_site("default", json!({"forget_visitors_daily": true})).await;
    import(&app, "", views(0..3)).await.succeeds();
    for forgets in [false, true] {
        app.put_site("default", json!({"forget_visitors_daily": forgets})).await;
    }
    import(&app, "", views(0..5)).await.succeeds().says("2 counted");
    import(&app, "", views(0..5)).await.succeeds().says("0 counted");
}

/// Leaves the stores as if 0.2.0 had imported the log.
async fn import_as_earlier_release(app: &TestApp, log: &str) {
    import(app, "", log).await.succeeds();
    let mut connection = PgConnection::connect(app.database_url()).await.unwrap();
    let secret = sqlx::query_scalar("SELECT secret FROM installation").fetch_one(&mut connection).await.unwrap();
    let mut hasher = SipHasher13::new_with_key(&secret);
    hasher.write(&[&3_u64.to_le_bytes()[..], b"log"].concat());
    let mut fingerprint = String::new();
    for line in log.split_inclusive('\n').take(2) {
        hasher.write(line.as_bytes());
        fingerprint += &hex::encode(hasher.finish128().as_bytes());
    }
    let lines = log.lines().count();
    for statement in [
        "DELETE FROM imported_rows",
        "DELETE FROM tallies WHERE series = 7",
        &format!("INSERT INTO imports VALUES (1, '\\x{fingerprint}', {lines}, '')"),
    ] {
        sql(app.database_url(), statement).await;
    }
}

#[tokio::test]
async fn a_log_that_an_earlier_release_imported_counts_only_what_it_has_gained_or_lost_to_a_purge() {
    let app = TestApp::start().await;
    let log = |views_so_far| view("/a.css") + &views(0..views_so_far);
    import_as_earlier_release(&app, &log(4)).await;
    import(&app, "", views(1..4)).await.succeeds().says("0 counted").says("3 in hours that were counted");
    import(&app, "", log(6)).await.succeeds().says("2 counted").says("4 already imported");
    // Nothing tells which of its old lines were counted.
    import(&app, "--all", log(6)).await.succeeds().says("0 counted");
    import(&app, "", views(1..7)).await.succeeds().says("1 counted").says("5 already imported");
    assert_eq!(pv(&app).await, 7);

    app.delete(&format!("/admin/sites/default/data?{DAY}")).admin().await.assert_status(204);
    for _ in 0..2 {
        import(&app, "", log(7)).await.succeeds();
        assert_eq!(pv(&app).await, 7);
    }
}

#[tokio::test]
async fn a_cut_off_gzip_counts_what_it_has_and_the_whole_one_adds_the_rest() {
    let app = TestApp::start().await;
    let whole = gzip(views(0..5000));
    import(&app, "", &whole[..whole.len() / 2]).await.fails().says("cannot read past line");
    assert!((1..5000).contains(&pv(&app).await));
    import(&app, "", whole).await.succeeds();
    assert_eq!(pv(&app).await, 5000);
}

#[tokio::test]
async fn a_killed_import_is_finished_by_the_next() {
    let app = TestApp::start().await;
    // Each line comes three times, far apart, so that equal lines fall in different runs and parts.
    let log = views(0..LONG / 3).repeat(3);
    save(&app, "access.log", &log);
    let mut child = Hitmeter::beside(&app, "import access.log").spawn();
    eventually("a part is saved", async || pv(&app).await > 0).await;
    child.kill().await.unwrap();
    assert!(pv(&app).await < LONG as u64);
    import(&app, "", log).await.succeeds().says("already imported");
    assert_eq!(pv(&app).await, LONG as u64);
}

#[tokio::test]
async fn imports_of_one_log_at_the_same_time_take_turns() {
    let app = TestApp::start().await;
    let imports = [3000, 5000, 5000, 4000].map(|lines| import(&app, "", views(0..lines)));
    for outcome in join_all(imports).await {
        outcome.succeeds();
    }
    assert_eq!(pv(&app).await, 5000);
}

#[tokio::test]
async fn each_site_has_had_its_own_lines_and_a_full_purge_forgets_them() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    import(&app, "", views(0..3)).await.succeeds();
    import(&app, "--site blog", views(0..3)).await.succeeds().says("3 counted");
    app.delete("/admin/sites/blog/data").admin().await.assert_status(204);
    import(&app, "--site blog", views(0..3)).await.succeeds().says("3 counted");
    assert_eq!(app.read(&format!("/stats/daily?site=blog&{DAY}")).await["total"]["pv"], 3);
}
