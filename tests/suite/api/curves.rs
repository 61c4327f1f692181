//! Daily, hourly and minute curves, and the ranges that they take.

use serde_json::{Value, json};

use super::answers::{busy, fields, items, stable_answers, table, totals};
use crate::harness::TestApp;

fn visit(visitor: &str, ip: &str, at: &str) -> Value {
    json!({"visitor": visitor, "ip": ip, "at": at})
}

#[tokio::test]
async fn a_daily_curve_has_no_gaps_and_its_total_is_a_union() {
    let app = TestApp::start().await;
    let hits = [
        visit("alice", "203.0.113.7", "2025-06-15T09:00:00Z"),
        visit("bob", "203.0.113.7", "2025-06-15T23:59:59Z"),
        visit("alice", "203.0.113.7", "2025-06-17T00:00:00Z"),
    ];
    app.send("/hits", hits).await;
    let [daily] = stable_answers(&app, ["/stats/daily?from=2025-06-15&to=2025-06-18"]).await;
    let about = fields(&daily, &["site", "timezone", "total"]);
    let total = json!({"pv": 3, "uv": 2, "ip": 1});
    assert_eq!(about, json!(["default", "UTC", total]));
    assert_eq!(
        table(&daily["points"], &["date", "start", "pv", "uv", "ip"]),
        json!([
            ["2025-06-15", "2025-06-15T00:00:00+00:00", 2, 2, 1],
            ["2025-06-16", "2025-06-16T00:00:00+00:00", 0, 0, 0],
            ["2025-06-17", "2025-06-17T00:00:00+00:00", 1, 1, 1],
            ["2025-06-18", "2025-06-18T00:00:00+00:00", 0, 0, 0],
        ])
    );
}

#[tokio::test]
async fn one_person_on_many_days_is_one_visitor_in_any_range() {
    let app = TestApp::start().await;
    let noon = crate::harness::time(crate::harness::NOW);
    let days = (0..400).map(|ago| json!({"at": noon - chrono::Days::new(ago)}));
    app.send("/hits", days).await;
    let ranges = [
        "/stats/daily?from=2024-01-01&to=2025-12-31",
        "/stats/daily?from=2024-12-30&to=2025-03-02",
        "/stats/daily?from=2025-02-01&to=2025-02-28",
    ];
    for (daily, pv) in stable_answers(&app, ranges).await.iter().zip([400, 63, 28]) {
        assert_eq!(daily["total"], json!({"pv": pv, "uv": 1, "ip": 1}));
    }
}

#[tokio::test]
async fn saved_and_live_hits_merge() {
    let app = TestApp::start().await;
    let at = "2025-06-18T09:00:00Z";
    app.send("/hits", [visit("alice", "203.0.113.7", at)]).await;
    app.run_job("checkpoint").await;
    let later = ["alice", "bob"].map(|name| visit(name, "203.0.113.7", at));
    app.send("/hits", later).await;
    let paths = ["/stats/daily", "/stats/hourly", "/stats/minutely"];
    let [daily, hourly, minutely] = stable_answers(&app, paths).await;
    assert_eq!(busy(&daily, &["pv", "uv", "ip"]), json!([[3, 2, 1]]));
    assert_eq!(busy(&hourly, &["pv", "uv", "ip"]), json!([[3, 2, 1]]));
    assert_eq!(busy(&minutely, &["pv"]), json!([[3]]));
}

#[tokio::test]
async fn a_visitor_is_new_in_their_first_hour_of_each_day() {
    let app = TestApp::start().await;
    let out_of_order = [
        visit("alice", "203.0.113.7", "2025-06-17T15:10:00Z"),
        visit("bob", "203.0.113.7", "2025-06-17T15:20:00Z"),
        visit("alice", "203.0.113.7", "2025-06-18T01:00:00Z"),
        visit("alice", "203.0.113.7", "2025-06-17T09:00:00Z"),
    ];
    app.send("/hits", out_of_order).await;
    let paths = [
        "/stats/hourly?from=2025-06-17&to=2025-06-18",
        "/stats/hourly?from=2025-06-17T15:00:00Z&to=2025-06-17T16:00:00Z",
    ];
    let [both_days, afternoon] = stable_answers(&app, paths).await;
    let columns = ["start", "pv", "uv", "ip", "new_uv", "new_ip"];
    let expected = json!([
        ["2025-06-17T09:00:00+00:00", 1, 1, 1, 1, 1],
        ["2025-06-17T15:00:00+00:00", 2, 2, 1, 1, 0],
        ["2025-06-18T01:00:00+00:00", 1, 1, 1, 1, 1],
    ]);
    assert_eq!(busy(&both_days, &columns), expected);
    assert_eq!(items(&both_days["points"]).len(), 48);
    assert_eq!(both_days["total"], json!({"pv": 4, "uv": 2, "ip": 1}));
    assert_eq!(table(&afternoon["points"], &columns), json!([expected[1]]));
    assert_eq!(afternoon["total"], json!({"pv": 2, "uv": 2, "ip": 1}));
}

#[tokio::test]
async fn a_unique_figure_never_exceeds_its_page_views() {
    let app = TestApp::start().await;
    let midnight = crate::harness::time("2025-06-17T00:00:00Z").timestamp();
    let hit = |n: i64| json!({"visitor": n.to_string(), "at": midnight + n * 17});
    app.send("/hits", (0..5000).map(hit)).await;
    let hourly = app.read("/stats/hourly?date=2025-06-17").await;
    let figure = |point: &Value, name| super::answers::number(&point[name]);
    let points = items(&hourly["points"]);
    for point in points {
        assert!(figure(point, "uv") <= figure(point, "pv"), "{point}");
        assert!(figure(point, "new_uv") <= figure(point, "pv"), "{point}");
    }
    let new: u64 = points.iter().map(|point| figure(point, "new_uv")).sum();
    super::answers::assert_estimates(&json!(new), 5000);
}

