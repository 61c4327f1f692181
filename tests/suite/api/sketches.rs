//! hitmeter reads and estimates sketches itself, and must agree with the Redis that wrote them.

use serde_json::json;

use super::answers::{assert_estimates, totals};
use crate::harness::TestApp;

#[tokio::test]
async fn an_estimate_is_that_of_pfcount_for_sparse_and_dense_sketches_and_once_saved() {
    let app = TestApp::start().await;
    let (mut sent, mut counted_by_redis) = (0, 0u64);
    for visitors in [10, 300, 2_000, 6_000, 15_000] {
        // A second visit from some, so that no estimate is held down to the page views.
        app.send("/hits", (sent..visitors).chain(0..visitors / 20 + 1).map(|visitor| json!({"visitor": visitor})))
            .await;
        sent = visitors;
        let [key]: [String; 1] = app.redis().ask(&["KEYS", "*:1.4:1:*"]).await;
        counted_by_redis = app.redis().ask(&["PFCOUNT", &key]).await;
        assert_eq!(totals(&app, "").await[1], counted_by_redis, "{visitors} visitors");
        assert_estimates(&json!(counted_by_redis), visitors);
    }
    app.run_job("persist").await;
    assert_eq!(totals(&app, "").await[1], counted_by_redis);
}

#[tokio::test]
async fn a_visitor_whom_the_open_generation_has_is_not_sent_again_and_every_later_generation_gets_them() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let additions_to_sketches = async || {
        app.redis().command(&["CONFIG", "RESETSTAT"]).await;
        app.send("/hits", (0..30).map(|visitor| json!({"visitor": visitor, "ip": format!("10.0.0.{visitor}")}))).await;
        app.redis().ask::<String>(&["INFO", "commandstats"]).await.contains("pfadd")
    };
    assert_eq!([additions_to_sketches().await, additions_to_sketches().await], [true, false]);
    assert_eq!(totals(&app, "").await, json!([60, 30, 30]));

    other.delete("/admin/sites/default/data?date=2025-06-18").admin().await.assert_status(204);
    assert!(additions_to_sketches().await);
    assert_eq!(totals(&app, "").await, json!([30, 30, 30]));
    app.redis().command(&["FLUSHALL"]).await;
    assert_eq!(totals(&app, "").await, json!([30, 30, 30]));
}
