//! Health, metrics, and requests that match no route.

use std::collections::BTreeSet;

use serde_json::json;

use super::answers::{fields, totals};
use crate::harness::{NOW, TestApp, eventually, time};

#[tokio::test]
async fn unknown_routes_and_methods_answer_in_the_error_shape() {
    let app = TestApp::start().await;
    for (path, code) in [
        ("/nowhere", "not_found"),
        ("/stats/weekly", "not_found"),
        ("/admin/nowhere", "not_found"),
        ("/stats/top/%FF", "unknown_dimension"),
        ("/admin/sites/%FF", "unknown_site"),
    ] {
        app.get(path).admin().await.error(404, code);
    }
    assert_eq!(app.get("/view/%FF").await.ok()["article_id"], "%FF");

    for (method, path, allowed) in
        [("DELETE", "/hit", "GET,HEAD,POST"), ("GET", "/hits", "POST"), ("POST", "/healthz", "GET,HEAD")]
    {
        let reply = app.call(method, path).admin().await;
        reply.error(405, "method_not_allowed");
        assert_eq!(BTreeSet::from_iter(reply.header("Allow").split(',')), allowed.split(',').collect(), "{reply}");
    }
}

#[tokio::test]
async fn a_link_checkers_head_request_is_answered_and_counts_nothing() {
    let app = TestApp::start().await;
    for (method, page_views) in [("HEAD", 0), ("GET", 1)] {
        assert_eq!(app.call(method, "/hit").await.assert_status(200).header("Content-Type"), "image/gif");
        assert_eq!(totals(&app, "").await[0], page_views);
    }
}

#[tokio::test]
async fn readiness_and_metrics_give_each_stores_state_and_an_outage_leaves_the_server_ready() {
    let app = TestApp::builder().proxied().start().await;
    let states_become = async |states: [&str; 2]| {
        let readiness = async || fields(&app.get("/readyz").await.ok(), &["redis", "postgres"]);
        eventually(&format!("Redis and Postgres are {states:?}"), async || readiness().await == json!(states)).await;
        let gauges = async || {
            let metrics = scrape(&app).await;
            ["redis", "postgres"].map(|store| sample(&metrics, &format!(r#"store_up{{store="{store}"}}"#)))
        };
        let expected = states.map(|state| f64::from(state == "up"));
        eventually(&format!("`store_up` is {expected:?}"), async || gauges().await == expected).await;
        assert_eq!(app.get("/readyz").await.ok()["ready"], true);
        assert_eq!(app.get("/healthz").await.ok(), json!({"status": "ok"}));
    };
    assert_eq!(fields(&app.get("/readyz").await.ok(), &["redis", "postgres"]), json!(["up", "up"]));
    for (proxy, states) in [(app.redis_proxy(), ["down", "up"]), (app.postgres_proxy(), ["up", "down"])] {
        proxy.cut();
        states_become(states).await;
        proxy.restore();
        states_become(["up", "up"]).await;
    }
}

async fn scrape(app: &TestApp) -> String {
    app.get("/metrics").admin().await.assert_status(200).text()
}

/// The value of the sample that has exactly this name and these labels, which is what an alert depends on.
#[track_caller]
fn sample(metrics: &str, name_and_labels: &str) -> f64 {
    let prefix = format!("hitmeter_{name_and_labels} ");
    let value = metrics.lines().find_map(|line| line.strip_prefix(&prefix));
    value.unwrap_or_else(|| panic!("no {prefix}in {metrics}")).parse().unwrap()
}

#[tokio::test]
async fn metrics_count_events_batches_and_responses() {
    let app = TestApp::start().await;
    app.send("/hits", vec![json!({}); 3]).await;
    app.post("/hit").agent("Googlebot/2.1").await.outcome("bot");
    app.get("/nowhere").await.assert_status(404);
    let metrics = scrape(&app).await;
    for (name, value) in [
        (r#"events_total{channel="hits",status="counted"}"#, 3.0),
        (r#"events_total{channel="hits",status="bot"}"#, 1.0),
        ("batch_events_sum", 4.0),
        (r#"responses_total{class="2xx"}"#, 2.0),
        (r#"responses_total{class="4xx"}"#, 1.0),
        (r#"responses_total{class="5xx"}"#, 0.0),
        (r#"request_duration_seconds_bucket{le="+Inf"}"#, 3.0),
    ] {
        assert_eq!(sample(&metrics, name), value, "{name}");
    }
    assert!(sample(&metrics, "request_duration_seconds_sum") > 0.0);
}

#[tokio::test]
async fn metrics_tell_what_is_unsaved_and_when_each_job_last_succeeded() {
    let app = TestApp::start().await;
    app.post("/hit").await.outcome("counted");
    app.set_time("2025-06-18T12:01:30Z");
    assert_eq!(sample(&scrape(&app).await, "oldest_unsaved_event_age_seconds"), 90.0);

    app.run_job("persist").await;
    let metrics = scrape(&app).await;
    assert_eq!(sample(&metrics, "oldest_unsaved_event_age_seconds"), 0.0);
    // A job that has never run shows when hitmeter was installed.
    for (job, seconds) in [("persist", 90), ("archive", 0)] {
        let last_success = format!(r#"job_last_success_timestamp_seconds{{job="{job}",task="{job}"}}"#);
        assert_eq!(sample(&metrics, &last_success) as i64, time(NOW).timestamp() + seconds, "{job}");
    }
}

#[tokio::test]
async fn metrics_tell_how_much_waits_in_the_spool() {
    let app = TestApp::builder().proxied().flag("--spool-mib", "2").start().await;
    app.post("/hit").await.outcome("counted");
    let metrics = scrape(&app).await;
    assert_eq!(sample(&metrics, "spool_bytes"), 0.0);
    assert!(sample(&metrics, "spool_used_bytes") > 0.0);
    assert_eq!(sample(&metrics, "spool_limit_bytes"), f64::from(2 << 20));

    app.redis_proxy().cut();
    app.post("/hit").await.assert_status(202);
    assert!(sample(&scrape(&app).await, "spool_bytes") > 0.0);
    app.redis_proxy().restore();
    app.replayed().await;
    assert_eq!(sample(&scrape(&app).await, "spool_bytes"), 0.0);
}
