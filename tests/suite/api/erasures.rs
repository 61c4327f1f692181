//! Erasing counts by label, and deleting a counter.

use serde_json::{Value, json};

use super::answers::{source, stable_answers, table, usage};
use crate::harness::{NOW, TestApp};

const ALL_TIME: &str = "/stats/counters/usage?from=2020-01-01&to=2025-12-31&by=user,action";

async fn rows(app: &TestApp) -> Value {
    table(&app.read(ALL_TIME).await["rows"], &["labels/user", "labels/action", "count"])
}

async fn erase(app: &TestApp, query: &str) {
    app.delete(&format!("/admin/counters/usage/data?{query}")).admin().await.assert_status(204);
}

#[tokio::test]
async fn an_erasure_takes_a_users_counts_at_every_step_and_leaves_no_trace_of_the_name() {
    let app = TestApp::start().await;
    app.put_site("shop", json!({})).await;
    let each = |at| ["carol", "caro", "carol2"].map(|user| usage(user, "call", 1, at));
    app.send("/count/usage", ["2021-03-01", "2025-01-05", NOW].into_iter().flat_map(each)).await;
    app.run_job("archive").await;
    app.send("/count/usage", each(NOW)).await;
    app.send("/count/usage?site=shop", [usage("caro", "call", 9, NOW)]).await;

    erase(&app, "label.user=carol2").await;
    erase(&app, "label.user=caro").await;
    stable_answers(&app, [ALL_TIME]).await;
    assert_eq!(rows(&app).await, json!([["carol", "call", 4]]));
    assert_eq!(app.read("/stats/counters/usage?site=shop").await["total"], 9);
    assert!(!app.everything_stored().await.contains("carol2"));

    app.send("/count/usage", [usage("caro", "call", 2, NOW)]).await;
    assert_eq!(rows(&app).await, json!([["caro", "call", 2], ["carol", "call", 4]]));
}

#[tokio::test]
async fn an_erasure_takes_what_a_query_with_its_filters_shows() {
    let app = TestApp::start().await;
    let of = |user| ["call", "export"].map(|action| usage(user, action, 1, NOW));
    app.send("/count/usage", ["a\u{1}", "b", "c"].into_iter().flat_map(of)).await;
    erase(&app, "label.user=a%01&label.user=b&label.action=call").await;
    let left = json!([["a\u{1}", "export", 1], ["b", "export", 1], ["c", "call", 1], ["c", "export", 1]]);
    assert_eq!(rows(&app).await, left);
    erase(&app, "label.action=export").await;
    assert_eq!(rows(&app).await, json!([["c", "call", 1]]));

    app.send("/count/sources", [source("2001:db8::1", NOW)]).await;
    let erased = app.delete("/admin/counters/sources/data?label.src_ip=2001:DB8:0::1").admin().await;
    assert_eq!(erased.assert_status(204).header("Hitmeter-Erased"), "1");
    assert_eq!(app.read("/stats/counters/sources").await["total"], 0);
}

#[tokio::test]
async fn an_erasure_with_a_value_that_matches_nothing_is_not_found_and_erases_nothing() {
    let app = TestApp::start().await;
    app.send("/count/usage", [usage("carol", "call", 1, NOW), usage("dan", "export", 1, NOW)]).await;
    for (query, cause) in [
        ("label.user=Carol", r#"no count with user "Carol""#),
        ("label.user=carol&label.user=dann", r#"no count with user "dann""#),
        ("label.user=carol&label.action=export", r#"user "carol" and the other labels"#),
    ] {
        app.delete(&format!("/admin/counters/usage/data?{query}")).admin().await.error(404, cause);
    }
    assert_eq!(rows(&app).await, json!([["carol", "call", 1], ["dan", "export", 1]]));
}

#[tokio::test]
async fn an_erasure_that_might_take_more_than_was_meant_is_refused() {
    let app = TestApp::start().await;
    app.send("/count/usage", [usage("carol", "call", 1, NOW)]).await;
    for (query, cause) in [
        ("", "at least one label"),
        ("label.user=", "`label.user` is blank"),
        ("user=carol", "`user` is not known"),
        ("label.usr=carol", "`usr` is not a label"),
        ("label.user=carol&date=2025-01-01", "`date` is not known"),
        ("label.user=carol&lable.action=export", "`lable.action` is not known"),
        ("label.user=carol&site=", "`site` is blank"),
    ] {
        app.delete(&format!("/admin/counters/usage/data?{query}")).admin().await.error(400, cause);
    }
    let with_body = app.delete("/admin/counters/usage/data?label.user=carol").json(json!({"site": "usage"}));
    with_body.admin().await.error(400, "is in the body");
    app.delete("/admin/counters/none/data?label.user=carol").admin().await.error(404, "unknown_counter");
    assert_eq!(rows(&app).await, json!([["carol", "call", 1]]));
}

#[tokio::test]
async fn a_deleted_counter_leaves_nothing_even_of_what_was_waiting_and_its_name_is_free() {
    let app = TestApp::builder().proxied().start().await;
    let definition = json!({"labels": ["file"], "keep": [{"step": "day", "days": null}]});
    for name in ["downloads", "kept"] {
        app.put(&format!("/admin/counters/{name}")).admin().json(definition.clone()).await.ok();
    }
    let count = |file: &str| app.post(&format!("/count/downloads?file=secret-{file}")).admin();
    count("saved").await.outcome("counted");
    app.post("/count/kept?file=a").admin().await.outcome("counted");
    app.run_job("persist").await;
    count("unsaved").await.outcome("counted");
    app.redis_proxy().cut();
    count("spooled").await.assert_status(202);

    app.delete("/admin/counters/downloads?file=a").admin().await.error(400, "`file`");
    app.delete("/admin/counters/downloads").admin().await.assert_status(204);
    count("late").await.error(404, "unknown_counter");
    app.delete("/admin/counters/downloads").admin().await.error(404, "unknown_counter");
    app.delete("/admin/counters/usage").admin().await.error(409, "built in");
    app.redis_proxy().restore();
    app.replayed().await;
    app.run_job("persist").await;
    assert!(!app.everything_stored().await.contains("secret-"));

    app.put("/admin/counters/downloads").admin().json(definition).await.ok();
    let [again, kept, site] =
        stable_answers(&app, ["/stats/counters/downloads", "/stats/counters/kept", "/stats/site"]).await;
    assert_eq!([&again["total"], &kept["total"]], [0, 1]);
    assert_eq!(table(&site["counters"], &["counter"]), json!([["usage"], ["sources"], ["kept"], ["downloads"]]));
}
