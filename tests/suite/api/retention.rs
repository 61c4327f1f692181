//! Counter definitions, and how counts age up their steps.

use serde_json::{Value, json};

use super::answers::{fields, stable_answers, table, usage};
use crate::faults::rig::sql;
use crate::harness::{Call, NOW, TestApp};

fn define(app: &TestApp, counter: &str, definition: Value) -> Call {
    let path = format!("/admin/counters/{counter}");
    app.put(&path).admin().json(definition)
}

fn keep(steps: &[(&str, Option<i32>)]) -> Value {
    let rung = |(step, days): &(&str, _)| json!({"step": step, "days": days});
    steps.iter().map(rung).collect()
}

fn usage_keeping(days: i32) -> Value {
    let keep = keep(&[("day", Some(days)), ("month", Some(730)), ("year", None)]);
    json!({"labels": ["user", "action"], "max_late_seconds": null, "keep": keep})
}

#[tokio::test]
async fn every_site_starts_with_two_counters() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    let steps = keep(&[("5m", Some(7)), ("hour", Some(90)), ("day", None)]);
    let sources = json!({"labels": ["src_ip"], "max_late_seconds": 86400, "keep": steps});
    let parts = ["labels", "max_late_seconds", "keep"];
    for (counter, expected) in [("usage", usage_keeping(100)), ("sources", sources)] {
        let path = format!("/admin/counters/{counter}?site=blog");
        let found = app.read(&path).await;
        assert_eq!(fields(&found, &parts), fields(&expected, &parts));
    }
}

#[tokio::test]
async fn a_new_counter_counts_at_once_and_only_on_its_site() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    let steps = keep(&[("1m", Some(1)), ("day", None)]);
    let errors = json!({"labels": ["code"], "max_late_seconds": 60, "keep": steps});
    define(&app, "errors", errors).await.ok();
    let event = |at| json!({"labels": {"code": 500}, "at": at});
    let count = |path, at| app.post(path).admin().json(event(at));
    count("/count/errors", NOW).await.outcome("counted");
    let late = count("/count/errors", "2025-06-18T11:58:00Z");
    late.await.outcome("late");
    let elsewhere = count("/count/errors?site=blog", NOW);
    elsewhere.await.error(404, "errors");
    let [answer] = stable_answers(&app, ["/stats/counters/errors?step=1m&by=code"]).await;
    let row = json!({"start": "2025-06-18T12:00:00+00:00", "labels": {"code": "500"}, "count": 1});
    assert_eq!(answer["rows"], json!([row]));
}

#[tokio::test]
async fn a_bad_definition_is_refused_with_its_cause() {
    let app = TestApp::start().await;
    let nine: Vec<_> = ('a'..='i').collect();
    for (field, value, cause) in [
        ("labels", json!(nine), "8"),
        ("labels", json!(["a", "a"]), "label"),
        ("labels", json!(["a,b"]), "label"),
        ("keep", keep(&[]), "keep"),
        ("keep", keep(&[("week", None)]), "week"),
        ("keep", keep(&[("day", Some(7)), ("hour", None)]), "keep"),
        ("keep", keep(&[("day", Some(-1)), ("year", None)]), "days"),
        ("max_late_seconds", json!(-1), "max_late_seconds"),
    ] {
        let mut definition = usage_keeping(7);
        definition[field] = value;
        define(&app, "new", definition).await.error(400, cause);
    }
    let never_made = app.get("/admin/counters/new").admin();
    never_made.await.error(404, "new");
}

#[tokio::test]
async fn labels_and_steps_are_fixed_once_made() {
    let app = TestApp::start().await;
    for (field, value, cause) in [("labels", json!(["user"]), "labels"), ("keep", keep(&[("day", None)]), "steps")] {
        let mut definition = usage_keeping(7);
        definition[field] = value;
        define(&app, "usage", definition).await.error(409, cause);
    }
}

#[tokio::test]
async fn detail_ends_by_the_clock_and_lives_on_in_coarser_steps() {
    let app = TestApp::start().await;
    define(&app, "usage", usage_keeping(7)).await.ok();
    app.send("/count/usage", [usage("alice", "search", 5, NOW)]).await;
    let day = "date=2025-06-18";
    let month = "from=2025-06-01&to=2025-06-30";
    let year = "from=2025-01-01&to=2025-12-31";
    let month_by_day = format!("{month}&step=day");
    for (now, kept, gone) in [
        ("2025-06-25T23:59:59Z", day, &*month_by_day),
        ("2025-06-26T00:00:01Z", month, day),
        ("2027-06-30T23:59:59Z", month, "from=2025-06-02&to=2025-06-30"),
        ("2027-07-01T00:00:01Z", year, month),
    ] {
        app.set_time(now);
        let path = |query| format!("/stats/counters/usage?{query}");
        for _before_and_after_the_jobs in 0..2 {
            let refusal = app.get(&path(gone)).admin().await;
            refusal.error(400, "resolution_unavailable");
            refusal.error(400, if kept == year { "year" } else { "month" });
            let [answer] = stable_answers(&app, [&path(kept)]).await;
            assert_eq!(answer["total"], 5, "{kept} at {now}");
        }
    }
}

#[tokio::test]
async fn a_late_event_joins_a_period_that_is_already_rolled_up() {
    let app = TestApp::start().await;
    let path = "/stats/counters/usage?from=2020-01-01&to=2025-12-31&step=year";
    for round in 1..=2 {
        let times = ["2020-03-01T09:00:00Z", "2025-02-10T09:00:00Z", NOW];
        app.send("/count/usage", times.map(|at| usage("a", "b", 1, at))).await;
        let [answer] = stable_answers(&app, [path]).await;
        let expected = json!([["2020-01-01T00:00:00+00:00", round], ["2025-01-01T00:00:00+00:00", 2 * round],]);
        assert_eq!(table(&answer["rows"], &["start", "count"]), expected);
    }
}

