//! For how long detail is kept, and what is said of a range that lacks it.

use serde_json::{Value, json};

use crate::api::answers::{stable_answers, totals};
use crate::cli::command::Hitmeter;
use crate::cli::logs::{self, line};
use crate::faults::rig::sql;
use crate::harness::{BROWSER, TestApp};

async fn hit_on(app: &TestApp, dates: &[&str]) {
    app.send("/hits", dates.iter().map(|date| json!({"at": format!("{date}T01:00:00Z")}))).await;
}

async fn pv_from(app: &TestApp, date: &str) -> Value {
    app.read(&format!("/stats/query?from={date}")).await["total"]["pv"].take()
}

async fn assert_refused_from(app: &TestApp, date: &str) {
    for route in ["query?", "funnel?stage=page:/&stage=page:/&"] {
        app.get(&format!("/stats/{route}from={date}")).admin().await.error(400, "resolution_unavailable");
    }
}

async fn chunks(app: &TestApp) -> u64 {
    sql(app.database_url(), "SELECT FROM detail").await
}

#[tokio::test]
async fn detail_expires_by_the_clock_whether_or_not_the_job_has_run() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"detail_days": 10})).await;
    assert_eq!(app.read("/stats/site").await["detail_from"], "2025-06-18");
    assert_eq!(pv_from(&app, "2020-01-01").await, 0);
    hit_on(&app, &["2025-06-08", "2025-06-12", "2025-06-18"]).await;
    assert_eq!(app.read("/stats/site").await["detail_from"], "2025-06-08");
    assert_eq!(pv_from(&app, "2020-01-01").await, 3);

    app.set_time("2025-06-19T12:00:00Z");
    for _ in ["unsaved", "deleted"] {
        assert_refused_from(&app, "2025-06-08").await;
        let [site, rest] = stable_answers(&app, ["/stats/site", "/stats/query?from=2025-06-09"]).await;
        assert_eq!((&site["detail_from"], &rest["total"]["pv"]), (&json!("2025-06-09"), &json!(2)));
        assert_eq!(chunks(&app).await, 2);
    }
    assert_eq!(totals(&app, "from=2025-06-08").await[0], 3);
}

#[tokio::test]
async fn lowering_the_days_deletes_at_once_and_raising_them_brings_nothing_back() {
    let app = TestApp::start().await;
    hit_on(&app, &["2025-05-01", "2025-06-17"]).await;
    app.put("/admin/sites/default?confirm=true").admin().json(json!({"detail_days": 7})).await.ok();
    assert_eq!(chunks(&app).await, 1);
    app.put_site("default", json!({"detail_days": null})).await;
    assert_refused_from(&app, "2025-05-01").await;
    assert_eq!(pv_from(&app, "2025-05-02").await, 1);

    Hitmeter::beside(&app, "site set default --detail-days 0 --yes").run().await.succeeds();
    assert_eq!(chunks(&app).await, 0);
    assert_refused_from(&app, "2025-06-17").await;
}

#[tokio::test]
async fn a_day_on_which_some_rows_were_not_kept_is_refused_saved_or_not() {
    for route in ["/hit", "/event?name=a"] {
        let app = TestApp::start().await;
        app.put("/admin/sites/default?confirm=true").admin().json(json!({"detail_days": 0})).await.ok();
        app.post(route).await.outcome("counted");
        assert_refused_from(&app, "2025-06-18").await;
        app.put_site("default", json!({"detail_days": 30})).await;
        app.post("/hit").await.outcome("counted");
        assert_refused_from(&app, "2025-06-18").await;
        assert_eq!(stable_answers(&app, ["/stats/site"]).await[0]["detail_from"], "2025-06-19");
        assert_refused_from(&app, "2025-06-18").await;

        // A hit that is too old for a row makes a gap while it is still in Redis.
        hit_on(&app, &["2025-01-01"]).await;
        app.get("/stats/query?date=2025-01-01").admin().await.error(400, "2025-01-01 has page views");
    }
}

#[tokio::test]
async fn detail_goes_with_its_days_and_with_its_site() {
    let app = TestApp::start().await;
    hit_on(&app, &["2025-06-15", "2025-06-16", "2025-06-17"]).await;
    app.delete("/admin/sites/default/data?date=2025-06-16").admin().await.assert_status(204);
    assert_eq!((chunks(&app).await, pv_from(&app, "2025-06-15").await), (2, json!(2)));
    hit_on(&app, &["2025-06-16"]).await;
    assert_eq!(pv_from(&app, "2025-06-15").await, 3);
    app.delete("/admin/sites/default/data").admin().await.assert_status(204);
    assert_eq!((chunks(&app).await, pv_from(&app, "2025-06-15").await), (0, json!(0)));
}

#[tokio::test]
async fn an_import_gives_rows_once_and_says_when_its_lines_are_too_old_for_them() {
    let app = TestApp::start().await;
    let log: String =
        (0..5000).map(|n| line(&format!("203.0.{}.{}", n % 7, n % 250), &format!("GET /{n}"), 200, BROWSER)).collect();
    app.put_site("default", json!({"detail_days": null})).await;
    for _ in 0..2 {
        let outcome = logs::import(&app, "", log.clone()).await.succeeds();
        assert!(!outcome.stdout.contains("detail"), "{outcome:?}");
        assert_eq!(app.read("/stats/query?date=2025-06-17").await["total"], json!({"pv": 5000, "uv": 1750}));
    }
    // The command goes by the machine's clock, which is long past the log's day.
    app.put_site("brief", json!({"detail_days": 30})).await;
    logs::import(&app, "--site brief", log).await.succeeds().says("5,000 of those counted are too old");
    app.get("/stats/query?site=brief&date=2025-06-17").admin().await.error(400, "resolution_unavailable");
}

#[tokio::test]
async fn checkpoints_keep_a_growing_day_in_few_chunks_and_the_night_makes_it_one() {
    let app = TestApp::start().await;
    for _ in 0..20 {
        app.post("/hit").await.outcome("counted");
        app.run_job("checkpoint").await;
    }
    assert_eq!(chunks(&app).await, 5);
    app.run_job("persist").await;
    assert_eq!((chunks(&app).await, pv_from(&app, "2025-06-18").await), (1, json!(20)));
}
