//! `GET /stats/counters/{counter}`.

use serde_json::{Value, json};

use super::answers::{items, source, stable_answers, table, text, usage};
use crate::harness::{NOW, TestApp};

async fn app_with_usage() -> TestApp {
    let app = TestApp::start().await;
    let yesterday = "2025-06-17T09:00:00Z";
    let saved = [
        usage("bob", "search", 1, yesterday),
        usage("alice", "search", 2, yesterday),
        usage("alice", "search", 4, NOW),
    ];
    app.send("/count/usage", saved).await;
    app.run_job("persist").await;
    let live = [usage("alice", "search", 8, NOW), usage("bob", "upload", 16, NOW)];
    app.send("/count/usage", live).await;
    app
}

#[tokio::test]
async fn a_query_groups_filters_and_sorts() {
    let app = app_with_usage().await;
    let [day_17, day_18] = [17, 18].map(|day| format!("2025-06-{day}T00:00:00+00:00"));
    let cases: [(&str, &[&str], u64, Value); 9] = [
        ("", &["count"], 31, json!([[31]])),
        ("by=user", &["labels", "count"], 31, json!([[{"user": "alice"}, 14], [{"user": "bob"}, 17]])),
        (
            "by=user,action&sort=count&limit=2",
            &["labels/user", "labels/action", "count"],
            31,
            json!([["bob", "upload", 16], ["alice", "search", 14]]),
        ),
        (
            "by=user&step=day&label.action=search",
            &["start", "labels/user", "count"],
            15,
            json!([[day_17, "alice", 2], [day_17, "bob", 1], [day_18, "alice", 12]]),
        ),
        ("label.user=bob&label.action=search", &["count"], 1, json!([[1]])),
        ("label.user=bob&label.user=alice&label.action=search", &["count"], 15, json!([[15]])),
        ("by=user&by=action&label.action=upload", &["labels"], 16, json!([[{"user": "bob", "action": "upload"}]])),
        ("label.user=ali&by=user", &[], 0, json!([])),
        ("label.user=%25&step=day", &[], 0, json!([])),
    ];
    for (query, columns, total, rows) in cases {
        let path = format!("/stats/counters/usage?from=2025-06-16&{query}");
        let answer = app.read(&path).await;
        assert_eq!(table(&answer["rows"], columns), rows, "{query}");
        assert_eq!(answer["total"], total, "{query}");
    }
}

#[tokio::test]
async fn paging_is_stable_while_counts_change() {
    let app = TestApp::start().await;
    let users = ["b", "c", "d", "e", "f"];
    let events = |users: &[&str]| users.iter().map(|u| usage(u, "x", 1, NOW)).collect::<Vec<_>>();
    app.send("/count/usage", events(&users)).await;
    let path = "/stats/counters/usage?by=user&step=day&limit=2";
    let mut page = app.read(path).await;
    assert_eq!(page["total"], 5);
    let mut seen = Vec::new();
    loop {
        let rows = items(&page["rows"]).iter();
        seen.extend(rows.map(|row| row["labels"]["user"].clone()));
        if page["next"].is_null() {
            break;
        }
        app.send("/count/usage", events(&["a", "f"])).await;
        app.run_job("checkpoint").await;
        let next = format!("{path}&cursor={}", text(&page["next"]));
        page = app.read(&next).await;
    }
    assert_eq!(seen, users);
    assert_eq!(page["total"], 9);
}

#[tokio::test]
async fn a_csv_has_all_rows_and_so_refuses_what_is_for_pages() {
    let app = app_with_usage().await;
    let csv = |query: &str| app.get(&format!("/stats/counters/usage?by=user&format=csv&{query}")).admin();
    assert_eq!(csv("").await.text(), "user,count\nalice,12\nbob,16\n");
    let page = app.read("/stats/counters/usage?by=user&limit=1").await;
    for (name, value) in [("cursor", text(&page["next"])), ("limit", "1"), ("offset", "1"), ("total_rows", "true")] {
        csv(&format!("{name}={value}")).await.error(400, &format!("`{name}` cannot be combined with `format=csv`"));
    }
}

#[tokio::test]
async fn a_windows_top_talkers_are_one_query() {
    let app = TestApp::start().await;
    let records = [
        ("203.0.113.1", "11:54:59"),
        ("203.0.113.1", "11:55:00"),
        ("203.0.113.2", "11:56:00"),
        ("203.0.113.2", "11:59:59"),
        ("203.0.113.1", "12:00:00"),
    ];
    let records = records.map(|(ip, clock)| source(ip, &format!("2025-06-18T{clock}Z")));
    app.send("/count/sources", records).await;
    let window = "from=2025-06-18T11:57:00Z&to=2025-06-18T11:58:00Z";
    let path = format!("/stats/counters/sources?{window}&by=src_ip&sort=count");
    let [answer] = stable_answers(&app, [&path]).await;
    assert_eq!(table(&answer["rows"], &["labels/src_ip", "count"]), json!([["203.0.113.2", 2], ["203.0.113.1", 1]]));
}

#[tokio::test]
async fn a_bad_query_is_refused_with_its_cause() {
    let app = app_with_usage().await;
    for (query, cause) in [
        ("by=plan", "plan"),
        ("label.plan=free", "plan"),
        ("user=ann", "`user` is not known"),
        ("step=week", "step"),
        ("step=hour", "resolution_unavailable"),
        ("sort=name", "sort"),
        ("limit=0", "limit"),
        ("by=user&cursor=nonsense", "cursor"),
    ] {
        let path = format!("/stats/counters/usage?{query}");
        app.get(&path).admin().await.error(400, cause);
    }
    let unknown = app.get("/stats/counters/clicks").admin();
    unknown.await.error(404, "clicks");
}

#[tokio::test]
async fn the_total_of_a_part_of_a_day_is_refused_by_a_counter_that_keeps_days() {
    let app = app_with_usage().await;
    let between = |from: &str, to: &str| app.get(&format!("/stats/counters/usage?from={from}Z&to={to}Z")).admin();
    between("2025-06-17T10:00:00", "2025-06-17T11:00:00").await.error(400, "whole days");
    assert_eq!(between("2025-06-17T00:00:00", "2025-06-18T00:00:00").await.ok()["total"], 3);
}