#[tokio::test]
async fn keeping_days_longer_applies_at_once_but_brings_nothing_back() {
    let app = TestApp::start().await;
    define(&app, "usage", usage_keeping(7)).await.ok();
    let times = ["2025-06-05T09:00:00Z", NOW];
    app.send("/count/usage", times.map(|at| usage("a", "b", 1, at))).await;
    app.run_job("persist").await;
    app.run_job("archive").await;
    define(&app, "usage", usage_keeping(60)).await.ok();
    app.set_time("2025-07-10T12:00:00Z");
    let paths = ["/stats/counters/usage?date=2025-06-18", "/stats/counters/usage?from=2025-06-01&to=2025-06-30"];
    let [day, month] = stable_answers(&app, paths).await;
    assert_eq!([&day["total"], &month["total"]], [1, 2]);
    let rolled_up = app.get("/stats/counters/usage?date=2025-06-05").admin();
    rolled_up.await.error(400, "resolution_unavailable");
}

#[tokio::test]
async fn counts_past_the_last_step_are_refused_rather_than_zero() {
    let app = TestApp::start().await;
    let brief = json!({"labels": [], "keep": keep(&[("day", Some(2))])});
    define(&app, "brief", brief).await.ok();
    app.send("/count/brief", [json!({"labels": {}})]).await;
    assert_eq!(app.read("/stats/counters/brief").await["total"], 1);
    app.set_time("2025-06-22T12:00:00Z");
    let expired = app.get("/stats/counters/brief?date=2025-06-18").admin();
    expired.await.error(400, "resolution_unavailable");
}

#[tokio::test]
async fn a_billing_period_across_two_months_is_read_weeks_after_its_end() {
    let app = TestApp::builder().at("2026-01-02T12:00:00Z").start().await;
    let days = [("2025-11-14", 1), ("2025-11-15", 2), ("2025-12-14", 4), ("2025-12-15", 8)];
    app.send("/count/usage", days.map(|(at, n)| usage("ann", "call", n, at))).await;
    let [period] = stable_answers(&app, ["/stats/counters/usage?from=2025-11-15&to=2025-12-14"]).await;
    assert_eq!(period["total"], 6);
}

#[tokio::test]
async fn keeping_less_says_what_would_go_until_it_is_confirmed() {
    let app = TestApp::start().await;
    app.send("/count/usage", [usage("ann", "call", 3, "2025-05-02")]).await;
    app.run_job("persist").await;
    app.send("/count/usage", [usage("bo", "call", 4, "2025-05-20"), usage("bo", "call", 9, NOW)]).await;
    define(&app, "usage", usage_keeping(60)).await.ok();

    let refusal = define(&app, "usage", usage_keeping(7)).await;
    refusal.error(409, "from 2025-05-02 to 2025-05-20, which add up to 7, could no longer be read by step day");
    refusal.error(409, "`confirm=true`");
    let [day] = stable_answers(&app, ["/stats/counters/usage?date=2025-05-20"]).await;
    assert_eq!(day["total"], 4);

    define(&app, "usage?confirm=true", usage_keeping(7)).await.ok();
    app.get("/stats/counters/usage?date=2025-05-20").admin().await.error(400, "resolution_unavailable");
    define(&app, "usage", usage_keeping(1)).await.ok();
}

#[tokio::test]
async fn a_last_step_that_is_no_longer_kept_for_ever_says_what_it_would_delete() {
    let app = TestApp::start().await;
    let keeping = |months| json!({"labels": [], "keep": keep(&[("day", Some(2)), ("month", months)])});
    define(&app, "jobs", keeping(None)).await.ok();
    app.send("/count/jobs", [json!({"n": 5, "at": "2024-02-10"})]).await;
    for _before_and_after_the_roll_up in 0..2 {
        let refusal = define(&app, "jobs", keeping(Some(365))).await;
        refusal.error(409, "from 2024-02-01 to 2024-02-29, which add up to 5, would be deleted");
        app.run_job("archive").await;
    }
    define(&app, "jobs", keeping(Some(730))).await.ok();
}

#[tokio::test]
async fn days_that_an_earlier_release_rolled_up_are_refused_and_later_ones_are_kept_longer() {
    let mut app = TestApp::start().await;
    for site in ["untouched", "young", "chosen"] {
        app.put_site(site, json!({})).await;
        define(&app, &format!("usage?site={site}"), usage_keeping(7)).await.ok();
        let days = if site == "young" { &["2025-06-15"][..] } else { &["2025-06-05", "2025-06-15"] };
        app.send(&format!("/count/usage?site={site}"), days.iter().map(|at| usage("a", "b", 1, at))).await;
    }
    app.run_job("archive").await;
    app.stop().await;
    sql(app.database_url(), "DELETE FROM counters WHERE site <> 'chosen'").await;
    sql(app.database_url(), "UPDATE installation SET is_upgrading = true").await;
    app.restart().await;

    app.set_time("2025-08-01T12:00:00Z");
    app.restart().await;
    app.run_job("archive").await;
    let ask = |site: &str, range: &str| app.get(&format!("/stats/counters/usage?site={site}&{range}")).admin();
    ask("untouched", "date=2025-06-05").await.error(400, "day from 2025-06-11");
    assert_eq!(ask("untouched", "date=2025-06-15").await.ok()["total"], 1);
    assert_eq!(ask("untouched", "from=2025-06-01&to=2025-06-30").await.ok()["total"], 2);
    assert_eq!(ask("young", "from=2025-06-03&to=2025-06-20").await.ok()["total"], 1);
    ask("chosen", "date=2025-06-15").await.error(400, "resolution_unavailable");
}
