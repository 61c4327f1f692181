//! Faults inside hitmeter, from which it recovers without harm to any other site.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::outages::{hit, lifetime_pv};
use super::rig::Rig;
use crate::harness::stores::Step;
use crate::harness::{PATIENCE, TestApp, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_just_after_an_articles_change_commits_leaves_its_total_right() {
    let rig = Rig::start(2).await;
    let (victim, witness) = (&rig.replicas[0], rig.api(1));
    let purge = format!("/admin/sites/default/data?date={}", rig.oracle.opened_at.date_naive());
    let changes = [
        (Method::DELETE, purge.as_str(), "UPDATE articles", [1, 0]),
        (Method::PUT, "/admin/articles/a", "SET base_views", [1, 101]),
        (Method::DELETE, "/admin/articles/a", "DELETE FROM aliases", [102, 0]),
    ];
    for (method, path, statement, [before, after]) in changes {
        witness.post("/view/a", json!({"at": rig.oracle.opened_at})).await.into_result().unwrap();
        let proxy = &rig.proxies[0].postgres;
        let change = async {
            let body = if method == Method::PUT { r#"{"base": {"pv": 100}}"# } else { "" };
            victim.api.request(method, path, body.to_owned()).await
        };
        let interrupt = async {
            let at_statement = proxy.hold_at(Step::before(1).containing(statement)).await.unwrap();
            let before_commit = proxy.hold_at(Step::before(1).containing("COMMIT"));
            at_statement.release();
            let before_commit = before_commit.await.unwrap();
            // A total that is loaded at the last moment must not outlive the commit.
            assert_eq!(witness.read("/view/a").await["pv"], before, "{path}");
            victim.kill();
            before_commit.release();
        };
        let both = async { tokio::join!(interrupt, change) };
        tokio::time::timeout(PATIENCE, both).await.expect("a change that commits");
        let is_over = "SELECT FROM pg_locks WHERE locktype = 'advisory' OR mode = 'RowExclusiveLock'";
        eventually("the change commits", async || rig.sql(is_over).await == 0).await;
        assert_eq!(witness.read("/view/a").await["pv"], after, "{path}");
        victim.restart();
    }
}

/// Panics in the writer when it first logs anything.
struct PanicOnce(AtomicBool);

impl<S: tracing::Subscriber> Layer<S> for PanicOnce {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let from_writer = event.metadata().target().ends_with("writer");
        assert!(!from_writer || self.0.swap(true, Ordering::Relaxed), "a panic that the test asked for");
    }
}

#[tokio::test]
async fn a_writer_that_panics_is_replaced() {
    let _logs =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(PanicOnce(AtomicBool::new(false))));
    let app = TestApp::builder().proxied().start().await;
    app.put_site("shop", json!({})).await;
    let count_on_both = async || {
        for site in ["default", "shop"] {
            app.post(&format!("/hit?site={site}")).await.outcome("counted");
        }
    };
    count_on_both().await;
    app.redis_proxy().cut();
    app.post("/hit").await.assert_status(503);
    app.redis_proxy().restore();
    count_on_both().await;
    for site in ["default", "shop"] {
        assert_eq!(app.read(&format!("/stats/daily?site={site}")).await["total"]["pv"], 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_keeps_its_lock_for_as_long_as_it_takes() {
    /// Each step of the replay is held for a second. Together they outlast the timeout of an idle lock.
    const SLOW_BATCHES: u64 = 22;
    let rig = Rig::start(1).await;
    let (api, proxy) = (rig.api(0), rig.redis_proxy(0));
    proxy.cut();
    assert_eq!(hit(api, "/first").await, "queued");
    for _ in 0..2 * SLOW_BATCHES {
        assert_eq!(hit(api, "/slow").await, "queued");
    }
    // The replay waits for Postgres, so that it cannot start before the first hold is set.
    rig.proxies[0].postgres.cut();
    proxy.restore();
    let mut next = proxy.hold_at(Step::before(1).containing("/slow"));
    rig.proxies[0].postgres.restore();
    for batch in 0..SLOW_BATCHES {
        let held = tokio::time::timeout(PATIENCE, next).await.expect("another batch").unwrap();
        let has_lock = rig.sql("SELECT FROM pg_locks WHERE locktype = 'advisory'").await > 0;
        assert!(has_lock, "no lock at batch {batch}");
        tokio::time::sleep(Duration::from_secs(1)).await;
        next = proxy.hold_at(Step::before(1).containing("/slow"));
        held.release();
    }
    proxy.restore();
    rig.replicas[0].replayed().await;
    assert_eq!(lifetime_pv(api).await, 1 + 2 * SLOW_BATCHES);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_corrupt_sketch_is_mended_and_stops_no_sweeping_or_pruning() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    let visit = async |visitor: &str| {
        let hit = json!({"visitor": visitor, "url": "/a", "at": rig.oracle.opened_at});
        api.post("/hit", hit).await.into_result().unwrap()
    };
    visit("ann").await;
    api.run_job("checkpoint").await;
    visit("bo").await;
    // The day's and the month's sketches are rebuilt from the hours. The hour's IP sketch in Redis cannot be.
    rig.sql(r"UPDATE tallies SET visitors = '\xff' WHERE series = 1 AND step IN (5, 6)").await;
    let addresses: Vec<String> = rig.redis().ask(&["KEYS", "*:1.4:2:*"]).await;
    rig.redis().command(&["SET", &addresses[0], "no sketch"]).await;
    api.post("/hit?site=second", "").await.into_result().unwrap();
    rig.sql("INSERT INTO retired_sites VALUES (77, now() - interval '1 day')").await;
    rig.sql("INSERT INTO job_runs (job, started_at, status) VALUES ('persist', '2001-01-01', 'ok')").await;

    let failure = api.try_job("archive").await.unwrap_err();
    assert_eq!(
        rig.sql("SELECT FROM retired_sites UNION ALL SELECT FROM job_runs WHERE started_at < '2002-01-01'").await,
        0
    );
    assert!(failure.contains("site default: 3 corrupt sketches"), "{failure}");
    let of_second = "SELECT FROM tallies, sites WHERE site = id AND name = 'second' AND series = 1 AND step = 4";
    assert_eq!(rig.sql(of_second).await, 1, "the other site is saved by the same run");
    api.try_job("archive").await.unwrap();
    rig.redis().command(&["FLUSHALL"]).await;
    let day = api.read(&format!("/stats/daily?date={}", rig.oracle.opened_at.date_naive())).await;
    assert_eq!(day["total"], json!({"pv": 2, "uv": 2, "ip": 1}));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_tells_of_each_change_and_names_sites() {
    let rig = Rig::start(1).await;
    let api = rig.api(0);
    api.put("/admin/sites/blog", &json!({})).await;
    api.put("/admin/sites/blog", &json!({"public": true})).await;
    let key = api.post("/admin/keys", json!({"site": "blog", "scope": "read"})).await.body;
    api.delete(&format!("/admin/keys/{}", key["id"].as_str().unwrap())).await;
    api.put("/admin/counters/usage?site=blog", &json!({"max_late_seconds": 60})).await;
    api.put("/admin/articles/a?site=blog", &json!({"base": {"pv": 1}})).await;
    api.delete("/admin/articles/a?site=blog").await;
    api.delete("/admin/sites/blog/data?date=2025-01-01").await;
    api.delete("/admin/sites/blog/data").await;
    rig.redis_proxy(0).cut();
    assert_eq!(api.post("/hit?site=blog", "").await.status, Some(202));
    api.delete("/admin/sites/blog").await;

    let log = rig.replicas[0].log();
    let entries: Vec<serde_json::Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let has = |message: &str, field: &str, value: &serde_json::Value| {
        assert!(entries.iter().any(|entry| entry["message"] == message && entry[field] == *value), "{message}: {log}");
    };
    for message in [
        "made a site",
        "changed a site",
        "made a key",
        "defined a counter",
        "set the base of articles",
        "deleted an article",
        "purged days",
        "purged all data",
        "events wait in the spool",
        "deleted a site",
    ] {
        has(message, "site", &json!("blog"));
    }
    has("revoked a key", "id", &key["id"]);
    assert!(!log.contains(key["key"].as_str().unwrap()));
}
