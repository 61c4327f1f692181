//! Each SQL view gives what the API gives.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::answers::{busy, listed, source, table, usage, view_by};
use crate::harness::{NOW, TestApp};

const MARCH: &str = "2025-03-09T06:30:00Z";
const MONDAY: &str = "2025-06-16T14:59:00Z";

/// The rows of a query, each as an array.
async fn select(app: &TestApp, query: &str) -> Value {
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    let as_json = AssertSqlSafe(format!("SELECT row_to_json(found) FROM ({query}) found"));
    let rows: Vec<Value> = sqlx::query_scalar(as_json).fetch_all(&mut database).await.unwrap();
    rows.iter().map(|row| row.as_object().unwrap().values().cloned().collect::<Value>()).collect()
}

/// With the `start` in each row's first place as Unix seconds.
fn in_seconds(mut rows: Value) -> Value {
    for row in rows.as_array_mut().unwrap() {
        row[0] = crate::harness::time(row[0].as_str().unwrap()).timestamp().into();
    }
    rows
}

#[tokio::test]
async fn their_names_columns_and_types_never_change() {
    let app = TestApp::start().await;
    let query = "SELECT relname, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)
                 FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
                 WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace GROUP BY 1 ORDER BY 1";
    let traffic = "site text, start timestamp with time zone, pv bigint, uv bigint, ip bigint";
    let counts = "site text, counter text, step text, start timestamp with time zone, labels jsonb, count bigint";
    assert_eq!(
        select(&app, query).await,
        json!([
            ["article_totals", "site text, article_id text, views bigint, pv bigint"],
            ["counter_counts", counts],
            ["traffic_daily", format!("{traffic}, imported boolean")],
            ["traffic_hourly", traffic],
        ])
    );
}

#[tokio::test]
async fn traffic_is_that_of_the_curves() {
    let app = TestApp::start().await;
    // The clocks change there half an hour after `MARCH`.
    app.put_site("east", json!({"timezone": "America/New_York"})).await;
    app.put_site("gone", json!({})).await;
    for site in ["default", "east", "gone"] {
        for save in 0..2 {
            let times = [MARCH, "2025-03-09T07:30:00Z", MONDAY, NOW].into_iter().cycle();
            let hit = |(n, at)| json!({"visitor": n % 37 + save, "ip": format!("203.0.113.{}", n % 11), "at": at});
            app.send(&format!("/hits?site={site}"), (0..150).zip(times).map(hit)).await;
            app.run_job("checkpoint").await;
        }
    }
    app.delete("/admin/sites/gone").admin().await.assert_status(204);
    app.delete("/admin/sites/east/data?from=2025-06-16&to=2025-06-16").admin().await.assert_status(204);

    for (site, days) in [("default", 3), ("east", 2)] {
        for (view, route) in [("traffic_daily", "daily"), ("traffic_hourly", "hourly")] {
            let mut points = Vec::new();
            for range in ["from=2025-03-08&to=2025-03-10", "from=2025-06-15&to=2025-06-18"] {
                let curve = app.read(&format!("/stats/{route}?site={site}&{range}")).await;
                points.extend(busy(&curve, &["start", "pv", "uv", "ip"]).as_array().unwrap().clone());
            }
            assert_eq!(points.len(), if route == "daily" { days } else { days + 1 });
            let query = format!("SELECT start, pv, uv, ip FROM {view} WHERE site = '{site}' ORDER BY start");
            assert_eq!(in_seconds(select(&app, &query).await), in_seconds(points.into()), "{view} of {site}");
        }
    }
    assert_eq!(
        select(&app, "SELECT DISTINCT site FROM traffic_daily ORDER BY 1").await,
        json!([["default"], ["east"]])
    );
}

