//! The filter and the steps of `/stats/daily`.

use serde_json::{Value, json};

use super::answers::{busy, items, stable_answers, table, totals};
use crate::harness::{NOW, TestApp};

fn visit(url: &str, visitor: &str, at: &str) -> Value {
    json!({"url": url, "visitor": visitor, "at": at, "ip": "203.0.113.7"})
}

/// Half of the app's hits are saved. 31 March is a Monday, and the day after the clocks changed.
async fn site_in_berlin() -> TestApp {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Europe/Berlin"})).await;
    let saved = [
        visit("/a", "ann", "2025-03-25T09:00"),
        visit("/a", "ann", "2025-03-30T23:30"),
        visit("/b", "bob", "2025-03-31T00:30"),
        visit("/a", "cat", "2025-04-03T09:00"),
    ];
    app.send("/hits", saved).await;
    app.run_job("persist").await;
    let unsaved = [
        visit("/a", "ann", "2025-03-30T23:45"),
        visit("/a", "ann", "2025-03-31T09:00"),
        visit("/a", "bob", "2025-04-01T09:00"),
        visit("/a", "dan", "2025-04-03T10:00"),
    ];
    app.send("/hits", unsaved).await;
    app
}

#[tokio::test]
async fn a_filter_gives_one_values_days_from_both_stores() {
    let app = site_in_berlin().await;
    let [curve, unknown] =
        stable_answers(&app, ["/stats/daily?from=2025-03-30&to=2025-04-02&page=/a", "/stats/daily?page=/never"]).await;
    assert_eq!(curve["total"], json!({"pv": 4, "uv": 2, "ip": null}));
    let points = json!([
        ["2025-03-30", 2, 1, null],
        ["2025-03-31", 1, 1, null],
        ["2025-04-01", 1, 1, null],
        ["2025-04-02", 0, 0, null]
    ]);
    assert_eq!(table(&curve["points"], &["date", "pv", "uv", "ip"]), points);
    assert_eq!(unknown["total"], json!({"pv": 0, "uv": 0, "ip": null}));

    let csv = app.get("/stats/daily?date=2025-03-30&page=/a&format=csv").admin().await;
    assert_eq!(csv.text(), "date,start,pv,uv,ip\n2025-03-30,2025-03-30T00:00:00+01:00,2,1,\n");
}

#[tokio::test]
async fn weeks_and_months_unite_only_their_days_in_the_range() {
    let app = site_in_berlin().await;
    let paths = [
        "/stats/daily?from=2025-03-26&to=2025-04-02&step=week",
        "/stats/daily?from=2025-03-26&to=2025-05-01&step=Month",
        "/stats/daily?from=2025-03-26&to=2025-04-02&step=week&page=/a",
    ];
    let [weeks, months, filtered] = stable_answers(&app, paths).await;
    assert_eq!(weeks["total"], json!({"pv": 5, "uv": 2, "ip": 1}));
    let expected = json!([
        {"date": "2025-03-24", "start": "2025-03-24T00:00:00+01:00", "pv": 2, "uv": 1, "ip": 1},
        {"date": "2025-03-31", "start": "2025-03-31T00:00:00+02:00", "pv": 3, "uv": 2, "ip": 1},
    ]);
    assert_eq!(weeks["points"], expected);
    let expected = json!([["2025-03-01", 4, 2], ["2025-04-01", 3, 3], ["2025-05-01", 0, 0]]);
    assert_eq!(table(&months["points"], &["date", "pv", "uv"]), expected);
    assert_eq!(table(&filtered["points"], &["pv", "uv", "ip"]), json!([[2, 1, null], [2, 2, null]]));
}

#[tokio::test]
async fn a_range_of_decades_is_one_union_and_needs_a_coarser_step() {
    let app = site_in_berlin().await;
    app.send("/hits", [visit("/a", "ann", "2001-01-01T09:00")]).await;
    let [months] = stable_answers(&app, ["/stats/daily?from=1995-01-01&step=month&page=/a"]).await;
    assert_eq!(months["total"], json!({"pv": 8, "uv": 4, "ip": null}));
    assert_eq!(busy(&months, &["date", "pv"]), json!([["2001-01-01", 1], ["2025-03-01", 4], ["2025-04-01", 3]]));
    assert_eq!(items(&months["points"]).len(), 30 * 12 + 6);
    app.get("/stats/daily?from=1995-01-01&page=/a").admin().await.error(400, "range_too_long");
}

