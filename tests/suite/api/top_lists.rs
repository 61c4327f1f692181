//! `/stats/top/{dimension}`.

use serde_json::{Value, json};

use super::answers::{items, stable_answers, table, top, totals};
use super::redis_size::redis_entries;
use crate::faults::rig::sql;
use crate::harness::{BROWSER, NOW, TestApp};

fn pages(urls: &[&str]) -> Vec<Value> {
    urls.iter().map(|url| json!({"url": url})).collect()
}

#[tokio::test]
async fn rows_come_largest_first_with_visitors_as_a_union() {
    let app = TestApp::start().await;
    let visit = |(url, visitor, at)| json!({"url": url, "visitor": visitor, "at": at});
    let hits = [
        ("/a", "alice", "2025-04-29T09:00:00Z"),
        ("/a", "alice", "2025-04-30T09:00:00Z"),
        ("/b", "alice", "2025-05-15T09:00:00Z"),
        ("/b", "bob", NOW),
        ("/b", "alice", NOW),
        ("/c", "alice", NOW),
    ];
    app.send("/hits", hits.map(visit)).await;
    let paths = [
        "/stats/top/page?from=2025-01-01&to=2025-12-31",
        "/stats/top/page?from=2025-04-30&to=2025-06-17",
        "/stats/top/page?from=2025-01-01&limit=1",
    ];
    let lists = stable_answers(&app, paths).await;
    let [year, part, first] = lists.map(|top| table(&top["rows"], &["value", "pv", "uv"]));
    assert_eq!(year, json!([["/b", 3, 2], ["/a", 2, 1], ["/c", 1, 1]]));
    assert_eq!(part, json!([["/a", 1, 1], ["/b", 1, 1]]));
    assert_eq!(first, json!([["/b", 3, 2]]));
}

#[tokio::test]
async fn the_top_row_is_found_when_it_leads_in_neither_store_alone() {
    let app = TestApp::start().await;
    app.send("/hits", pages(&["/old", "/old", "/old", "/both", "/both"])).await;
    app.run_job("persist").await;
    app.send("/hits", pages(&["/new", "/new", "/new", "/both", "/both"])).await;
    assert_eq!(top(&app, "page?limit=1").await, json!({"/both": 4}));
}

#[tokio::test]
async fn referrers_are_other_sites_hosts() {
    let app = TestApp::start().await;
    let hosts = json!({"hosts": ["example.com", "shop.example.com"]});
    app.put_site("default", hosts).await;
    let hit = |referrer| json!({"url": "https://example.com/a", "referrer": referrer});
    let referrers = [
        "https://news.example/item?id=1",
        "http://NEWS.example/",
        "https://search.example/",
        "https://example.com/b",
        "https://shop.example.com/",
        "",
    ];
    app.send("/hits", referrers.map(hit)).await;
    let expected = json!({"news.example": 2, "search.example": 1});
    assert_eq!(top(&app, "referrer").await, expected);
}

#[tokio::test]
async fn a_sites_own_pages_are_not_referrers_even_without_hosts() {
    let app = TestApp::start().await;
    let from = "https://example.com/b";
    let full = json!({"url": "https://example.com/a", "referrer": from});
    app.post("/hit").json(full).await.outcome("counted");
    let path = json!({"url": "/a", "referrer": from});
    let hit = app.post("/hit").header("Origin", "https://example.com");
    hit.json(path).await.outcome("counted");
    assert_eq!(top(&app, "referrer").await, json!({}));
}

#[tokio::test]
async fn campaigns_come_from_the_pages_query() {
    let app = TestApp::start().await;
    let urls = [
        "/?utm_source=letter&utm_medium=email&utm_campaign=spring+sale",
        "https://example.com/a?utm_campaign=spring%20sale&utm_source=feed#top",
        "/?utm_source=",
    ];
    app.send("/hits", pages(&urls)).await;
    for (dimension, expected) in [
        ("utm_source", json!({"letter": 1, "feed": 1})),
        ("utm_medium", json!({"email": 1})),
        ("utm_campaign", json!({"spring sale": 2})),
    ] {
        assert_eq!(top(&app, dimension).await, expected);
    }
}

