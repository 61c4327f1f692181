//! `format=csv`.

use serde_json::json;

use super::answers::{items, usage};
use crate::harness::{NOW, TestApp};

/// The cells of the named column.
async fn column(app: &TestApp, path: &str, name: &str) -> Vec<String> {
    let reply = app.get(&format!("{path}&format=csv")).admin().await;
    let content_type = reply.assert_status(200).header("Content-Type");
    assert!(content_type.starts_with("text/csv"), "{reply}");
    let mut reader = csv::Reader::from_reader(&reply.body[..]);
    let index = reader.headers().unwrap().iter().position(|h| h == name);
    let index = index.unwrap_or_else(|| panic!("no column {name}: {reply}"));
    let cells = reader.records().map(|row| row.unwrap()[index].to_owned());
    cells.collect()
}

#[tokio::test]
async fn csv_holds_the_same_figures_as_json() {
    let app = TestApp::start().await;
    let hits = ["/a", "/a", "/b"].map(|url| json!({"url": url}));
    app.send("/hits", hits).await;
    app.send("/count/usage", [usage("alice", "search", 3, NOW)]).await;
    app.post("/view/a").await.outcome("counted");
    for (route, list) in [
        ("daily?from=2025-06-16", "points"),
        ("hourly?", "points"),
        ("minutely?step=30m", "points"),
        ("realtime?", "points"),
        ("top/page?", "rows"),
        ("top/article?", "rows"),
        ("counters/usage?step=day", "rows"),
    ] {
        let path = format!("/stats/{route}");
        let answer = app.read(&path).await;
        let rows = items(&answer[list]);
        let names = rows[0].as_object().unwrap().keys();
        for name in names.filter(|name| *name != "labels") {
            let cells = rows.iter().map(|row| row[name].to_string());
            let cells: Vec<_> = cells.map(|cell| cell.replace('"', "")).collect();
            assert_eq!(column(&app, &path, name).await, cells, "{route} {name}");
        }
    }
}

#[tokio::test]
async fn intake_and_the_site_summary_come_as_csv_too() {
    let app = TestApp::start().await;
    app.send("/hits", vec![json!({}); 37]).await;
    for route in ["intake", "site"] {
        let reply = app.get(&format!("/stats/{route}?format=csv")).admin().await;
        assert!(reply.header("Content-Type").starts_with("text/csv"));
        let table = reply.text();
        let mut cells = table.split([',', '\r', '\n']);
        assert!(cells.any(|cell| cell == "37"), "{reply}");
    }
}

#[tokio::test]
async fn text_stays_text_in_a_spreadsheet() {
    let app = TestApp::start().await;
    for formula in ["=1+1", "+1+1", "-1+1", "@SUM(A1)"] {
        let encoded: String = url::form_urlencoded::byte_serialize(formula.as_bytes()).collect();
        let hit = json!({"url": format!("/?utm_source={encoded}")});
        app.send("/hits", [hit]).await;
        app.send("/count/usage", [usage(formula, "a,\"b\"\nc", 1, NOW)]).await;
    }
    for (path, name) in [("/stats/top/utm_source?", "value"), ("/stats/counters/usage?by=user", "user")] {
        let mut cells = column(&app, path, name).await;
        cells.sort();
        assert_eq!(cells, ["'+1+1", "'-1+1", "'=1+1", "'@SUM(A1)"]);
    }
    let actions = column(&app, "/stats/counters/usage?by=action", "action").await;
    assert_eq!(actions, ["a,\"b\"\nc"]);
}

#[tokio::test]
async fn a_counters_csv_has_every_row_saved_or_not() {
    let app = TestApp::start().await;
    let users: Vec<_> = (0..12_000).map(|n| format!("user-{n:05}")).collect();
    let event = |user: &String| usage(user, "search", 1, NOW);
    app.send("/count/usage", users[..8000].iter().map(event)).await;
    app.run_job("persist").await;
    app.send("/count/usage", users[6000..].iter().map(event)).await;
    let path = "/stats/counters/usage?by=user";
    assert!(column(&app, path, "user").await == users);
    let counts = column(&app, path, "count").await;
    assert_eq!(counts.iter().filter(|count| *count == "2").count(), 2000);
}