#[tokio::test]
async fn minutes_add_up_to_each_step() {
    let app = TestApp::start().await;
    let hit = |clock| json!({"at": format!("2025-06-18T09:{clock}Z")});
    app.send("/hits", ["00:59", "04:00", "14:59", "15:00"].map(hit)).await;
    for (step, points, counts) in [
        ("", 1440, json!([[1], [1], [1], [1]])),
        ("step=5m", 288, json!([[2], [1], [1]])),
        ("step=15m", 96, json!([[3], [1]])),
        ("step=30m", 48, json!([[4]])),
    ] {
        let curve = app.read(&format!("/stats/minutely?{step}")).await;
        assert_eq!(items(&curve["points"]).len(), points, "{step}");
        assert_eq!(busy(&curve, &["pv"]), counts, "{step}");
    }
}

#[tokio::test]
async fn minutes_past_their_days_are_refused_while_hours_remain() {
    let app = TestApp::builder().flag("--minute-days", "3").start().await;
    app.post("/hit").await.outcome("counted");
    app.set_time("2025-06-20T12:00:00Z");
    let [curve] = stable_answers(&app, ["/stats/minutely?date=2025-06-18"]).await;
    assert_eq!(busy(&curve, &["pv"]), json!([[1]]));

    app.set_time("2025-06-23T12:00:00Z");
    let minutes = app.get("/stats/minutely?date=2025-06-18").admin();
    minutes.await.error(400, "resolution_unavailable");
    let [hourly] = stable_answers(&app, ["/stats/hourly?date=2025-06-18"]).await;
    assert_eq!(busy(&hourly, &["pv"]), json!([[1]]));
}

#[tokio::test]
async fn a_range_of_times_is_widened_to_whole_buckets() {
    let app = TestApp::start().await;
    for (query, first, points) in [
        ("daily?", "18T00:00", 1),
        ("daily?from=2025-06-16", "16T00:00", 3),
        ("daily?from=2025-06-16T23:00:00Z&to=2025-06-18T00:00:00Z", "16T00:00", 2),
        ("hourly?from=2025-06-18T09:30:00Z&to=2025-06-18T11:00:01Z", "18T09:00", 3),
        ("hourly?from=2025-06-18T11:30:00%2B02:00&to=2025-06-18", "18T09:00", 15),
        ("hourly?from=1750239000000&to=1750244400000", "18T09:00", 2),
        ("minutely?from=1750239060&to=1750239960&step=15m", "18T09:30", 2),
    ] {
        let curve = app.read(&format!("/stats/{query}")).await;
        let start = format!("2025-06-{first}:00+00:00");
        assert_eq!(curve["points"][0]["start"], start, "{query}");
        assert_eq!(items(&curve["points"]).len(), points, "{query}");
    }
}

#[tokio::test]
async fn a_bad_range_is_refused_with_its_cause() {
    let app = TestApp::start().await;
    for (query, cause) in [
        ("daily?from=soon", "from"),
        ("daily?to=2025-13-01", "to"),
        ("daily?date=2025-02-30", "date"),
        ("daily?from=1989-12-31&to=1990-01-05", "1990"),
        ("daily?from=2025-06-18&to=2025-06-17", "from"),
        ("daily?from=1990-01-01&to=2025-01-01", "000"),
        ("hourly?from=2023-01-01&to=2025-01-01", "000"),
        ("minutely?from=2025-06-10&to=2025-06-18", "000"),
        ("minutely?step=7m", "step"),
        ("daily?format=xml", "format"),
        ("daily?from=9999999999999999999999", "from"),
    ] {
        let reply = app.get(&format!("/stats/{query}")).admin().await;
        reply.error(400, cause);
    }
    let longest = "from=1998-01-01&to=2025-05-18";
    assert_eq!(totals(&app, longest).await, json!([0, 0, 0]));
}

#[tokio::test]
async fn realtime_is_five_minutes_of_figures_and_thirty_of_points() {
    let app = TestApp::builder().at("2025-06-18T00:02:30Z").start().await;
    let hits = [
        visit("gone", "203.0.113.7", "2025-06-17T23:20:00Z"),
        visit("earlier", "203.0.113.7", "2025-06-17T23:50:00Z"),
        visit("alice", "203.0.113.7", "2025-06-17T23:59:00Z"),
        visit("alice", "203.0.113.7", "2025-06-18T00:01:00Z"),
        visit("bob", "203.0.113.7", "2025-06-18T00:02:30Z"),
    ];
    app.send("/hits", hits).await;
    let [now] = stable_answers(&app, ["/stats/realtime"]).await;
    assert_eq!(fields(&now, &["pv", "uv"]), json!([3, 2]));
    assert_eq!(items(&now["points"]).len(), 30);
    assert_eq!(now["points"][29]["start"], "2025-06-18T00:02:00+00:00");
    assert_eq!(busy(&now, &["pv"]), json!([[1], [1], [1], [1]]));

    app.set_time("2025-06-18T00:08:00Z");
    let later = app.read("/stats/realtime").await;
    assert_eq!(fields(&later, &["pv", "uv"]), json!([0, 0]));
}
