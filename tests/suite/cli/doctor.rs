//! `hitmeter doctor`

use super::command::{Hitmeter, save};
use crate::harness::TestApp;

#[tokio::test]
async fn sound_stores_pass_and_each_unsafe_setting_is_named_with_its_fix() {
    let app = TestApp::start().await;
    let doctor = async || Hitmeter::beside(&app, "doctor").run().await;
    let sound = doctor().await.succeeds().says("is writable").says("the clock agrees");
    assert!(!sound.stdout.contains("Redis has"), "{sound:#?}");

    app.redis().command(&["CONFIG", "SET", "appendonly", "no"]).await;
    assert!(!doctor().await.succeeds().stdout.contains("append"));

    save(&app, "spool/foreign.spool", "");
    app.redis().command(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]).await;
    doctor()
        .await
        .succeeds()
        .says("set `maxmemory-policy noeviction`")
        .says("foreign.spool is damaged or from another");
    app.redis().command(&["CONFIG", "SET", "maxmemory", "1gb"]).await;
    doctor().await.fails().says("set `maxmemory-policy noeviction`");

    app.redis().kill();
    doctor().await.fails().says("correct REDIS_URL");
}

#[tokio::test]
async fn a_mistyped_data_folder_beside_the_right_stores_is_named_and_not_made() {
    let app = TestApp::start().await;
    let outcome = Hitmeter::beside(&app, "doctor --data-dir hitmetre").run().await;
    outcome.succeeds().says("warning  there is no spool").says("--data-dir");
    assert!(!app.data_dir().join("hitmetre").exists());
}
