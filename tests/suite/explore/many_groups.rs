//! A query with more groups than fit in memory takes them in parts.

use serde_json::{Value, json};

use crate::harness::TestApp;

#[tokio::test]
async fn groups_with_more_names_than_fit_in_memory_are_ranked_and_counted_exactly() {
    let app = TestApp::start().await;
    let value = |number: usize| format!("{number:04}{}", "x".repeat(1990));
    // Each thousandth value comes once more for each thousand, from the same two visitors in turn.
    let times = |number: usize| if number.is_multiple_of(1000) { 1 + number / 1000 } else { 1 };
    let event =
        |number: usize, time: usize| json!({"name": "Tap", "visitor": 1 + time % 2, "props": {"id": value(number)}});
    let events: Vec<Value> =
        (0..9000).flat_map(|number| (0..times(number)).map(move |time| event(number, time))).collect();
    for batch in events.chunks(400) {
        app.send("/events", batch.to_vec()).await;
    }

    let path = "/stats/query?by=prop.id&metrics=events,uv,conversion_rate&total_rows=true";
    let answer = app.read(&format!("{path}&offset=6&limit=4")).await;
    let row = |number: usize, events: u64, uv: u64| json!({"prop.id": value(number), "events": events, "uv": uv, "conversion_rate": uv as f64 / 2.0});
    assert!(answer["rows"] == json!([row(2000, 3, 2), row(1000, 2, 2), row(0, 1, 1), row(1, 1, 1)]));
    assert_eq!(answer["total"], json!({"events": events.len(), "uv": 2, "conversion_rate": 1.0}));
    assert_eq!((&answer["total_rows"], &answer["more"]), (&json!(9000), &json!(true)));
    app.get(&format!("{path}&offset=110000")).admin().await.error(400, "add up to at most");
}

#[tokio::test]
async fn a_row_counts_in_each_of_its_groups_whichever_part_they_are_in() {
    let app = TestApp::start().await;
    // Each page meets each other page of its visitor, which makes 136,900 groups.
    let hit = |visitor: u32, page: u32| json!({"visitor": visitor, "url": format!("/{page:03}")});
    app.send("/hits", (0..370).map(|page| hit(1, page)).chain([hit(2, 7), hit(2, 7), hit(2, 300)])).await;

    let answer = app.read("/stats/query?by=page,who.page&metrics=pv,uv,visits&limit=5&total_rows=true").await;
    let row = |page: &str, other: &str, pv: u64, uv: u64| json!({"page": page, "who.page": other, "pv": pv, "uv": uv, "visits": uv});
    let rows = [
        ("/007", "/007", 3, 2),
        ("/007", "/300", 3, 2),
        ("/300", "/007", 2, 2),
        ("/300", "/300", 2, 2),
        ("/000", "/000", 1, 1),
    ];
    assert_eq!(answer["rows"], json!(rows.map(|(page, other, pv, uv)| row(page, other, pv, uv))));
    assert_eq!(answer["total"], json!({"pv": 373, "uv": 2, "visits": 2}));
    assert_eq!(answer["total_rows"], 370 * 370);
}
