//! `/stats/intake`: what became of every event.

use serde_json::{Value, json};

use super::answers::{source, stable_answers};
use crate::harness::{NOW, TestApp};

fn nonzero(statuses: &Value) -> Value {
    let statuses = statuses.as_object().expect("numbers by status").clone();
    statuses.into_iter().filter(|(_, n)| n != 0).collect()
}

#[tokio::test]
async fn every_event_is_accounted_for() {
    let app = TestApp::start().await;
    let settings = json!({"hosts": ["example.com"], "max_new_articles_per_day": 1});
    app.put_site("default", settings).await;
    for path in ["/hit", "/view/a"] {
        let keyed = |query: &str| app.post(&format!("{path}?{query}")).admin();
        keyed("id=x").await.outcome("counted");
        keyed("id=x").await.outcome("duplicate");
        keyed("user_agent=Googlebot").await.outcome("bot");
        keyed("at=2026-01-01T00:00:00Z").await.outcome("future");
        keyed("ip=nowhere").await.error(400, "ip");
        keyed("").header("Sec-Purpose", "prefetch").await.outcome("prefetch");
        let stranger = app.post(path).header("Origin", "https://other.example");
        stranger.await.outcome("foreign_host");
    }
    let reader = |path| app.post(path).header("Origin", "https://example.com");
    reader("/view/b").await.outcome("counted");
    reader("/view/c").await.outcome("over_limit");
    let old = app.post("/view/a?at=2025-06-01T00:00:00Z").admin();
    old.await.outcome("late");
    let records = json!([
        source("203.0.113.7", NOW),
        source("203.0.113.7", "2025-06-01T00:00:00Z"),
        source("203.0.113.7", "2025-07-01T00:00:00Z"),
        source("nowhere", NOW),
    ]);
    app.post("/count/sources").admin().json(records).await.ok();

    let [intake] = stable_answers(&app, ["/stats/intake"]).await;
    let mut expected = json!({
        "counted": 1, "duplicate": 1, "bot": 1, "future": 1, "rejected": 1, "foreign_host": 1, "prefetch": 1,
    });
    assert_eq!(nonzero(&intake["hits"]), expected);
    expected["over_limit"] = json!(1);
    expected["counted"] = json!(2);
    expected["late"] = json!(1);
    assert_eq!(nonzero(&intake["views"]), expected);
    assert_eq!(nonzero(&intake["counters"]["sources"]), json!({"counted": 1, "late": 1, "future": 1, "rejected": 1}));
    assert_eq!(intake["counters"]["usage"]["counted"], 0);
}

#[tokio::test]
async fn an_event_from_the_past_is_filed_under_its_own_day() {
    let app = TestApp::start().await;
    let at = "2025-06-10T09:00:00Z";
    let hits = json!([{"at": at}, {"at": at, "user_agent": "Googlebot"}]);
    app.post("/hits").admin().json(hits).await.ok();
    let [then, today] = stable_answers(&app, ["/stats/intake?date=2025-06-10", "/stats/intake"]).await;
    assert_eq!(nonzero(&then["hits"]), json!({"counted": 1, "bot": 1}));
    assert_eq!(nonzero(&today["hits"]), json!({}));
}
