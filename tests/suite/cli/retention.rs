//! Nothing expires by a wrong clock, or by a setting that nobody has confirmed.

use nix::sys::signal::Signal;
use serde_json::json;

use super::command::Hitmeter;
use super::private_stores::Serving;
use crate::api::answers::usage;
use crate::faults::rig::sql;
use crate::harness::{ADMIN_KEY, NOW, TestApp, eventually};

const MINUTES: &str = "SELECT FROM tallies WHERE series = 2";

/// Starts a server on the machine's clock, which Postgres shares. That is over a year ahead of the app's clock.
fn serve(app: &TestApp, flags: &str) -> Hitmeter {
    Hitmeter::beside(app, &format!("serve {flags}")).env("HITMETER_ADMIN_KEY", ADMIN_KEY)
}

/// Runs `archive` in a server that has noticed the jump and does not trust the clock yet.
async fn archive_after_a_jump(app: &TestApp) {
    let serving = Serving::of(serve(app, "")).await;
    let is_in_doubt = "SELECT FROM clock WHERE unconfirmed_since IS NOT NULL";
    eventually("the jump is noted", async || sql(app.database_url(), is_in_doubt).await == 1).await;
    assert_eq!(serving.call("POST", "/admin/jobs/archive/run", ADMIN_KEY).await["status"], "ok");
    assert!(serving.end(Signal::SIGTERM).await);
}

#[tokio::test]
async fn a_jump_that_postgres_shares_drops_nothing_until_a_day_has_elapsed() {
    let mut app = TestApp::start().await;
    app.put_site("default", json!({"detail_days": 30, "forget_visitors_daily": true})).await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    app.send("/count/usage", [usage("ann", "call", 3, NOW)]).await;
    app.run_job("persist").await;
    app.stop().await;
    let expiring = [
        "SELECT FROM detail",
        MINUTES,
        "SELECT FROM counter_counts WHERE step = 'day'",
        "SELECT FROM day_keys WHERE date = '2025-06-18'",
        "SELECT FROM job_runs WHERE started_at < '2025-06-19'",
    ];
    let database = app.database_url().to_owned();
    let assert_rows = async |rows| {
        for query in expiring {
            assert_eq!(sql(&database, query).await, rows, "{query}");
        }
    };
    // Leaves the table as that many hours of running would.
    let elapse = async |hours: i64| {
        let earlier = format!("UPDATE clock SET unconfirmed_since = unconfirmed_since - {}", hours * 3_600_000);
        assert_eq!(sql(&database, &earlier).await, 1);
    };

    // A change of retention does not trust the clock either.
    Hitmeter::beside(&app, "site set default --detail-days 31").run().await.succeeds();
    archive_after_a_jump(&app).await;
    elapse(23).await;
    archive_after_a_jump(&app).await;
    assert_rows(1).await;

    elapse(1).await;
    let serving = Serving::of(serve(&app, "")).await;
    let is_believed = "SELECT FROM clock WHERE unconfirmed_since IS NULL";
    eventually("the clock is believed", async || sql(&database, is_believed).await == 1).await;
    assert_eq!(serving.call("POST", "/admin/jobs/archive/run", ADMIN_KEY).await["status"], "ok");
    assert_rows(0).await;
    assert!(serving.end(Signal::SIGTERM).await);
}

#[tokio::test]
async fn fewer_days_of_detail_delete_nothing_until_that_is_confirmed() {
    let app = TestApp::start().await;
    let lower = |query: &str, days| {
        app.put(&format!("/admin/sites/default{query}")).admin().json(json!({"detail_days": days, "public": true}))
    };
    let days = ["2025-05-01T09:00:00Z", "2025-06-01T09:00:00Z", "2025-06-01T10:00:00Z", NOW];
    app.send("/hits", days.map(|at| json!({"at": at}))).await;
    for query in ["", "?confirm=false"] {
        lower(query, 7).await.error(409, "would delete 3 rows of detail, from 2025-05-01 to 2025-06-01");
    }
    lower("", 0).await.error(409, "would delete 4 rows");
    Hitmeter::beside(&app, "site set default --detail-days 0").run().await.fails().says("4 rows").says("--yes");
    let site = app.read("/admin/sites/default").await;
    assert_eq!([&site["detail_days"], &site["public"]], [&json!(760), &json!(false)]);

    lower("", 70).await.ok();
    assert_eq!(sql(app.database_url(), "SELECT DISTINCT date FROM detail").await, 3);
    lower("?confirm=true", 7).await.ok();
    assert_eq!(sql(app.database_url(), "SELECT DISTINCT date FROM detail").await, 1);
    Hitmeter::beside(&app, "site set default --detail-days 0 --yes").run().await.succeeds();
    assert_eq!(sql(app.database_url(), "SELECT FROM detail").await, 0);
}

#[tokio::test]
async fn minutes_are_kept_as_before_unless_a_start_confirms_fewer_days() {
    let mut app = TestApp::builder().flag("--minute-days", "365").start().await;
    app.send("/hits", [json!({"at": "2025-01-15T09:00:00Z"})]).await;
    app.run_job("persist").await;
    app.stop().await;
    let refusal = serve(&app, "--minute-days 35").run().await.fails();
    refusal.says("would delete the minute curves from 2025-01-15").says("set it back to 365").says("--yes");
    archive_after_a_jump(&app).await;
    assert_eq!(sql(app.database_url(), MINUTES).await, 1);

    assert!(Serving::of(serve(&app, "--minute-days 35 --yes")).await.end(Signal::SIGTERM).await);
    archive_after_a_jump(&app).await;
    assert_eq!(sql(app.database_url(), MINUTES).await, 0);
    assert!(Serving::of(serve(&app, "--minute-days 7")).await.end(Signal::SIGTERM).await);
}
