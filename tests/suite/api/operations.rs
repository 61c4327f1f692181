//! Health, metrics, and requests that match no route.

use serde_json::json;

use super::answers::{fields, totals};
use crate::harness::{NOW, TestApp, eventually, time};

#[tokio::test]
async fn unknown_routes_and_methods_answer_in_the_error_shape() {
    let app = TestApp::start().await;
    for path in ["/nowhere", "/stats/weekly", "/admin/nowhere"] {
        app.get(path).admin().await.error(404, "");
    }
    for (method, path) in [("DELETE", "/hit"), ("GET", "/hits"), ("POST", "/healthz")] {
        let reply = app.call(method, path).admin().await;
        reply.error(405, "");
        assert_ne!(reply.header("Allow"), "", "{reply}");
    }
    for path in ["/view/%FF", "/stats/top/%FF", "/admin/sites/%FF"] {
        let reply = app.get(path).admin().await;
        if reply.status != 200 {
            assert!(reply.status < 500, "{reply}");
            reply.error(reply.status, "");
        }
    }
}

#[tokio::test]
async fn a_link_checkers_head_request_counts_nothing() {
    let app = TestApp::start().await;
    app.call("HEAD", "/hit").await;
    assert_eq!(totals(&app, "").await[0], 0);
}

#[tokio::test]
async fn readiness_gives_each_stores_state_and_holds_while_events_can_be_taken() {
    let app = TestApp::builder().proxied().start().await;
    let states = async || fields(&app.get("/readyz").await.ok(), &["redis", "postgres"]);
    let healthy = states().await;
    for (index, proxy) in [app.redis_proxy(), app.postgres_proxy()].iter().enumerate() {
        proxy.cut();
        eventually("it is missed", async || {
            let now = states().await;
            now[index] != healthy[index] && now[1 - index] == healthy[1 - index]
        })
        .await;
        app.get("/healthz").await.assert_status(200);
        proxy.restore();
        eventually("it is back", async || states().await == healthy).await;
    }
}

/// The value of the one sample whose name and labels hold every one of `parts`.
fn sample(metrics: &str, parts: &[&str]) -> f64 {
    let wanted = |line: &&str| parts.iter().all(|part| line.contains(part));
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    let [line] = samples.filter(wanted).collect::<Vec<_>>()[..] else {
        panic!("not exactly one {parts:?} in {metrics}");
    };
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn metrics_tell_what_was_counted_and_what_is_unsaved() {
    let app = TestApp::start().await;
    let scrape = async || app.get("/metrics").admin().await.assert_status(200).text();
    app.send("/hits", vec![json!({}); 3]).await;
    app.post("/hit").agent("Googlebot/2.1").await.outcome("bot");
    app.set_time("2025-06-18T12:01:30Z");
    let metrics = scrape().await;
    assert_eq!(sample(&metrics, &["events_total", "\"counted\""]), 3.0);
    assert_eq!(sample(&metrics, &["events_total", "\"bot\""]), 1.0);
    assert!(sample(&metrics, &["batch", "_sum"]) >= 3.0);
    assert!(metrics.contains("seconds_bucket{"), "{metrics}");
    assert_eq!(sample(&metrics, &["spool_bytes"]), 0.0);
    assert_eq!(sample(&metrics, &["unsaved"]), 90.0);

    app.run_job("persist").await;
    let metrics = scrape().await;
    assert_eq!(sample(&metrics, &["unsaved"]), 0.0);
    let succeeded = sample(&metrics, &["last_success", "job=\"persist\"", "task=\"persist\""]);
    assert_eq!(succeeded as i64, time(NOW).timestamp() + 90);
    let never_run = sample(&metrics, &["last_success", "\"archive\""]);
    assert_eq!(never_run as i64, time(NOW).timestamp());
}
