//! The journal, as far as it shows from outside.

use serde_json::{Value, json};

use super::answers::{stable_answers, top, totals};
use crate::faults::rig::sql;
use crate::harness::{BROWSER, TestApp, eventually};

async fn journals(app: &TestApp) -> Vec<String> {
    app.redis().ask(&["KEYS", "*:chunks"]).await
}

fn hits(pages: usize, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| json!({"url": format!("/{:0>500}", number % pages), "visitor": number % 7}))
}

#[tokio::test]
async fn a_hit_takes_the_bytes_that_the_manual_says_and_holds_no_address_or_agent() {
    let app = TestApp::start().await;
    let hit =
        json!({"url": "/posts/123", "referrer": "https://site12.example/", "ip": "203.0.113.7", "user_agent": BROWSER});
    app.send("/hits", vec![hit; 100]).await;
    let chunks: Vec<Vec<u8>> = app.redis().ask(&["LRANGE", &journals(&app).await[0], "0", "-1"]).await;
    assert_eq!(chunks.len(), 1);
    let manual = include_str!("../../../docs/reliability.md");
    assert!(manual.contains(&format!("{} bytes", chunks[0].len() / 100)), "{}", chunks[0].len());
    let text = String::from_utf8_lossy(&chunks[0]);
    assert!(text.contains("/posts/123") && !text.contains("203.0.113.7") && !text.contains("Mozilla"));

    app.run_job("checkpoint").await;
    assert_eq!(journals(&app).await, [""; 0]);
}

#[tokio::test]
async fn a_full_journal_is_saved_even_with_checkpoints_off() {
    let app = TestApp::builder().flag("--journal-mib", "1").start().await;
    app.send("/hits", hits(3, 1500)).await;
    assert_eq!(sql(app.database_url(), "SELECT FROM marks").await, 0);
    app.send("/hits", hits(3, 900)).await;
    eventually("it is saved", async || sql(app.database_url(), "SELECT FROM marks").await > 0).await;
    assert_eq!(top(&app, "page").await[format!("/{:0>500}", 0)], 800);
}

#[tokio::test]
async fn cached_reads_include_new_journal_entries_and_agree_with_the_save() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    other.put_site("default", json!({"max_values_per_day": 2})).await;
    for round in 1..=4 {
        other.send("/hits", ["/a", "/b", "/c", "/d"].map(|page| json!({"url": page, "visitor": round}))).await;
        assert_eq!(top(&app, "page").await, json!({"(other)": 2 * round, "/a": round, "/b": round}));
        if round == 2 {
            other.run_job("checkpoint").await;
        }
    }
    stable_answers(&app, ["/stats/top/page"]).await;
}

#[tokio::test]
async fn a_journal_with_more_values_than_one_fold_takes_is_read_and_saved_whole() {
    let app = TestApp::start().await;
    let hit = |n| json!({"url": format!("/{n}?utm_source={n}&utm_medium={n}&utm_campaign={n}")});
    app.send("/hits", (0..7000).map(hit)).await;
    for dimension in ["page", "utm_campaign"] {
        let list = top(&app, &format!("{dimension}?limit=10000")).await;
        assert!(list.as_object().unwrap().len() == 7000 && list.as_object().unwrap().values().all(|pv| pv == 1));
    }
}

#[tokio::test]
async fn a_later_releases_chunk_stops_a_save_and_a_damaged_one_costs_only_its_own_rows() {
    let app = TestApp::start().await;
    for page in ["/lost", "/kept"] {
        app.send("/hits", [json!({"url": page})]).await;
    }
    let journal = journals(&app).await.remove(0);
    let version = char::from(app.redis().ask::<Vec<u8>>(&["LINDEX", &journal, "0"]).await[0]);
    app.redis().command(&["LSET", &journal, "0", "\u{7f}later"]).await;
    let run = app.post("/admin/jobs/checkpoint/run").admin().await.json();
    assert!(run.to_string().contains("a format that this release does not know"), "{run}");

    app.redis().command(&["LSET", &journal, "0", &format!("{version}?")]).await;
    app.get("/stats/top/page").admin().await.error(500, "internal");
    app.run_job("checkpoint").await;
    assert_eq!(top(&app, "page").await, json!({"/kept": 1}));
    assert_eq!(totals(&app, "").await[0], 2);
}
