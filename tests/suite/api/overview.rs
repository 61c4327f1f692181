//! What a dashboard needs to begin.

use serde_json::json;

use super::answers::{fields, stable_answers, usage};
use crate::harness::TestApp;

#[tokio::test]
async fn the_first_event_is_the_first_counted_one_of_any_kind() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"public": true, "timezone": "Asia/Tokyo"})).await;
    let firsts = async || {
        let [site] = stable_answers(&app, ["/stats/site"]).await;
        fields(&site, &["first_date", "first_event_date"])
    };
    app.post("/hit").agent("Googlebot/2.1").await.outcome("bot");
    assert_eq!(firsts().await, json!([null, null]));
    app.post("/view/a?at=2025-06-16T20:00:00Z").admin().await.outcome("counted");
    assert_eq!(firsts().await, json!([null, "2025-06-17"]));
    app.send("/hits", [json!({"at": "2025-06-10T12:00"})]).await;
    assert_eq!(firsts().await, json!(["2025-06-10", "2025-06-10"]));
    app.send("/events", [json!({"name": "Signup", "at": "2025-05-09T12:00"})]).await;
    assert_eq!(firsts().await, json!(["2025-06-10", "2025-05-09"]));
    app.send("/count/usage", [usage("ann", "search", 1, "2024-02-20T12:00")]).await;
    assert_eq!(firsts().await, json!(["2025-06-10", "2024-02-20"]));
    assert_eq!(app.get("/stats/site").await.ok()["first_event_date"], "2025-05-09");
}

#[tokio::test]
async fn an_admin_learns_the_entry_that_ignores_their_own_hits() {
    let app = TestApp::start().await;
    app.get("/admin/address").await.error(401, "key_required");
    for (ip, network) in [("203.0.113.7", "203.0.113.7"), ("2001:db8:1:2:3::4", "2001:db8:1:2::/64")] {
        assert_eq!(app.get("/admin/address").admin().client(ip).await.ok(), json!({"ip": ip, "network": network}));
        app.put_site("default", json!({"ignore_ips": [network]})).await;
        app.post("/hit").client(ip).await.outcome("ignored");
    }
}
