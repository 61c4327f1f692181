//! A counter's routes apply every parameter, or refuse the request and name the parameter.

use serde_json::json;

use super::answers::usage;
use crate::harness::{NOW, TestApp};

#[tokio::test]
async fn a_misspelt_filter_or_range_never_gives_everybodys_counts() {
    let app = TestApp::start().await;
    app.send("/count/usage", [usage("alice", "search", 3, NOW)]).await;
    for name in ["brand", "user", "labels.user", "Label.user", "label[user]", "not.label.user", "month", "group_by"] {
        for value in ["acme", ""] {
            let reply = app.get(&format!("/stats/counters/usage?{name}={value}")).admin().await;
            reply.error(400, &format!("`{name}` is not known"));
        }
    }
    app.get("/stats/counters/usage?form=2025-06-01").admin().await.error(400, "Did you mean `from`?");
    app.get("/stats/counters/usage?label.brand=acme").admin().await.error(400, "`brand` is not a label");
    app.get("/stats/counters/usage?step=day&step=month").admin().await.error(400, "`step` is given twice");
    assert_eq!(app.read("/stats/counters/usage?_=1&t=2").await["total"], 3);
}

#[tokio::test]
async fn a_query_in_the_body_is_refused() {
    let app = TestApp::start().await;
    let ask = |body: &'static str| app.get("/stats/counters/usage").admin().body("text/plain", body);
    ask("from=2025-06-01").await.error(400, "`from` is in the body");
    ask("label.user=alice").await.error(400, "`label.user` is in the body");
    ask(r#"{"labels": {"user": "alice"}}"#).await.error(400, "`labels` is in the body");
    assert_eq!(ask("{}").await.ok()["total"], 0);
}

#[tokio::test]
async fn a_counter_is_neither_changed_nor_deleted_by_a_request_with_an_unknown_parameter() {
    let app = TestApp::start().await;
    let definition = json!({"labels": ["file"], "keep": [{"step": "day", "days": null}]});
    let made = app.put("/admin/counters/downloads").admin().json(definition).await.ok();
    let change = |query: &str, body| app.put(&format!("/admin/counters/downloads?{query}")).admin().json(body);
    change("dry_run=true", json!({"max_late_seconds": 5})).await.error(400, "`dry_run`");
    change("", json!({"max_late_second": 5})).await.error(400, "Did you mean `max_late_seconds`?");
    change("", json!({"counter": "renamed", "max_late_seconds": 5})).await.error(400, "`counter`");
    app.delete("/admin/counters/downloads?dry_run=true").admin().await.error(400, "`dry_run`");
    assert_eq!(app.read("/admin/counters/downloads").await, made);
    assert_eq!(change("", made.clone()).await.ok(), made);
}
