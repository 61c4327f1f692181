//! Users' text stays text in what commands print and log.

use serde_json::{Value, json};

use super::command::{Hitmeter, Outcome};
use crate::harness::TestApp;

/// Sets the window's title, clears the screen by a C1 control, returns the cursor, and turns the text around.
const HOSTILE: &str = "a\u{1b}]0;x\u{7}\u{9b}2J\r\u{202e}z";
const SHOWN: &str = r"a\u001b]0;x\u0007\u009b2J\u000d\u202ez";

#[track_caller]
fn assert_is_text(outcome: &Outcome) {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr).replace("\r\n", "\n");
    assert!(!printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']), "{outcome:#?}");
}

#[tokio::test]
async fn a_strangers_article_is_listed_merged_and_logged_as_text() {
    let app = TestApp::start().await;
    app.send("/views", [json!({"article_id": HOSTILE})]).await;
    assert_is_text(&Hitmeter::beside(&app, "article list").run().await.succeeds().says(SHOWN));

    let merge = || Hitmeter::beside(&app, "article merge").arg(HOSTILE).arg("b");
    assert_is_text(&merge().run_at_terminal("").await.succeeds().says(SHOWN).says("merged articles"));
    let piped = merge().run().await.succeeds();
    assert_is_text(&piped);
    let line = piped.stderr.lines().find(|line| line.contains("merged articles")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(line).unwrap()["from"], HOSTILE);
}

#[tokio::test]
async fn settings_labels_and_errors_are_printed_as_text() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"keep_params": [HOSTILE]})).await;
    app.create_key_as(json!({"scope": "read", "labels": {"user": HOSTILE}})).await;
    let shown = Hitmeter::beside(&app, "site show default").run().await.succeeds();
    assert_is_text(&shown);
    assert_eq!(serde_json::from_str::<Value>(&shown.stdout).unwrap()["keep_params"], json!([HOSTILE]));
    assert_is_text(&Hitmeter::beside(&app, "key list").run().await.succeeds().says(r"\u009b2J"));

    let records = json!([{HOSTILE: 1}]).to_string();
    assert_is_text(&Hitmeter::beside(&app, "article import -").input(records).run().await.fails().says(SHOWN));
}
