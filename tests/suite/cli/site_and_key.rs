//! `hitmeter site` and `hitmeter key`, beside a running server.

use serde_json::{Value, json};

use super::command::{Hitmeter, Outcome};
use crate::harness::{TestApp, eventually};

async fn run(app: &TestApp, words: &str) -> Outcome {
    Hitmeter::beside(app, words).run().await
}

#[tokio::test]
async fn a_site_is_made_changed_listed_and_deleted() {
    let app = TestApp::start().await;
    run(&app, "site set blog --timezone asia/tokyo --hosts Blog.example,b.example --public").await.succeeds();
    run(&app, "site set blog --public=false --base-pv 7").await.succeeds();
    let shown: Value = serde_json::from_str(&run(&app, "site show blog").await.succeeds().stdout).unwrap();
    assert_eq!([&shown["public"], &shown["base"]], [&json!(false), &json!({"pv": 7, "uv": 0})]);
    assert_eq!(app.read("/admin/sites/blog").await["timezone"], "Asia/Tokyo");
    let listed = run(&app, "site list").await.succeeds().stdout;
    assert_eq!(listed, "blog\tAsia/Tokyo\tblog.example,b.example\ndefault\tUTC\t\n");

    run(&app, "site set shop --hosts b.example").await.fails().says("belongs to site \"blog\"");
    run(&app, "site set shop --timezone Mars").await.fails().says("\"Mars\" is not an IANA time zone");
    run(&app, "site delete blog").await.succeeds();
    app.get("/admin/sites/blog").admin().await.error(404, "unknown_site");
}

#[tokio::test]
async fn a_key_works_at_once_is_never_listed_whole_and_can_be_revoked() {
    let app = TestApp::start().await;
    let made = run(&app, "key create --scope read").await.succeeds().stdout;
    let [_, id, secret] = made.trim().split('_').collect::<Vec<_>>()[..] else { panic!("{made}") };
    let status = async || app.get("/stats/daily").key(made.trim()).await.status;
    assert_eq!(status().await, 200);
    assert!(!run(&app, "key list").await.succeeds().says(id).stdout.contains(secret));

    run(&app, &format!("key revoke {id}")).await.succeeds();
    eventually("the key is refused", async || status().await == 401).await;
    run(&app, "key create --scope write --site absent").await.fails().says("there is no site \"absent\"");
}

#[tokio::test]
async fn at_a_terminal_a_site_is_deleted_only_once_its_name_is_typed() {
    const QUESTION: &str = "Type its name";
    const END_OF_INPUT: &str = "\x04";
    let app = TestApp::start().await;
    let at_terminal = async |words, typed| Hitmeter::beside(&app, words).run_at_terminal(typed).await;
    app.put_site("blog", json!({})).await;
    for typed in ["y\n", "\n", "blogs\n", END_OF_INPUT] {
        at_terminal("site delete blog", typed).await.fails().says(QUESTION).says("nothing was deleted");
    }
    assert_eq!(run(&app, "site list").await.stdout, "blog\tUTC\t\ndefault\tUTC\t\n");
    at_terminal("site delete blog", "blog \n").await.succeeds().says(QUESTION);

    app.put_site("shop", json!({})).await;
    let unasked = [
        at_terminal("site delete shop --yes", "").await.succeeds(),
        at_terminal("site delete absent", "").await.fails().says("there is no site"),
        at_terminal("site delete default", "").await.fails().says("always exists"),
    ];
    assert!(unasked.iter().all(|outcome| !outcome.stderr.contains(QUESTION)), "{unasked:#?}");
    assert_eq!(run(&app, "site list").await.stdout, "default\tUTC\t\n");
}

#[tokio::test]
async fn a_key_gets_a_name_sites_and_labels_and_is_listed_with_them() {
    let app = TestApp::start().await;
    app.put_site("shop", json!({})).await;
    let made = run(&app, "key create --scope read --site shop,default --label user=a=b --name Ann").await.succeeds();
    let key = made.stdout.trim();
    assert_eq!(app.get("/key").key(key).await.ok()["labels"], json!({"user": "a=b"}));
    run(&app, &format!("key rename {} Anne", key.split('_').nth(1).unwrap())).await.succeeds();
    app.read("/admin/keys").await;
    let listed = run(&app, "key list").await.succeeds().says("\tread\tdefault,shop\t");
    listed.says("\t2025-06-18 12:00Z\tAnne\t{\"user\":\"a=b\"}\n");

    run(&app, "key create --scope read --label user=a --label user=b").await.fails().says("given twice");
    run(&app, "key create --scope read --label user=a,action=b").await.fails().says("once for each label");
    run(&app, "key create --scope write --label user=a").await.fails().says("for scope read only");
}
