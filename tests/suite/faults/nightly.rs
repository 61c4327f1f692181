//! The cron library fires the nightly jobs, on a system clock that runs.
//!
//! A step of the clock makes the scheduler catch up at once. So each test steps to a few seconds before a
//! job's time, and from there only the library can start the job.

use std::fs;
use std::process::Command;

use chrono::{DateTime, TimeDelta, Utc};
use tempfile::TempDir;

use super::rig::{FakeClock, Live, Rig};
use crate::harness::stores::{Redis, system_program};
use crate::harness::{eventually, time};

/// Longer than the scheduler takes to notice a step or a new offset.
const LEAD: TimeDelta = TimeDelta::seconds(3);

async fn start(clock: &FakeClock, replicas: usize, settings: &[(&str, &str)]) -> Rig {
    Rig::start_with(Live::Single(Redis::start()), replicas, &[&clock.settings(), settings].concat()).await
}

/// A time on a later date, given as `23:59:00+08:00`.
fn in_days(days: i64, time_of_day: &str) -> DateTime<Utc> {
    time(&format!("{}T{time_of_day}", Utc::now().date_naive() + TimeDelta::days(days)))
}

/// The statuses of the runs of `persist` that started in the ten minutes from `from`.
async fn runs_from(rig: &Rig, from: DateTime<Utc>) -> Vec<String> {
    let log = rig.api(0).read("/admin/jobs/runs?job=persist").await;
    let range = from..from + TimeDelta::minutes(10);
    let runs = log["runs"].as_array().unwrap().iter();
    runs.filter(|run| range.contains(&time(run["started_at"].as_str().unwrap())))
        .map(|run| run["status"].as_str().unwrap().to_owned())
        .collect()
}

async fn expect_one_run_at(rig: &Rig, due: DateTime<Utc>) {
    eventually(&format!("persist runs at {due}"), async || !runs_from(rig, due).await.is_empty()).await;
    assert_eq!(runs_from(rig, due).await, ["ok"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_fires_once_at_its_local_time_after_the_clock_steps_forward_or_back() {
    let clock = FakeClock::new();
    let rig = start(&clock, 2, &[("HITMETER_TIMEZONE", "Asia/Shanghai")]).await;
    let nights = [5, 2].map(|days| in_days(days, "23:59:00+08:00"));
    for due in nights {
        clock.shift(due - LEAD - Utc::now());
        expect_one_run_at(&rig, due).await;
    }
    // By now the slower replica has had its chance to repeat the first night's run.
    assert_eq!(runs_from(&rig, nights[0]).await, ["ok"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_fires_at_its_local_time_after_the_zone_changes_its_offset() {
    let due = in_days(2, "23:59:00+01:00");
    let change = due - LEAD;
    let zones = TempDir::new().unwrap();
    let source = zones.path().join("tzdata.zi");
    let until = change.format("%Y %b %-d %Tu");
    fs::write(&source, format!("# version 2999a\nZone Europe/London 0 - GMT {until}\n1 - BST\n")).unwrap();
    assert!(Command::new(system_program("zic")).arg("-d").arg(zones.path()).arg(source).status().unwrap().success());

    let clock = FakeClock::new();
    let settings = [("TZDIR", zones.path().to_str().unwrap()), ("HITMETER_TIMEZONE", "Europe/London")];
    let rig = start(&clock, 1, &settings).await;
    clock.shift(change - LEAD - Utc::now());
    expect_one_run_at(&rig, due).await;
}