#[tokio::test]
async fn an_articles_views_are_its_days_readers_added_up_without_the_base() {
    let app = TestApp::start().await;
    app.put("/admin/articles/posts/a").admin().json(json!({"base": {"views": 500}})).await.ok();
    let yesterday = "2025-06-17T09:00:00Z";
    for (visitor, at) in [("ann", yesterday), ("ann", NOW), ("ann", NOW), ("bob", NOW)] {
        app.post("/view/posts/a").admin().json(json!({"visitor": visitor, "at": at})).await.outcome("counted");
    }
    let paths =
        ["/stats/daily?from=2025-06-17&article=/posts/a/", "/stats/daily?from=2025-06-17&article=posts/a&step=week"];
    let [days, weeks] = stable_answers(&app, paths).await;
    assert_eq!(days["total"], json!({"pv": 4, "views": 3, "ip": null}));
    assert_eq!(table(&days["points"], &["pv", "views"]), json!([[1, 1], [3, 2]]));
    assert_eq!(weeks["total"], days["total"]);
    let csv = app.get(&format!("{}&format=csv", paths[1])).admin().await;
    assert_eq!(csv.text(), "date,start,pv,views,ip\n2025-06-16,2025-06-16T00:00:00+00:00,4,3,\n");
}

#[tokio::test]
async fn values_are_found_as_people_type_them() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 1})).await;
    let safari =
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1";
    let url = "/caf%C3%A9?utm_campaign=%C3%A9t%C3%A9+sale";
    app.send("/hits", [json!({"url": url, "referrer": "https://www.xn--bcher-kva.example/", "user_agent": safari})])
        .await;
    app.send("/hits", [json!({"url": "/past-the-cap"})]).await;
    for filter in [
        "page=/café",
        "page=café/",
        "page=https://example.com/caf%25C3%25A9/index.html",
        "page=/café;jsessionid=1A2B",
        "page=/café&page=/café/",
        "page=(other)",
        "referrer=bücher.example",
        "referrer=https://WWW.xn--bcher-kva.example/list",
        "utm_campaign=e%CC%81te%CC%81+sale",
        "browser=safari",
        "os=IOS",
        "device=mobile",
    ] {
        assert_eq!(totals(&app, filter).await, json!([1, 1, null]), "{filter}");
    }
}

#[tokio::test]
async fn a_referrer_without_a_dot_is_found_in_any_letter_case() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/", "referrer": "http://intranet/news"})]).await;
    assert_eq!(totals(&app, "referrer=Intranet").await, json!([1, 1, null]));
}

#[tokio::test]
async fn what_the_tallies_cannot_answer_is_refused_by_name() {
    let app = TestApp::start().await;
    for (query, name) in [
        ("page=/a&country=DE", "`country` cannot be combined with `page`"),
        ("page=/a&page=/b", "`page` is given twice"),
        ("country=DE,FR", "`country` has several values"),
        ("referrer=(none)", "`referrer` cannot be `(none)`"),
    ] {
        let reply = app.get(&format!("/stats/daily?{query}")).admin().await;
        reply.error(400, name);
        reply.error(400, "`/stats/query`");
    }
    for (query, message) in [
        ("step=hour", "`step` must be one of day, week, month"),
        ("step=day&step=week", "`step` is given twice"),
        ("step=week&interval=day", "`interval` is not known"),
        ("country=Germany", "`country` must be a code"),
        ("referrer=Hacker+News", "`referrer` must be a host or a URL"),
        ("page=1", "`page` must be a path"),
        ("page=/a%00", "`page` contains a NUL"),
        (&format!("article={}", "a".repeat(513)), "`article` is 513 bytes long"),
        ("not.page=/a", "`not.page` is not known"),
        ("like.page=/a*", "`like.page` is not known"),
        ("host=a.example", "`host` is not known"),
        ("article_id=a", "Did you mean `article`?"),
    ] {
        app.get(&format!("/stats/daily?{query}")).admin().await.error(400, message);
    }
}

#[tokio::test]
async fn a_request_without_a_filter_gets_the_whole_curve() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    let plain = app.read("/stats/daily").await;
    for query in ["step=day", "step=Day", "step="] {
        assert_eq!(app.read(&format!("/stats/daily?{query}")).await, plain, "{query}");
    }
}
