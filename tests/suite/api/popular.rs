//! `GET /popular`.

use serde_json::{Value, json};

use super::answers::{table, view_by};
use crate::harness::{NOW, TestApp, eventually};

async fn popular(app: &TestApp, query: &str) -> Value {
    table(&app.get(&format!("/popular?{query}")).await.ok()["articles"], &["article_id", "views"])
}

#[tokio::test]
async fn the_list_ranks_the_last_days_by_readers_once_the_site_enables_it() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Asia/Tokyo", "public": true})).await;
    app.set_base("based", 1000, 1000).await;
    let by =
        |readers: &[&str], article, at| readers.iter().map(|reader| view_by(reader, article, at)).collect::<Vec<_>>();
    let all = [
        by(&["ann"; 9], "reloaded", NOW),
        by(&["ann", "bo"], "today", NOW),
        by(&["ann", "bo", "cy"], "seventh", "2025-06-12T00:00:00+09:00"),
        by(&["ann", "bo", "cy", "di"], "eighth", "2025-06-11T23:59:00+09:00"),
    ];
    app.send("/views", all.concat()).await;
    app.get("/popular").await.error(403, "`popular: true`");

    app.put_site("default", json!({"popular": true})).await;
    assert_eq!(popular(&app, "").await, json!([["seventh", 3], ["today", 2], ["reloaded", 1]]));
    assert_eq!(popular(&app, "days=8&limit=1").await, json!([["eighth", 4]]));
    assert_eq!(popular(&app, "days=1&t=123").await, json!([["today", 2], ["reloaded", 1]]));
    for (query, cause) in
        [("days=0", "`days`"), ("limit=101", "`limit`"), ("period=30d", "`period`"), ("sort=pv", "`sort`")]
    {
        app.get(&format!("/popular?{query}")).await.error(400, cause);
    }
}

#[tokio::test]
async fn the_list_is_cached_for_at_most_a_minute() {
    let app = TestApp::builder().proxied().start().await;
    app.put_site("default", json!({"popular": true})).await;
    assert_eq!(popular(&app, "").await, json!([]));
    app.send("/views", [view_by("ann", "a", NOW)]).await;
    app.set_time("2025-06-18T12:01:00Z");
    assert_eq!(popular(&app, "").await, json!([["a", 1]]));

    app.send("/views", [view_by("bo", "a", NOW)]).await;
    app.set_time("2025-06-18T12:01:30Z");
    assert_eq!(popular(&app, "").await, json!([["a", 1]]), "it is renewed behind the answer");
    eventually("it is renewed", async || popular(&app, "").await == json!([["a", 2]])).await;

    app.redis_proxy().cut();
    assert_eq!(popular(&app, "limit=5").await, json!([["a", 2]]));
    app.set_time("2025-06-18T12:03:00Z");
    app.get("/popular").await.error(503, "redis_unavailable");
}
