//! The scheduler, and jobs run by hand.

use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::answers::{items, number, stable_answers, table, text, totals};
use crate::harness::{NOW, TestApp, eventually, time};

/// When the job's recorded runs began, newest first.
async fn starts(app: &TestApp, job: &str) -> Vec<DateTime<Utc>> {
    let runs = app.read(&format!("/admin/jobs/runs?job={job}")).await;
    let runs = items(&runs["runs"]).iter();
    runs.map(|run| time(text(&run["started_at"]))).collect()
}

async fn next_run(app: &TestApp, job: &str) -> DateTime<Utc> {
    let jobs = app.read("/admin/jobs").await;
    let found = items(&jobs["jobs"]).iter().find(|it| it["job"] == job);
    time(text(&found.expect("a listed job")["next_run"]))
}

async fn expect_run_at(app: &TestApp, job: &str, now: &str) {
    app.set_time(now);
    eventually(&format!("{job} runs at {now}"), async || starts(app, job).await.first() == Some(&time(now))).await;
}

/// The scheduler goes by the same reckoning as `next_run`, which shows a job that is due as due now.
async fn expect_not_due_at(app: &TestApp, job: &str, now: &str) {
    app.set_time(now);
    assert!(next_run(app, job).await > time(now), "{job} at {now}");
}

async fn start_in(zone: &str, now: &str) -> TestApp {
    let app = TestApp::builder().flag("--timezone", zone);
    app.at(now).start().await
}

#[tokio::test]
async fn nightly_jobs_run_at_their_local_times() {
    let app = start_in("Asia/Shanghai", NOW).await;
    let night = [
        ("persist", "2025-06-18T23:59:00+08:00"),
        ("reconcile", "2025-06-19T02:00:00+08:00"),
        ("archive", "2025-06-19T03:00:00+08:00"),
    ];
    for (job, due) in night {
        assert_eq!(next_run(&app, job).await, time(due), "{job}");
    }
    expect_not_due_at(&app, "persist", "2025-06-18T23:58:59+08:00").await;
    for (job, due) in night {
        expect_run_at(&app, job, due).await;
        assert_eq!(starts(&app, job).await, [time(due)], "{job}");
    }
}

#[tokio::test]
async fn a_job_whose_time_is_skipped_runs_at_the_next_chance() {
    let app = start_in("Europe/Stockholm", "2025-03-30T01:59:00+01:00").await;
    expect_run_at(&app, "reconcile", "2025-03-30T03:00:00+02:00").await;
    expect_run_at(&app, "persist", "2025-03-30T23:59:00+02:00").await;
    let tomorrow = time("2025-03-31T02:00:00+02:00");
    assert_eq!(next_run(&app, "reconcile").await, tomorrow);
}

#[tokio::test]
async fn a_job_whose_time_comes_twice_runs_once() {
    let app = start_in("Europe/Stockholm", "2025-10-26T01:59:00+02:00").await;
    expect_run_at(&app, "reconcile", "2025-10-26T02:00:00+02:00").await;
    expect_not_due_at(&app, "reconcile", "2025-10-26T02:00:00+01:00").await;
    let tonight = time("2025-10-26T23:59:00+01:00");
    assert_eq!(next_run(&app, "persist").await, tonight);
    expect_run_at(&app, "reconcile", "2025-10-27T02:00:00+01:00").await;
    assert_eq!(starts(&app, "reconcile").await.len(), 2);
}

#[tokio::test]
async fn missed_nights_are_caught_up_once_by_one_replica() {
    let mut app = TestApp::start().await;
    app.stop().await;
    let back = "2025-06-21T12:00:00Z";
    app.set_time(back);
    let (mut first, mut second) = tokio::join!(app.replica(), app.replica());
    let next_day = "2025-06-22T12:00:00Z";
    for now in [back, next_day] {
        for job in ["persist", "reconcile", "archive"] {
            expect_run_at(&first, job, now).await;
            expect_not_due_at(&second, job, now).await;
        }
    }
    // Stopping waits for any run that either has begun.
    tokio::join!(first.stop(), second.stop());
    app.restart().await;
    for job in ["persist", "reconcile", "archive"] {
        assert_eq!(starts(&app, job).await, [next_day, back].map(time), "{job}");
    }
}

#[tokio::test]
async fn checkpoints_keep_their_pace_when_the_clock_is_set_back() {
    let app = TestApp::builder().flag("--checkpoint-seconds", "3600").start().await;
    expect_run_at(&app, "checkpoint", "2025-06-18T13:00:00Z").await;
    expect_not_due_at(&app, "checkpoint", "2025-06-18T12:58:00Z").await;
    expect_run_at(&app, "checkpoint", "2025-06-18T13:58:00Z").await;
}

