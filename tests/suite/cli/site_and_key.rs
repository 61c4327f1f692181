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