#[tokio::test]
async fn article_totals_are_those_of_the_list() {
    let app = TestApp::start().await;
    let assert_agreement = async |expected: Value| {
        let query = r#"SELECT article_id, views, pv FROM article_totals ORDER BY article_id COLLATE "C""#;
        assert_eq!([&select(&app, query).await, &listed(&app, "").await], [&expected; 2]);
    };
    app.set_base("only-a-base", 5, 9).await;
    app.set_base("old", 100, 200).await;
    for reader in ["ann", "ann", "bob"] {
        let views = ["old", "new", "文章"].map(|article| [MONDAY, NOW].map(|at| view_by(reader, article, at)));
        app.send("/views", views.concat()).await;
        app.run_job("checkpoint").await;
    }
    assert_agreement(json!([["new", 4, 6], ["old", 104, 206], ["only-a-base", 5, 9], ["文章", 4, 6]])).await;

    app.merge_articles("old", "new").await;
    app.delete("/admin/articles/文章").admin().await.assert_status(204);
    app.run_job("reconcile").await;
    assert_agreement(json!([["new", 104, 212], ["only-a-base", 5, 9]])).await;
    app.delete("/admin/sites/default/data?from=2025-06-16&to=2025-06-16").admin().await.assert_status(204);
    assert_agreement(json!([["new", 102, 206], ["only-a-base", 5, 9]])).await;
}

#[tokio::test]
async fn each_count_is_in_one_row_at_the_step_where_it_is_kept() {
    let app = TestApp::start().await;
    let awkward = "\u{1}\u{2}\u{3}\u{2}\u{1} \"用户\" abc";
    let counts =
        [MARCH, MONDAY, NOW, "2021-05-01T00:00:00Z"].map(|at| ["ann", awkward].map(|user| usage(user, "", 3, at)));
    app.send("/count/usage", counts.concat()).await;
    app.send("/count/usage", [json!({"labels": {"user": "ann", "action": ""}, "n": -1, "id": "a", "at": MARCH})]).await;
    // A sum this large is kept in several rows.
    app.send("/count/usage", vec![usage("big", "f00d", 1_000_000_000_000_000, NOW); 3]).await;
    app.run_job("checkpoint").await;
    app.send("/count/usage", [usage("big", "f00d", 1, NOW)]).await;
    app.send("/count/sources", [source("2001:db8::1", NOW)]).await;
    let keep = json!([{"step": "day", "days": 30}, {"step": "month", "days": 730}, {"step": "year", "days": null}]);
    app.put("/admin/counters/usage").admin().json(json!({"labels": ["user", "action"], "keep": keep})).await.ok();
    for (counter, step) in [("plain", "1m"), ("hourly", "hour"), ("deleted", "day")] {
        let definition = json!({"labels": [], "keep": [{"step": step, "days": null}]});
        app.put(&format!("/admin/counters/{counter}")).admin().json(definition).await.ok();
        app.send(&format!("/count/{counter}"), [json!({"n": 7})]).await;
    }

    for job in ["checkpoint", "archive"] {
        app.run_job(job).await;
        let by_year = app.read("/stats/counters/usage?from=2021-01-01&to=2025-12-31&step=year&by=user,action").await;
        let query = r#"SELECT date_trunc('year', start, 'UTC'), labels, sum(count) FROM counter_counts
                       WHERE counter = 'usage' GROUP BY 1, 2 ORDER BY 1, labels ->> 'user' COLLATE "C""#;
        let expected = in_seconds(table(&by_year["rows"], &["start", "labels", "count"]));
        assert_eq!(expected.as_array().unwrap().len(), 5);
        assert_eq!(in_seconds(select(&app, query).await), expected, "after {job}");
    }
    let of_ann = r#"SELECT step, count FROM counter_counts WHERE labels @> '{"user": "ann"}' ORDER BY start"#;
    assert_eq!(select(&app, of_ann).await, json!([["year", 3], ["month", 2], ["day", 3], ["day", 3]]));

    app.delete("/admin/counters/deleted").admin().await.assert_status(204);
    let others = "SELECT site, counter, step, labels, count FROM counter_counts WHERE counter <> 'usage' ORDER BY 2";
    assert_eq!(
        select(&app, others).await,
        json!([
            ["default", "hourly", "hour", {}, 7],
            ["default", "plain", "1m", {}, 7],
            ["default", "sources", "5m", {"src_ip": "2001:db8::1"}, 1],
        ])
    );
}
