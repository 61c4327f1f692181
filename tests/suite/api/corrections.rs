//! Large amounts, corrections, and sums near the end of 64 bits.

use serde_json::{Value, json};

use super::answers::{stable_answers, table};
use crate::harness::{NOW, TestApp};

const LARGEST: i64 = 1_000_000_000_000_000;

fn count(user: &str, n: i64, id: impl ToString) -> Value {
    json!({"labels": {"user": user, "action": "call"}, "n": n, "id": id.to_string()})
}

#[tokio::test]
async fn a_correction_needs_an_id_and_is_taken_once() {
    let app = TestApp::start().await;
    let send = |event: Value| app.post("/count/usage").admin().json(event);
    send(count("ann", 10, "a")).await.outcome("counted");
    send(count("ann", -3, "")).await.error(400, "`id` is missing");
    send(count("ann", -3, "b")).await.outcome("counted");
    send(count("ann", -3, "b")).await.outcome("duplicate");
    let [usage] = stable_answers(&app, ["/stats/counters/usage"]).await;
    assert_eq!(usage["total"], 7);
}

#[tokio::test]
async fn an_amount_is_exact_or_refused() {
    let app = TestApp::start().await;
    let send = |n: &str| app.post(&format!("/count/usage?user=ann&action=call&id={n}&n={n}")).admin();
    for n in ["999999999999999", "1e15", "-1.0e15", "2.0"] {
        send(n).await.outcome("counted");
    }
    for n in ["0", "-0", "999999999999999.01", "1000000000000001", "-1000000000000001", "1e400", "NaN", "1_0"] {
        send(n).await.error(400, "`n` must be a whole number");
    }
    assert_eq!(app.read("/stats/counters/usage").await["total"], LARGEST + 1);
}

#[tokio::test]
async fn negative_sums_are_sorted_paged_and_exported_as_numbers() {
    let app = TestApp::start().await;
    let amounts = [("ann", -5), ("-bo", 4), ("-bo", -4), ("cy", 2), ("di", -9)];
    app.send("/count/usage", amounts.iter().enumerate().map(|(id, (user, n))| count(user, *n, id))).await;
    let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = app.read(&format!("/stats/counters/usage?by=user&sort=count&limit=1&cursor={after}")).await;
        rows.push(page["rows"][0]["count"].clone());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(rows, [2, 0, -5, -9]);
    let csv = app.get("/stats/counters/usage?by=user&format=csv").admin().await.text();
    assert_eq!(csv, "user,count\n'-bo,0\nann,-5\ncy,2\ndi,-9\n");
}

#[tokio::test]
async fn a_sum_past_64_bits_is_refused_to_readers_and_comes_back_whole_with_a_correction() {
    let app = TestApp::builder().proxied().start().await;
    let many = |n, round| (0..10_000).map(move |id| count("ann", n, format!("{round}-{id}")));
    app.send("/count/usage", [count("ann", 1, "one"), count("bo", 7, "bo")]).await;
    app.send("/count/usage", many(LARGEST, 1)).await;
    app.run_job("persist").await;
    app.redis_proxy().cut();
    let queued = app.post("/count/usage").admin().json(many(LARGEST, 2).collect()).await;
    assert_eq!(queued.assert_status(202).json()["queued"], 10_000);
    app.redis_proxy().restore();
    app.replayed().await;

    let month = format!("/stats/counters/usage?from={}-01&to={0}-30", &NOW[..7]);
    for (job, time) in [("persist", NOW), ("archive", "2025-08-01T12:00:00Z")] {
        app.set_time(time);
        app.run_job(job).await;
        app.get(&month).admin().await.error(409, "overflow");
        app.get(&format!("{month}&by=user&format=csv")).admin().await.error(409, "overflow");
        assert_eq!(app.read(&format!("{month}&label.user=bo")).await["total"], 7);
    }

    let in_june = |mut event: Value| {
        event["at"] = NOW.into();
        event
    };
    app.send("/count/usage", many(-LARGEST, 3).map(in_june)).await;
    app.send("/count/usage", many(-LARGEST, 4).take(800).map(in_june)).await;
    let [usage] = stable_answers(&app, [&format!("{month}&by=user,action")]).await;
    let exact = 9200 * LARGEST + 1;
    assert_eq!(table(&usage["rows"], &["labels/user", "count"]), json!([["ann", exact], ["bo", 7]]));
    assert_eq!(usage["total"], exact + 7);
}

#[tokio::test]
async fn full_windows_roll_up_without_overflow_in_a_counter_with_no_labels() {
    let app = TestApp::start().await;
    let keep = json!([{"step": "hour", "days": 1}, {"step": "month", "days": null}]);
    app.put("/admin/counters/bytes").admin().json(json!({"labels": [], "keep": keep})).await.ok();
    for (hour, n) in [(1, LARGEST), (2, LARGEST), (3, -LARGEST)] {
        let event = |id| json!({"n": n, "at": format!("2025-05-01T0{hour}:00:00Z"), "id": format!("{hour}-{id}")});
        app.send("/count/bytes", (0..5000).map(event)).await;
    }
    let [bytes] = stable_answers(&app, ["/stats/counters/bytes?from=2025-05-01&to=2025-05-31"]).await;
    assert_eq!(bytes["rows"], json!([{"labels": {}, "count": 5000 * LARGEST}]));
}
