//! With a key, each field of an event is applied or refused.

use serde_json::{Value, json};

use super::answers::{fields, table, text, top, totals};
use crate::harness::TestApp;

async fn events_and_value(app: &TestApp) -> Value {
    fields(&app.read("/stats/query?metrics=events,value").await["total"], &["events", "value"])
}

#[tokio::test]
async fn an_unknown_field_is_refused_by_name_wherever_it_stands() {
    let app = TestApp::start().await;
    for name in ["revenue", "userId", "transaction_id"] {
        let (cause, event) = (format!("`{name}` is not known"), json!({"name": "Purchase", name: 49}));
        app.post("/event").admin().json(event.clone()).await.error(400, &cause);
        app.post(&format!("/event?name=Purchase&{name}=49")).admin().await.error(400, &cause);
        app.post("/event").admin().body("text/plain", format!("name=Purchase&{name}=49")).await.error(400, &cause);
        app.post(&format!("/events?{name}=49")).admin().json(json!([{"name": "Purchase"}])).await.error(400, &cause);
        let batch = app.post("/events").admin().json(json!([event])).await.ok();
        assert!(text(&batch["rejected"][0]["message"]).contains(&cause), "{batch}");
    }
    app.post("/hit").admin().json(json!({"referer": "https://a.example"})).await.error(400, "mean `referrer`");
    app.post("/hit").admin().json(json!({"value": 49})).await.error(400, "`ignore=value`");
    app.post("/hit").admin().json(json!({"t": 1})).await.error(400, "`t`");
    app.post("/hit").admin().json(json!({"props": {"cart": [1]}})).await.error(400, "`props.cart`");
    app.post("/hit?url=/a&url=/b").admin().await.error(400, "`url` is given twice");
    app.post("/hit?props.plan=a").admin().json(json!({"props": {"plan": "b"}})).await.error(400, "given twice");
    app.post("/hits?url=/a").admin().json(json!([{}])).await.error(400, "`url`");
    assert_eq!(events_and_value(&app).await, json!([0, 0]));
    assert_eq!(totals(&app, "").await[0], 0);
}

#[tokio::test]
async fn the_fields_that_ignore_names_are_left_out() {
    let app = TestApp::start().await;
    let event = json!({"name": "Purchase", "value": "49", "plan": "pro", "cart": {"items": 2}});
    app.post("/event?ignore=plan").admin().json(event.clone()).await.error(400, "`cart`");
    app.post("/event?ignore=plan,cart&_=1&t=2").admin().json(event.clone()).await.outcome("counted");
    app.send("/events?ignore=plan&ignore=cart,value", [event.clone()]).await;
    app.post("/event").json(event).await.outcome("counted");
    assert_eq!(events_and_value(&app).await, json!([3, 98]));
    app.post(&format!("/hit?ignore={}", "a,".repeat(101))).admin().await.error(400, "`ignore`");
}

#[tokio::test]
async fn every_documented_field_is_taken() {
    let app = TestApp::start().await;
    let document = app.get("/openapi.json").await.ok();
    for (path, schema) in [("/hit", "HitFields"), ("/event?name=a", "EventFields"), ("/view/a", "ViewFields")] {
        let properties = document["components"]["schemas"][schema]["properties"].as_object().unwrap();
        let event: Value = properties.keys().map(|name| (name.clone(), Value::Null)).collect();
        app.post(path).admin().json(event).await.outcome("counted");
    }
}

#[tokio::test]
async fn without_a_key_a_value_is_from_zero_to_a_billion() {
    let app = TestApp::start().await;
    for value in [json!(-1e14), json!("-0.01"), json!(1_000_000_000.01), json!("1e14")] {
        app.post("/event").json(json!({"name": "Purchase", "value": value})).await.error(400, "without a key");
        let revenue = json!({"amount": value, "currency": "EUR"});
        let plausible = json!({"n": "Purchase", "u": "/", "d": "default", "$": revenue});
        app.post("/api/event").json(plausible).await.assert_status(202);
    }
    assert_eq!(events_and_value(&app).await, json!([4, 0]));
    for value in [0, 1_000_000_000] {
        app.post("/event").json(json!({"name": "Purchase", "value": value})).await.outcome("counted");
    }
    app.post("/event").admin().json(json!({"name": "Refund", "value": -1})).await.outcome("counted");
    assert_eq!(events_and_value(&app).await, json!([7, 999_999_999]));
}

