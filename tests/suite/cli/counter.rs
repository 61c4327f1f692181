//! `hitmeter counter`, and corrections by `hitmeter count`.

use serde_json::json;

use super::command::{Hitmeter, Outcome};
use crate::api::answers::{table, usage};
use crate::harness::{ADMIN_KEY, NOW, TestApp};

async fn run(app: &TestApp, words: &str) -> Outcome {
    Hitmeter::beside(app, words).run().await
}

#[tokio::test]
async fn counts_are_erased_by_label_and_a_counter_is_listed_and_deleted() {
    let app = TestApp::start().await;
    app.send("/count/usage", ["ann", "bob", "carol"].map(|user| usage(user, "call", 2, NOW))).await;
    run(&app, "counter erase usage").await.fails().says("--label");
    run(&app, "counter erase usage --label usr=ann").await.fails().says("is not a label");
    run(&app, "counter erase usage --label user=ann --label user=carol").await.succeeds().says("erased 2 rows");
    run(&app, "counter erase usage --label user=ann").await.fails().says("no count with user \"ann\"");
    let left = app.read("/stats/counters/usage?by=user").await;
    assert_eq!(table(&left["rows"], &["labels/user", "count"]), json!([["bob", 2]]));

    let definition = json!({"labels": ["file"], "keep": [{"step": "day", "days": null}]});
    app.put("/admin/counters/downloads").admin().json(definition).await.ok();
    run(&app, "counter list").await.succeeds().says("downloads\tfile\tday\n");
    let asked = Hitmeter::beside(&app, "counter delete downloads").run_at_terminal("y\n").await;
    asked.fails().says("nothing was deleted");
    run(&app, "counter delete downloads").await.succeeds();
    app.get("/stats/counters/downloads").admin().await.error(404, "unknown_counter");
    run(&app, "counter delete usage").await.fails().says("built in");
}

#[tokio::test]
async fn a_correction_in_a_sheet_is_read_however_its_sign_is_written() {
    let app = TestApp::start().await;
    let send = |rows: &str| {
        let count =
            Hitmeter::beside(&app, "count usage -").env("HITMETER_URL", &app.url()).env("HITMETER_KEY", ADMIN_KEY);
        count.input(format!("id,action,user,n\n{rows}")).run()
    };
    send("a,call,ann,100\nb,call,ann,-1\nc,call,ann,−2\nd,call,ann,(3)\ne,call,ann,4-\n").await.succeeds();
    send("f,call,ann,1.23457E+11\n").await.fails().says("1.23457E+11");
    assert_eq!(app.read("/stats/counters/usage").await["total"], 90);
}

#[tokio::test]
async fn usage_keeps_its_days_longer_after_an_earlier_releases_backup_or_export_is_brought_in() {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/0.2.0");
    for (command, name, site) in
        [("restore", "hitmeter.backup", "default"), ("import --from hitmeter", "export", "shop")]
    {
        let mut app = TestApp::start().await;
        app.stop().await;
        Hitmeter::beside(&app, command).arg(&format!("{samples}/{name}")).run().await.succeeds();
        app.restart().await;
        assert_eq!(app.read(&format!("/admin/counters/usage?site={site}")).await["keep"][0]["days"], 100);
        if command == "restore" {
            // The sample has this day only as a part of its month.
            app.set_time("2025-02-20T12:00:00Z");
            app.get("/stats/counters/usage?date=2025-01-15").admin().await.error(400, "resolution_unavailable");
        }
    }
}
