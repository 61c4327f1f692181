//! Rows that release 0.2.0 could store, and that its sample lacks.

use serde_json::json;

use super::sample::{self, Upgrade};
use super::{SECOND_RELEASE, sample_of};
use crate::api::answers::views;
use crate::faults::rig::sql;
use crate::harness::TestApp;

async fn open_after(statements: &[&str]) -> TestApp {
    let mut app = sample::load(&sample_of(SECOND_RELEASE), Upgrade::RedisRestarted).await;
    for statement in statements {
        sql(app.database_url(), statement).await;
    }
    app.restart().await;
    app.replayed().await;
    app
}

#[tokio::test]
async fn keys_that_were_hashed_once_or_twice_keep_working_and_the_printed_key_is_known() {
    let app = open_after(&[
        "INSERT INTO keys SELECT key, digest, site, scope, created_at FROM installation, (VALUES
             ('sites', sha256(sha256('hm_sites_a')), NULL, 'read'),
             ('labels', sha256(sha256('hm_labels_a')), 'blog', 'read'),
             ('bare', sha256('hm_bare_a'), 'blog', 'read'),
             ('printed', sha256('hm_printed_a'), NULL, 'admin')) made (key, digest, site, scope)",
        r#"INSERT INTO key_details (key, has_sites, labels)
           VALUES ('sites', true, NULL), ('labels', false, '{"user": "ann"}'), ('printed', false, NULL)"#,
        "INSERT INTO key_sites VALUES ('sites', 'blog')",
        "UPDATE installation SET admin_key_made = true",
    ])
    .await;
    // The app has an admin key of its own, so it revokes the printed one, which was never used.
    for (key, status) in [("sites", 200), ("labels", 200), ("bare", 200), ("printed", 401)] {
        app.get("/stats/counters/usage?site=blog").key(&format!("hm_{key}_a")).await.assert_status(status);
    }
}

#[tokio::test]
async fn a_deleted_article_is_not_brought_back_by_an_old_spool_file() {
    let app = open_after(&["INSERT INTO purges VALUES (1, 4e15, 0, 4e9, 'posts/a')"]).await;
    assert_eq!(views(&app, "posts/a").await, json!([103, 203]));
    assert_eq!(app.read("/stats/daily").await["total"]["pv"], 3);
}