#[tokio::test]
async fn checkpoints_save_without_being_asked() {
    let app = TestApp::builder().flag("--checkpoint-seconds", "60");
    let app = app.start().await;
    app.post("/hit").await.outcome("counted");
    expect_run_at(&app, "checkpoint", "2025-06-18T12:01:00Z").await;
    app.redis().command(&["FLUSHALL"]).await;
    assert_eq!(totals(&app, "").await, json!([1, 1, 1]));
}

#[tokio::test]
async fn a_hit_after_persist_counts_for_its_day() {
    let app = TestApp::start().await;
    app.post("/hit").await.outcome("counted");
    expect_run_at(&app, "persist", "2025-06-18T23:59:00Z").await;
    app.set_time("2025-06-18T23:59:30Z");
    app.post("/hit").await.outcome("counted");
    expect_run_at(&app, "reconcile", "2025-06-19T02:00:00Z").await;
    let [daily] = stable_answers(&app, ["/stats/daily?from=2025-06-18"]).await;
    let days = table(&daily["points"], &["pv", "uv"]);
    assert_eq!(days, json!([[2, 1], [0, 0]]));
}

#[tokio::test]
async fn runs_by_hand_are_recorded_newest_first_and_later_dropped() {
    let app = TestApp::start().await;
    let later = "2025-06-18T13:00:00Z";
    app.run_job("checkpoint").await;
    app.set_time(later);
    let run = app.run_job("checkpoint").await;
    assert!(number(&run["duration_ms"]) < 60_000 && !text(&run["remark"]).is_empty());
    assert_eq!(starts(&app, "checkpoint").await, [later, NOW].map(time));
    assert_eq!(app.read("/admin/jobs/runs").await["runs"][0], run);
    let unknown = app.post("/admin/jobs/tidy/run").admin();
    unknown.await.error(404, "tidy");

    app.set_time("2026-07-18T12:00:00Z");
    app.run_job("archive").await;
    assert!(!starts(&app, "checkpoint").await.contains(&time(NOW)));
}

#[tokio::test]
async fn a_failure_is_recorded_and_loses_nothing() {
    let app = TestApp::start().await;
    app.post("/hit").await.outcome("counted");
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    let mut execute = async |sql| sqlx::raw_sql(sql).execute(&mut database).await.unwrap();
    execute("ALTER TABLE marks ADD CONSTRAINT refuse_saves CHECK (false) NOT VALID").await;
    let run = app.post("/admin/jobs/persist/run").admin().await.ok();
    assert_eq!(run["status"], "failed");
    assert!(text(&run["remark"]).contains("refuse_saves"), "{run}");
    let recorded = app.read("/admin/jobs/runs?job=persist").await;
    assert_eq!(recorded["runs"][0], run);

    execute("ALTER TABLE marks DROP CONSTRAINT refuse_saves").await;
    app.post("/hit").await.outcome("counted");
    let [daily] = stable_answers(&app, ["/stats/daily"]).await;
    assert_eq!(daily["total"]["pv"], 2);
}

#[tokio::test]
async fn a_nightly_job_that_failed_runs_again_a_minute_later() {
    let app = TestApp::start().await;
    app.post("/hit").await.outcome("counted");
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    let mut execute = async |sql| sqlx::raw_sql(sql).execute(&mut database).await.unwrap();
    execute("ALTER TABLE marks ADD CONSTRAINT refuse_saves CHECK (false) NOT VALID").await;
    expect_run_at(&app, "persist", "2025-06-18T23:59:00Z").await;
    execute("ALTER TABLE marks DROP CONSTRAINT refuse_saves").await;
    expect_run_at(&app, "persist", "2025-06-19T00:00:00Z").await;
    let runs = app.read("/admin/jobs/runs?job=persist").await;
    assert_eq!(table(&runs["runs"], &["status"]), json!([["ok"], ["failed"]]));
}

#[tokio::test]
async fn jobs_that_overlap_on_two_replicas_save_once() {
    let app = TestApp::start().await;
    let replica = app.replica().await;
    for round in 1..=5 {
        app.send("/hits", vec![json!({}); 10]).await;
        replica.send("/hits", vec![json!({}); 10]).await;
        tokio::join!(app.run_job("persist"), replica.run_job("persist"), replica.run_job("reconcile"));
        assert_eq!(totals(&replica, "").await, json!([round * 20, 1, 1]));
    }
}

#[tokio::test]
async fn reconcile_frees_what_redis_held_for_finished_days() {
    let app = TestApp::start().await;
    for n in 0..50 {
        app.post(&format!("/hit?url=/{n}")).await.outcome("counted");
        app.post(&format!("/view/{n}")).await.outcome("counted");
    }
    expect_run_at(&app, "reconcile", "2025-06-19T02:00:00Z").await;
    let keys: u32 = redis::from_redis_value(app.redis().command(&["DBSIZE"]).await).unwrap();
    assert!(keys < 10, "{:?}", app.redis().command(&["KEYS", "*"]).await);
}