#[tokio::test]
async fn a_retry_is_a_duplicate_however_it_is_spelt_and_whenever_and_wherever_it_arrives() {
    let app = TestApp::start().await;
    let replica = app.replica().await;
    app.put_site("default", json!({"forget_visitors_daily": true})).await;
    let event = json!({"id": 7, "name": "Purchase", "url": "/pay", "value": 49, "props": {"a": 1, "b": "x"}});
    app.post("/event").admin().client("203.0.113.1").json(event).await.outcome("counted");
    app.set_time("2025-06-19T01:00:00Z");
    replica.set_time("2025-06-19T01:00:00Z");
    let form = "props.b=x&props[a]=1&value=49.00&url=/pay/&name=Purchase&id=7";
    let retry = replica.post("/event").admin().client("203.0.113.2").agent("curl/8.5.0");
    retry.body("text/plain", form).await.outcome("duplicate");
}

#[tokio::test]
async fn other_content_under_a_known_id_is_a_conflict() {
    let app = TestApp::start().await;
    let first = json!({"id": "a", "name": "Purchase", "value": 49});
    app.post("/event").admin().json(first.clone()).await.outcome("counted");
    for (name, value) in [
        ("name", json!("Refund")),
        ("value", json!(50)),
        ("url", json!("/b")),
        ("url", json!("/?utm_source=mail")),
        ("referrer", json!("https://a.example/")),
        ("props", json!({"plan": "pro"})),
        ("visitor", json!("alice")),
        ("ip", json!("203.0.113.7")),
        ("at", json!("2025-06-18T11:00:00Z")),
    ] {
        let mut other = first.clone();
        other[name] = value;
        app.post("/event").admin().json(other).await.error(409, "conflict");
    }
    let batch = json!([first, {"id": "a", "name": "Refund"}, {"id": "b", "name": "Refund", "value": -9}]);
    let answer = app.post("/events").admin().json(batch).await.ok();
    assert_eq!(fields(&answer, &["counted", "duplicate"]), json!([1, 1]));
    assert_eq!(table(&answer["rejected"], &["index", "code"]), json!([[1, "conflict"]]));
    assert_eq!(events_and_value(&app).await, json!([2, 40]));

    app.post("/hit?id=a&url=/a").await.outcome("counted");
    app.post("/hit?id=a&url=/b").await.outcome("duplicate");
}

#[tokio::test]
async fn an_idempotency_key_is_the_id_of_a_single_event() {
    let app = TestApp::start().await;
    let count = "/count/usage?label.user=alice&label.action=chat";
    for path in ["/hit?", "/event?name=Signup", "/view/a?", count] {
        let send = |query: &str, key: &str| app.post(&format!("{path}&{query}")).admin().header("Idempotency-Key", key);
        send("", "one").await.outcome("counted");
        send("", "\"one\"").await.outcome("duplicate");
        send("id=one", "").await.outcome("duplicate");
        send("id=one", "one").await.outcome("duplicate");
        send("id=two", "one").await.error(400, "Idempotency-Key");
        send("at=2025-06-18T11:00:00Z", "one").await.error(409, "conflict");
        send("", &"x".repeat(257)).await.error(400, "Idempotency-Key");
    }
    let event = json!({"n": "pageview", "u": "/", "d": "default"});
    for status in ["counted", "duplicate"] {
        let reply = app.post("/api/event").admin().header("Idempotency-Key", "two").json(event.clone()).await;
        assert_eq!(reply.header("hitmeter-status"), status);
    }
}

#[tokio::test]
async fn an_idempotency_key_names_a_whole_batch() {
    let app = TestApp::start().await;
    let send = |key: &str, batch: &Value| app.post("/hits").admin().header("Idempotency-Key", key).json(batch.clone());
    let batch = json!([{"ip": "nowhere"}, {"url": "/own", "id": "own"}, {"url": "/a"}, {"url": "/a"}]);
    let outcomes = |answer: Value| fields(&answer, &["counted", "duplicate", "rejected/0/index"]);
    assert_eq!(outcomes(send("one", &batch).await.ok()), json!([3, 0, 0]));
    assert_eq!(outcomes(send("one", &batch).await.ok()), json!([0, 3, 0]));
    for other in [
        json!([{"url": "/a"}]),
        json!([{"url": "/own", "id": "own"}, {"url": "/a"}, {"url": "/a"}, {"url": "/a"}]),
        json!([{"url": "/b", "id": "b"}, {"url": "/b"}]),
    ] {
        send("one", &other).await.error(409, "conflict");
    }
    assert_eq!(outcomes(send("two", &batch).await.ok()), json!([2, 1, 0]));
    assert_eq!(top(&app, "page").await, json!({"/a": 4, "/own": 1}));
}