#[tokio::test]
async fn browser_system_and_device_come_from_the_user_agent() {
    let app = TestApp::start().await;
    let iphone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 \
                  (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1";
    let hits = [BROWSER, BROWSER, iphone].map(|agent| json!({"user_agent": agent}));
    app.send("/hits", hits).await;
    for (dimension, expected) in [
        ("browser", json!({"Chrome": 2, "Safari": 1})),
        ("os", json!({"Windows": 2, "iOS": 1})),
        ("device", json!({"Desktop": 2, "Mobile": 1})),
        ("country", json!({})),
    ] {
        assert_eq!(top(&app, dimension).await, expected);
    }
}

#[tokio::test]
async fn values_past_the_days_cap_count_under_other() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 2})).await;
    for url in ["/a", "/b", "/c", "/a"] {
        app.send("/hits", pages(&[url])).await;
    }
    app.run_job("persist").await;
    app.send("/hits", pages(&["/d", "/b", "/e"])).await;
    let expected = json!({"/a": 2, "/b": 2, "(other)": 3});
    assert_eq!(top(&app, "page").await, expected);
    assert_eq!(top(&app, "browser").await, json!({"Chrome": 7}));
    assert_eq!(totals(&app, "").await[0], 7);

    app.set_time("2025-06-19T12:00:00Z");
    app.send("/hits", pages(&["/c"])).await;
    assert_eq!(top(&app, "page").await, json!({"/c": 1}));
}

#[tokio::test]
async fn a_flood_of_made_up_paths_takes_no_more_room_and_harms_no_count() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 20})).await;
    app.send("/hits", pages(&["/real"])).await;
    let made_up = |n| json!({"url": format!("/{n}"), "referrer": format!("https://{n}.example")});
    app.send("/hits", (0..100).map(made_up)).await;
    app.run_job("checkpoint").await;
    let entries = redis_entries(&app).await;
    app.send("/hits", (100..3000).map(made_up)).await;
    app.run_job("checkpoint").await;
    assert_eq!(redis_entries(&app).await, entries);

    let [list] = stable_answers(&app, ["/stats/top/page?limit=100"]).await;
    assert_eq!(items(&list["rows"]).len(), 21);
    let pages = top(&app, "page?limit=100").await;
    assert_eq!([&pages["/real"], &pages["(other)"]], [1, 2981]);
}

#[tokio::test]
async fn a_wrong_dimension_or_limit_is_named() {
    let app = TestApp::start().await;
    let reply = app.get("/stats/top/colour").admin().await;
    reply.error(404, "unknown_dimension");
    reply.error(404, "referrer");
    for limit in ["0", "-1", "ten", "99999999"] {
        let list = app.get(&format!("/stats/top/page?limit={limit}"));
        list.admin().await.error(400, "limit");
    }
}

#[tokio::test]
async fn every_dimension_has_a_column_like_that_of_page() {
    let app = TestApp::start().await;
    app.send("/hits", pages(&["/a"])).await;
    // A save names the column of every dimension, so it fails if one is missing.
    app.run_job("persist").await;
    assert_eq!(sql(app.database_url(), "SELECT FROM detail").await, 1);
    // The columns are compressed already, and null where a chunk has no value.
    let unlike_page = "SELECT FROM pg_attribute own, pg_attribute page
        WHERE own.attrelid = 'detail'::regclass AND page.attrelid = own.attrelid AND page.attname = 'page'
          AND own.atttypid = page.atttypid AND own.attname NOT IN ('visits', 'visitors', 'times')
          AND (own.attstorage, own.attnotnull, own.atthasdef) <> (page.attstorage, page.attnotnull, page.atthasdef)";
    assert_eq!(sql(app.database_url(), unlike_page).await, 0);
}

#[tokio::test]
async fn rows_saved_before_a_dimension_was_added_have_no_value_of_it() {
    let app = TestApp::start().await;
    let hit = |visitor: &str| [json!({"url": "/a?utm_medium=mail&utm_term=shoes", "visitor": visitor})];
    app.send("/hits", hit("alice")).await;
    app.run_job("persist").await;
    sql(app.database_url(), "ALTER TABLE detail DROP utm_medium, ADD utm_medium bytea").await;
    app.send("/hits", hit("bob")).await;
    for job in ["checkpoint", "persist", "reconcile"] {
        let answer = app.read("/stats/query?by=utm_medium,utm_term").await;
        let rows = table(&answer["rows"], &["utm_medium", "utm_term", "pv"]);
        assert_eq!(rows, json!([["(none)", "shoes", 1], ["mail", "shoes", 1]]), "before {job}");
        app.run_job(job).await;
    }
}
