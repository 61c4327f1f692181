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
