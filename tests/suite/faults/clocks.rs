//! hitmeter's clock is stepped, and the stores' clocks are not.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::jobs::assert_same;
use super::outages::{hit, lifetime_pv};
use super::rig::{FakeClock, Live, Rig};
use crate::harness::eventually;
use crate::harness::stores::Redis;

const UNSAVED_AGE: &str = "hitmeter_oldest_unsaved_event_age_seconds";

/// A hitmeter whose wall clock the test steps.
struct Shifted {
    rig: Rig,
    clock: FakeClock,
}

impl Shifted {
    async fn start(checkpoint_seconds: &str) -> Self {
        let clock = FakeClock::new();
        let settings = [clock.settings(), vec![("HITMETER_CHECKPOINT_SECONDS", checkpoint_seconds)]].concat();
        Self { rig: Rig::start_with(Live::Single(Redis::start()), 1, &settings).await, clock }
    }

    /// Returns once hitmeter shows the step.
    async fn shift(&self, by: TimeDelta) {
        self.clock.shift(by);
        let realtime = self.rig.api(0).read("/stats/realtime").await;
        let minute = crate::harness::time(realtime["points"][29]["start"].as_str().unwrap());
        assert!((Utc::now() + by - minute).num_minutes().abs() < 5, "the clock did not step: {minute}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn checkpoints_go_on_when_the_clock_steps_back() {
    let clock = Shifted::start("1").await;
    let (rig, api) = (&clock.rig, clock.rig.api(0));
    // Less than replicas' clocks may differ, and then far more.
    for (minutes, pv) in [(4, 1), (60, 2)] {
        clock.shift(TimeDelta::minutes(-minutes)).await;
        assert_eq!(hit(api, "/a").await, "counted");
        let is_saved = format!("SELECT FROM tallies WHERE series = 1 AND step = 8 AND count = {pv}");
        eventually("a checkpoint saves the hit", async || rig.sql(&is_saved).await == 1).await;
    }
    rig.redis().command(&["FLUSHALL"]).await;
    assert_eq!(lifetime_pv(api).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_age_of_unsaved_events_follows_elapsed_time() {
    let clock = Shifted::start("0").await;
    let api = clock.rig.api(0);
    assert_eq!(hit(api, "/a").await, "counted");
    clock.shift(TimeDelta::hours(-1)).await;
    eventually("the age grows", async || api.metric(UNSAVED_AGE).await >= 2).await;
    assert!(api.metric(UNSAVED_AGE).await < 1800);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_dropped_while_the_clock_is_far_ahead() {
    let clock = Shifted::start("0").await;
    let (rig, api) = (&clock.rig, clock.rig.api(0));
    rig.send_some(0).await;
    let retried = json!({"id": "once", "site": "second", "labels": {"src_ip": "::1"}});
    api.post("/count/sources", &retried).await.into_result().unwrap();
    let today = format!("/stats/counters/usage?date={}", rig.oracle.opened_at.date_naive());
    let (before, counts) = (rig.answers(api).await, api.read(&today).await);

    clock.shift(TimeDelta::days(400)).await;
    let archive = api.try_job("archive").await;
    let shorter =
        json!({"keep": [{"step": "day", "days": 6}, {"step": "month", "days": 730}, {"step": "year", "days": null}]});
    let shortened = api.try_put("/admin/counters/usage", &shorter).await;
    let repeat = api.post("/count/sources", &retried).await;
    api.run_job("reconcile").await;

    clock.shift(TimeDelta::zero()).await;
    assert_same(&before, &rig.answers(api).await, "after the clock came back");
    assert_eq!(api.read(&today).await, counts);
    assert!(api.read("/stats/realtime").await["uv"].as_u64() > Some(0));
    assert!(archive.unwrap_err().contains("disagrees with that of Postgres"));
    assert_eq!(shortened.status, Some(409), "{shortened:?}");
    assert_eq!(repeat.body["status"], "duplicate");

    api.run_job("archive").await;
    api.run_job("reconcile").await;
    assert_same(&before, &rig.answers(api).await, "after the jobs");
    let reconciled = api.metric(r#"hitmeter_job_last_success_timestamp_seconds{job="reconcile""#).await;
    assert!(reconciled <= Utc::now().timestamp(), "a run from the future hides a job that fails");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removal_takes_what_was_answered_before_it_whatever_the_clock_does() {
    let clock = Shifted::start("0").await;
    let (rig, api) = (&clock.rig, clock.rig.api(0));
    let day = (Utc::now() - TimeDelta::days(3)).date_naive();
    let send = async |n: i64| {
        let count = json!({"at": day, "n": n, "labels": {"user": "ann", "action": "call"}});
        api.post("/count/usage", count).await.status
    };
    let total = async || api.read(&format!("/stats/counters/usage?date={day}")).await["total"].clone();
    for removal in [format!("/admin/sites/default/data?date={day}"), "/admin/counters/usage/data?label.user=ann".into()]
    {
        clock.shift(TimeDelta::hours(2)).await;
        assert_eq!(send(1).await, Some(200));
        // Only the spool has it now, and a replay comes after the removal or before it.
        rig.redis().command(&["FLUSHALL"]).await;
        clock.shift(TimeDelta::zero()).await;
        api.delete(&removal).await;

        clock.shift(TimeDelta::hours(-2)).await;
        rig.redis_proxy(0).cut();
        assert_eq!(send(10).await, Some(202));
        rig.proxies[0].postgres.cut();
        assert_eq!(send(100).await, Some(202));
        rig.redis_proxy(0).restore();
        rig.proxies[0].postgres.restore();
        assert_eq!(total().await, 110, "{removal}");
        eventually("the writer has found Redis", async || api.get("/readyz").await.body["redis"] == "up").await;
    }
}
