//! Making, using and revoking keys.

use serde_json::json;

use super::answers::{table, text};
use crate::harness::{ADMIN_KEY, NOW, TestApp, eventually};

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
    let request = json!({"site": "default", "scope": "write"});
    let made = app.post("/admin/keys").admin().json(request).await.ok();
    let hit = async |app: &TestApp| app.post("/hit").key(text(&made["key"])).await.status;
    assert_eq!(hit(&app).await, 200);
    eventually("the replica knows", async || hit(&replica).await == 200).await;

    let path = format!("/admin/keys/{}", made["id"]).replace('"', "");
    app.delete(&path).admin().await.assert_status(204);
    assert_eq!(hit(&app).await, 401);
    eventually("the replica knows", async || hit(&replica).await == 401).await;
    app.delete(&path).admin().await.error(404, "unknown_key");
}

#[tokio::test]
async fn a_created_admin_key_does_everything() {
    let app = TestApp::start().await;
    let create = app.post("/admin/keys").json(json!({"scope": "admin"}));
    let made = create.admin().await.ok();
    for path in ["/admin/sites", "/metrics", "/stats/daily", "/hit"] {
        let reply = app.get(path).key(text(&made["key"])).await;
        reply.assert_status(200);
    }
}

#[tokio::test]
async fn a_bad_request_for_a_key_is_refused_with_its_cause() {
    let app = TestApp::start().await;
    let create = |body| app.post("/admin/keys").admin().json(body);
    create(json!({})).await.error(400, "scope");
    create(json!({"scope": "root"})).await.error(400, "scope");
    create(json!({"site": "shop", "scope": "admin"})).await.error(400, "opens every site");
    for (extra, cause) in [
        (json!({"sites": []}), "`sites` is empty"),
        (json!({"sites": ["default"], "site": "default"}), "cannot be combined"),
        (json!({"sites": ["default"], "scope": "write"}), "for scope read only"),
        (json!({"labels": {"user": "a"}, "scope": "admin"}), "for scope read only"),
        (json!({"labels": {}}), "`labels` is empty"),
        (json!({"labels": {"user": ""}}), "`user` is blank"),
        (json!({"labels": {"user": null}}), "`labels.user`"),
        (json!({"labels": {"user": ["a", "b"]}}), "`labels.user`"),
        (json!({"labels": {"usr": "a"}}), "no counter has usr"),
        (json!({"name": "two\nlines"}), "`name`"),
    ] {
        let mut body = json!({"scope": "read"});
        body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        create(body).await.error(400, cause);
    }
    create(json!({"sites": ["default", "shop"], "scope": "read"})).await.error(404, "unknown_site");
    let homeless = create(json!({"site": "shop", "scope": "read"}));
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
        // Basic credentials are for a reverse proxy, and count as no key.
        with(&wrong).await.error(401, if wrong.starts_with("Basic") { "key_required" } else { "invalid_key" });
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
        single.await.error(403, "forbidden");
    }
    for path in ["/hits", "/count/sources"] {
        let answer = app.post(path).key(&key).json(json!([event])).await.ok();
        assert_eq!(table(&answer["rejected"], &["index"]), json!([[0]]));
    }
}

#[tokio::test]
async fn a_key_has_a_name_and_shows_its_last_use_on_any_replica() {
    let mut app = TestApp::start().await;
    let replica = app.replica().await;
    let key = app.create_key_as(json!({"scope": "write", "name": " Shop's back end "})).await;
    let shown = async |app: &TestApp| table(&app.read("/admin/keys").await["keys"], &["name", "last_used_at"]);
    assert_eq!(shown(&app).await, json!([["Shop's back end", null]]));

    app.post("/hit").key(&key).await.outcome("counted");
    eventually("the replica shows it", async || shown(&replica).await[0][1] == NOW).await;
    let later = "2025-06-18T12:00:20Z";
    app.set_time(later);
    app.post("/hit").key(&key).await.outcome("counted");
    app.stop().await;

    let path = format!("/admin/keys/{}", key.split('_').nth(1).unwrap());
    assert_eq!(replica.put(&path).admin().json(json!({"name": "商店"})).await.ok()["name"], "商店");
    assert_eq!(shown(&replica).await, json!([["商店", later]]));
    replica.put(&path).admin().json(json!({"scope": "admin"})).await.error(400, "scope");
    replica.put("/admin/keys/none").admin().json(json!({"name": "a"})).await.error(404, "unknown_key");
}

#[tokio::test]
async fn a_key_for_several_sites_opens_those_and_never_a_later_one_of_the_same_name() {
    let app = TestApp::start().await;
    for site in ["blog", "shop", "wiki"] {
        app.put_site(site, json!({})).await;
    }
    let key = app.create_key_as(json!({"scope": "read", "sites": ["shop", "blog", "shop"]})).await;
    let status = async |query: &str| app.get(&format!("/stats/counters/usage?{query}")).key(&key).await.status;
    assert_eq!([status("site=blog").await, status("site=shop").await, status("site=wiki").await], [200, 200, 403]);
    app.get("/stats/daily").key(&key).await.error(403, "name one with `site`");
    assert_eq!(table(&app.get("/key").key(&key).await.ok()["sites"], &["site"]), json!([["blog"], ["shop"]]));
    let of_blog = app.read("/admin/keys?site=blog").await;
    assert_eq!(table(&of_blog["keys"], &["site", "sites"]), json!([[null, ["blog", "shop"]]]));
    assert_eq!(app.read("/admin/keys?site=wiki").await["keys"], json!([]));

    app.delete("/admin/sites/blog").admin().await.assert_status(204);
    app.put_site("blog", json!({})).await;
    assert_eq!([status("site=blog").await, status("").await], [403, 200]);
    app.delete("/admin/sites/shop").admin().await.assert_status(204);
    assert_eq!(status("").await, 401);
}
