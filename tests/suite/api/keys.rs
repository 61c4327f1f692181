//! Making, using and revoking keys.

use serde_json::json;

use super::answers::{table, text};
use crate::harness::{ADMIN_KEY, TestApp, eventually};

#[tokio::test]
async fn a_key_is_shown_once_and_stored_hashed() {
    let app = TestApp::start().await;
    let key = app.create_key("default", "read").await;
    let listed = app.read("/admin/keys").await;
    let keys = table(&listed["keys"], &["site", "scope"]);
    assert_eq!(keys, json!([["default", "read"]]));
    assert!(!listed.to_string().contains(&key));

    let stored = app.everything_stored().await;
    assert!(stored.contains("read"));
    for secret in [&key, ADMIN_KEY] {
        assert!(!stored.contains(secret) && !stored.contains(&hex::encode_upper(secret)));
    }
}

#[tokio::test]
async fn a_revoked_key_stops_working_on_every_replica() {
    let app = TestApp::start().await;
    let replica = app.replica().await;
    let wish = json!({"site": "default", "scope": "write"});
    let made = app.post("/admin/keys").admin().json(wish).await.ok();
    let hit = async |app: &TestApp| app.post("/hit").key(text(&made["key"])).await.status;
    assert_eq!(hit(&app).await, 200);
    eventually("the replica knows", async || hit(&replica).await == 200).await;

    let path = format!("/admin/keys/{}", made["id"]).replace('"', "");
    app.delete(&path).admin().await.assert_status(204);
    assert_eq!(hit(&app).await, 401);
    eventually("the replica knows", async || hit(&replica).await == 401).await;
    app.delete(&path).admin().await.error(404, "");
}

#[tokio::test]
async fn a_made_admin_key_does_everything() {
    let app = TestApp::start().await;
    let wish = app.post("/admin/keys").json(json!({"scope": "admin"}));
    let made = wish.admin().await.ok();
    for path in ["/admin/sites", "/metrics", "/stats/daily", "/hit"] {
        let reply = app.get(path).key(text(&made["key"])).await;
        reply.assert_status(200);
    }
}

#[tokio::test]
async fn a_bad_wish_is_refused_with_its_cause() {
    let app = TestApp::start().await;
    let wish = |body| app.post("/admin/keys").admin().json(body);
    wish(json!({})).await.error(400, "scope");
    wish(json!({"scope": "root"})).await.error(400, "scope");
    wish(json!({"site": "shop", "scope": "admin"})).await.error(400, "opens every site");
    let homeless = wish(json!({"site": "shop", "scope": "read"}));
    homeless.await.error(404, "unknown_site");
}

#[tokio::test]
async fn only_the_whole_key_as_a_bearer_opens_a_route() {
    let app = TestApp::start().await;
    let with = |value: &str| app.get("/admin/sites").header("Authorization", value);
    with(&format!("bearer {ADMIN_KEY}")).await.ok();
    for wrong in [
        "Bearer".to_owned(),
        format!("Bearer {}", &ADMIN_KEY[..20]),
        format!("Bearer {ADMIN_KEY}x"),
        format!("Basic {ADMIN_KEY}"),
    ] {
        with(&wrong).await.error(401, "");
    }
}

#[tokio::test]
async fn credentials_for_a_proxy_are_no_key() {
    let app = TestApp::start().await;
    let basic = "Basic c3RhZ2luZzpzZWNyZXQ=";
    app.post("/hit").header("Authorization", basic).await.outcome("counted");
    app.get("/stats/daily").header("Authorization", basic).await.error(401, "key_required");
}

#[tokio::test]
async fn a_write_key_cannot_name_another_site_in_a_body() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    let key = app.create_key("blog", "write").await;
    let event = json!({"site": "default", "labels": {"src_ip": "::1"}});
    for path in ["/hit", "/view/a", "/count/sources"] {
        let single = app.post(path).key(&key).json(event.clone());
        single.await.error(403, "");
    }
    for path in ["/hits", "/count/sources"] {
        let answer = app.post(path).key(&key).json(json!([event])).await.ok();
        assert_eq!(table(&answer["rejected"], &["index"]), json!([[0]]));
    }
}
