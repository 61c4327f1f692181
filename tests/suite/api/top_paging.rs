//! Paging through a top list, and sorting it.

use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use super::answers::{stable_answers, table};
use crate::harness::TestApp;

fn values_and_more(list: Value) -> Value {
    json!([table(&list["rows"], &["value"]), list["more"]])
}

#[tokio::test]
async fn pages_follow_one_another_and_say_whether_more_follow() {
    let app = TestApp::start().await;
    app.send("/hits", ["/c", "/d", "/b"].map(|url| json!({"url": url}))).await;
    app.run_job("persist").await;
    app.send("/hits", ["/c", "/a"].map(|url| json!({"url": url}))).await;
    let paths = ["/stats/top/page?limit=2", "/stats/top/page?limit=2&offset=2", "/stats/top/page?offset=4"];
    let [first, last, beyond] = stable_answers(&app, paths).await.map(values_and_more);
    assert_eq!(first, json!([[["/c"], ["/a"]], true]));
    assert_eq!(last, json!([[["/b"], ["/d"]], false]));
    assert_eq!(beyond, json!([[], false]));
}

#[tokio::test]
async fn the_most_read_article_may_be_far_down_by_page_views() {
    let app = TestApp::start().await;
    let view = async |article: &str, visitor: &str| {
        app.post(&format!("/view/{article}")).admin().json(json!({"visitor": visitor})).await.outcome("counted");
    };
    for article in ["a", "b", "c", "d", "e", "f", "g"] {
        for _ in 0..4 {
            view(article, "reloader").await;
        }
    }
    for visitor in ["ann", "bob", "cat"] {
        view("read", visitor).await;
    }
    view("g", "ann").await;
    view("rare", "ann").await;
    let paths = [
        "/stats/top/article?sort=views&limit=1",
        "/stats/top/article?sort=views&limit=2&offset=1",
        "/stats/top/article?sort=views&limit=2&offset=7",
        "/stats/top/article?sort=views&offset=20",
        "/stats/top/article?sort=pv&limit=1",
    ];
    let [first, second, last, beyond, by_pv] = stable_answers(&app, paths).await;
    assert_eq!(first["rows"], json!([{"value": "read", "pv": 3, "views": 3}]));
    assert_eq!(values_and_more(second), json!([[["g"], ["a"]], true]));
    assert_eq!(values_and_more(last), json!([[["f"], ["rare"]], false]));
    assert_eq!(values_and_more(beyond), json!([[], false]));
    assert_eq!(values_and_more(by_pv), json!([[["g"]], true]));
}

#[tokio::test]
async fn all_rows_come_as_csv_or_are_refused_but_never_cut() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    app.run_job("persist").await;
    // So many hits would take minutes, so the saved page is copied instead.
    let copies = "INSERT INTO tallies (bucket, count, site, series, step, key)
                  SELECT bucket, count, site, series, step, '/copy/' || n FROM tallies, generate_series(1, 100000) n
                  WHERE key = '/a' AND step = 5";
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    sqlx::raw_sql(copies).execute(&mut database).await.unwrap();

    let all = "/stats/top/page?limit=all&format=csv";
    app.get(all).admin().await.error(400, "`limit` is `all`, which is more than 100000 rows");
    let rest = app.get(&format!("{all}&offset=1")).admin().await.assert_status(200).text();
    assert_eq!(rest.lines().count(), 1 + 100_000);
    assert!(rest.ends_with("/copy/99999,1,0\n"));
}

#[tokio::test]
async fn an_order_that_a_list_does_not_have_is_refused() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    let plain = app.read("/stats/top/page").await;
    for query in ["sort=pv", "sort=PV"] {
        assert_eq!(app.read(&format!("/stats/top/page?{query}")).await, plain, "{query}");
    }
    for (query, message) in [
        ("page?sort=uv", "`sort` must be"),
        ("page?sort=views", "`sort` must be"),
        ("article?sort=asc", "`sort` must be"),
        ("page?order=asc", "`order` is not known"),
        ("article?sort=views&order_by=pv", "`order_by` is not known"),
        ("page?offset=-1", "`offset` must be"),
        ("page?limit=all", "`limit` can be `all` only with `format=csv`"),
    ] {
        app.get(&format!("/stats/top/{query}")).admin().await.error(400, message);
    }
}
