//! What a replica keeps in memory of curves and top lists never changes an answer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use super::answers::{table, view_by};
use crate::cli::command::Hitmeter;
use crate::harness::{TestApp, eventually, time};

const RANGE: &str = "from=2025-04-20&to=2025-06-18";
const QUESTIONS: [&str; 10] = [
    "daily?",
    "daily?step=week",
    "daily?step=month",
    "daily?page=/0",
    "daily?article=a0&step=month",
    "hourly?",
    "top/page?total_rows=true",
    "top/page?search=1",
    "top/event?",
    "top/article?sort=views",
];

async fn answers(app: &TestApp) -> Vec<Value> {
    let mut answers = Vec::new();
    for question in QUESTIONS {
        answers.push(app.read(&format!("/stats/{question}&{RANGE}")).await);
    }
    answers
}

async fn visit(app: &TestApp, at: &str, visitors: std::ops::Range<u32>) {
    let hit = |number: u32| json!({"url": format!("/{}", number % 3), "visitor": format!("v{number}"), "at": at});
    app.send("/hits", visitors.clone().map(hit)).await;
    app.send("/views", visitors.map(|number| view_by(&format!("v{number}"), &format!("a{}", number % 3), at))).await;
}

#[tokio::test]
async fn a_warm_replica_answers_like_a_new_one_after_every_kind_of_change() {
    let mut app = TestApp::builder().at("2025-04-25T12:00:00Z").start().await;
    for (day, first) in [("04-25", 0), ("05-10", 3), ("05-11", 5), ("06-13", 6), ("06-17", 9), ("06-18", 11)] {
        app.set_time(&format!("2025-{day}T12:00:00Z"));
        visit(&app, &format!("2025-{day}T08:00:00Z"), first..first + 7).await;
    }
    app.run_job("persist").await;
    Hitmeter::beside(&app, "backup first.backup").run().await.succeeds();
    let backup = app.data_dir().join("first.backup");
    let warm = app.replica().await;
    let mut before = answers(&warm).await;

    for change in ["today", "late", "event", "merge", "purge", "restore", "zone", "midnight"] {
        match change {
            "today" => visit(&app, "2025-06-18T11:00:00Z", 15..22).await,
            "late" => visit(&app, "2025-06-13T09:00:00Z", 10..15).await,
            "event" => {
                app.send("/events", [json!({"name": "Signup", "url": "/0", "at": "2025-05-20T08:00:00Z"})]).await;
                app.run_job("persist").await;
            }
            "merge" => _ = app.merge_articles("a1", "a0").await,
            "purge" => _ = app.delete("/admin/sites/default/data?date=2025-05-11").admin().await.assert_status(204),
            "restore" => {
                _ = Hitmeter::beside(&app, "restore --replace").arg(backup.to_str().unwrap()).run().await.succeeds();
            }
            "zone" => {
                app.put_site("default", json!({"timezone": "Pacific/Honolulu"})).await;
                eventually("the zone is known", async || warm.get("/stats/daily").admin().await.status == 200).await;
            }
            _ => {
                app.set_time("2025-06-20T12:00:00Z");
                visit(&app, "2025-06-18T11:30:00Z", 30..32).await;
            }
        }
        let after = answers(&warm).await;
        assert_ne!(after, before, "after {change}");
        app.run_job("persist").await;
        assert_eq!(answers(&warm).await, after, "after {change} and a save");
        app.restart().await;
        assert_eq!(answers(&app).await, after, "after {change} and a restart");
        before = after;
    }
}

#[tokio::test]
async fn a_save_of_today_leaves_the_settled_days_cached() {
    let app = TestApp::start().await;
    visit(&app, "2025-06-13T08:00:00Z", 0..7).await;
    app.run_job("persist").await;
    let pages = async || table(&app.read(&format!("/stats/top/page?{RANGE}")).await["rows"], &["value", "pv", "uv"]);
    assert_eq!(pages().await, json!([["/0", 3, 3], ["/1", 2, 2], ["/2", 2, 2]]));

    // Without its triggers, Postgres loses these days unnoticed. Only the cache still has them.
    let unnoticed = "ALTER TABLE tallies DISABLE TRIGGER USER; DELETE FROM tallies WHERE series = 10;
                     ALTER TABLE tallies ENABLE TRIGGER USER";
    sqlx::raw_sql(unnoticed).execute(&mut PgConnection::connect(app.database_url()).await.unwrap()).await.unwrap();
    visit(&app, "2025-06-18T08:00:00Z", 5..9).await;
    app.run_job("persist").await;
    assert_eq!(pages().await, json!([["/0", 4, 3], ["/2", 4, 3], ["/1", 3, 3]]));
}

/// Long keys fill a head with a few thousand, so the lists here are cut although they are short.
#[tokio::test]
async fn lists_that_are_longer_than_the_cache_keeps_rank_like_a_plain_count() {
    let app = TestApp::start().await;
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let name = |number: usize| format!("/{number:04}/{}", "x".repeat(1000));
    let mut counts: BTreeMap<String, i64> = BTreeMap::new();
    // The first rounds cut one head or both with nothing but ties, and the last has clear leaders.
    for (day, pages, highest) in [("06-05", 1000..4000, 1), ("06-18", 0..3000, 1), ("06-06", 500..3500, 400)] {
        let added: Vec<(String, i64)> =
            pages.map(|page| (name(page), (highest / random.i64(1..=highest)).max(1))).collect();
        added.iter().for_each(|(page, count)| *counts.entry(page.clone()).or_default() += count);
        let (keys, numbers): (Vec<String>, Vec<i64>) = added.into_iter().unzip();
        let insert = sqlx::query(
            "INSERT INTO tallies (site, series, step, bucket, key, count)
             SELECT id, 10, 5, $1, page.* FROM sites, unnest($2::text[], $3::bigint[]) page",
        );
        let bucket = time(&format!("2025-{day}T00:00:00Z")).timestamp();
        insert.bind(bucket).bind(keys).bind(numbers).execute(&mut database).await.unwrap();
        // These lift pages from beyond the heads, and add a new one.
        let unsaved = [3999, 3999, 2999, 2999, 2999, 3998, 5000].map(name);
        unsaved.iter().for_each(|page| *counts.entry(page.clone()).or_default() += 1);
        app.send("/hits", unsaved.map(|url| json!({"url": url}))).await;

        for (search, offset) in [("", 0), ("", 1500), ("", 2900), ("/39", 0)] {
            let mut ranked = Vec::from_iter(counts.iter().filter(|(page, _)| page.contains(search)));
            ranked.sort_by_key(|(_, count)| Reverse(**count));
            let query = format!("{RANGE}&limit=20&offset={offset}&search={search}&total_rows=true");
            let list = app.read(&format!("/stats/top/page?{query}")).await;
            assert!(table(&list["rows"], &["value", "pv"]) == json!(ranked[offset..offset + 20]), "{day} {query}");
            assert_eq!(list["total_rows"], ranked.len(), "{day} {query}");
        }
    }
}
