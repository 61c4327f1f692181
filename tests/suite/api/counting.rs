//! `POST /count/{counter}`.

use serde_json::{Value, json};

use super::answers::{fields, items, source, stable_answers, table, text, usage};
use crate::harness::{NOW, TestApp};

#[tokio::test]
async fn one_object_gets_a_status_and_a_batch_gets_numbers() {
    let app = TestApp::start().await;
    let key = app.create_key("default", "write").await;
    let event = json!({"labels": {"user": "alice", "action": "search"}});
    let send = |kind, body: String| app.post("/count/usage").key(&key).body(kind, body);
    for single in [format!("{event}\n"), format!("{event:#}")] {
        send("application/json", single).await.outcome("counted");
    }
    for (kind, body, counted) in [
        ("application/json", format!("[{event}]"), 1),
        ("text/plain", format!("{event}\n{event}"), 2),
        ("application/x-ndjson", format!("{event}"), 1),
    ] {
        assert_eq!(send(kind, body).await.ok()["counted"], counted);
    }
    assert_eq!(app.read("/stats/counters/usage").await["total"], 6);
}

#[tokio::test]
async fn counts_stay_exact_far_past_32_bits() {
    let app = TestApp::start().await;
    let events = vec![usage("alice", "upload", 1_000_000_000, NOW); 9999];
    app.send("/count/usage", events).await;
    app.send("/count/usage", [usage("alice", "upload", 1, NOW)]).await;
    let [answer] = stable_answers(&app, ["/stats/counters/usage"]).await;
    assert_eq!(answer["total"], 9_999_000_000_001_u64);
}

#[tokio::test]
async fn labels_come_back_as_they_were_sent() {
    let app = TestApp::start().await;
    let mut pairs = [
        ("a_b", "c"),
        ("a", "b_c"),
        ("a:b", "c"),
        ("a", "b:c"),
        ("a,b", "{c}"),
        ("A", " padded "),
        ("=1+1", "<b>x</b>"),
        ("🦀", "it's \"quoted\" \\ 100%"),
        ("tab\tand\nline", "unit\u{1f}separator"),
        ("(other)", "\\N"),
        (&"é".repeat(128), "NULL"),
    ];
    let events = pairs.map(|(user, action)| usage(user, action, 1, NOW));
    app.send("/count/usage", events).await;
    let [answer] = stable_answers(&app, ["/stats/counters/usage?by=user,action"]).await;
    pairs.sort();
    let found = table(&answer["rows"], &["labels/user", "labels/action"]);
    assert_eq!(found, json!(pairs));
}

#[tokio::test]
async fn a_number_is_the_same_label_as_its_text() {
    let app = TestApp::start().await;
    let event = |user: Value| json!({"labels": {"action": "search", "user": user}});
    app.send("/count/usage", [json!(42), json!("42")].map(event)).await;
    let answer = app.read("/stats/counters/usage?by=user").await;
    let rows = table(&answer["rows"], &["labels", "count"]);
    assert_eq!(rows, json!([[{"user": "42"}, 2]]));
}

#[tokio::test]
async fn a_bad_count_is_refused_alone_and_by_name() {
    let app = TestApp::start().await;
    let good = json!({"user": "alice", "action": "search"});
    let labels = |labels: Value| json!({"labels": labels});
    let cases = [
        (json!({}), "labels"),
        (labels(json!(["alice", "search"])), "labels"),
        (labels(json!({"user": "alice"})), "action"),
        (labels(json!({"user": "a", "action": "b", "plan": 1})), "plan"),
        (labels(json!({"user": null, "action": "b"})), "user"),
        (labels(json!({"user": {}, "action": "b"})), "user"),
        (labels(json!({"user": "x".repeat(257), "action": 1})), "user"),
        (json!({"labels": good, "n": 0}), "n"),
        (json!({"labels": good, "n": -1}), "n"),
        (json!({"labels": good, "n": 1.5}), "n"),
        (json!({"labels": good, "n": 1_000_000_000_000_001_i64}), "n"),
        (json!({"labels": good, "at": "noon"}), "at"),
    ];
    let count = |body: Value| app.post("/count/usage").admin().json(body);
    for (event, cause) in &cases {
        count(event.clone()).await.error(400, cause);
    }
    let batch = cases.iter().map(|(event, _)| event.clone());
    let answer = count(batch.chain([labels(good)]).collect()).await.ok();
    assert_eq!(items(&answer["rejected"]).len(), cases.len());
    for (refusal, (_, cause)) in items(&answer["rejected"]).iter().zip(&cases) {
        let mut words = text(&refusal["message"]).split(|c: char| !c.is_alphabetic());
        assert!(words.any(|word| word == *cause), "{refusal}");
    }
    assert_eq!(app.read("/stats/counters/usage").await["total"], 1);

    let unknown = app.post("/count/clicks").admin().json(json!({}));
    unknown.await.error(404, "clicks");
}

#[tokio::test]
async fn a_source_is_an_address_in_canonical_form() {
    let app = TestApp::start().await;
    let spellings = ["2001:DB8:1:0:0:0:0:7", "2001:db8:1::7", "::ffff:203.0.113.7"];
    app.send("/count/sources", spellings.map(|ip| source(ip, NOW))).await;
    let answer = app.read("/stats/counters/sources?by=src_ip").await;
    assert_eq!(table(&answer["rows"], &["labels/src_ip", "count"]), json!([["2001:db8:1::7", 2], ["203.0.113.7", 1]]));
    let filtered = "/stats/counters/sources?label.src_ip=2001:DB8:1:0::7";
    assert_eq!(app.read(filtered).await["total"], 2);

    let named = app.post("/count/sources").admin();
    let reply = named.json(source("example.com", NOW)).await;
    reply.error(400, "src_ip");
}

#[tokio::test]
async fn records_out_of_order_land_in_their_own_windows_from_the_start() {
    let app = TestApp::builder().at("2025-06-18T10:01:30Z").start().await;
    for clock in ["08:58", "09:26", "10:01", "09:02"] {
        let record = source("203.0.113.7", &format!("2025-06-18T{clock}:00Z"));
        app.send("/count/sources", [record]).await;
    }
    let [answer] = stable_answers(&app, ["/stats/counters/sources?step=5m"]).await;
    let window = |clock| (format!("2025-06-18T{clock}:00+00:00"), 1);
    let expected = json!(["08:55", "09:00", "09:25", "10:00"].map(window));
    assert_eq!(table(&answer["rows"], &["start", "count"]), expected);
}

#[tokio::test]
async fn records_too_late_or_too_early_are_refused_by_name() {
    let app = TestApp::start().await;
    let times = ["2025-06-17T11:59:59Z", "2025-06-17T12:00:00Z", "2025-06-18T12:05:00Z", "2025-06-18T12:05:01Z"];
    let records = json!(times.map(|at| source("203.0.113.7", at)));
    let answer = app.post("/count/sources").admin().json(records).await.ok();
    let outcomes = fields(&answer, &["late", "counted", "future"]);
    assert_eq!(outcomes, json!([1, 2, 1]));
}

#[tokio::test]
async fn other_names_are_read_in_a_batch_a_form_and_a_query_string() {
    let app = TestApp::start().await;
    let event = json!({"user": "ann", "action": "batch", "quantity": 40, "timestamp": "2025-06-17T10:00:00Z"});
    app.send("/count/usage", [event]).await;
    let form = "label.user=ann&action=form&Qty=40&date=17.06.2025";
    app.post("/count/usage").admin().body("application/x-www-form-urlencoded", form).await.outcome("counted");
    app.post("/count/usage?user=ann&action=query&count=40&ts=1750154400&_=123&t=123").admin().await.outcome("counted");
    let body = json!({"labels": {"user": "ann", "action": "both"}, "n": 40});
    app.post("/count/usage?n=1&at=2025-06-17").admin().json(body.clone()).await.error(400, "`n` is given twice");
    app.post("/count/usage?n=40&at=2025-06-17").admin().json(body).await.outcome("counted");
    let answer = app.read("/stats/counters/usage?date=2025-06-17&by=action").await;
    let rows = table(&answer["rows"], &["labels/action", "count"]);
    assert_eq!(rows, json!([["batch", 40], ["both", 40], ["form", 40], ["query", 40]]));
}

#[tokio::test]
async fn a_field_named_after_a_label_sets_that_label() {
    let app = TestApp::start().await;
    let definition = json!({"labels": ["count", "date", "id"], "keep": [{"step": "day", "days": null}]});
    app.put("/admin/counters/votes").admin().json(definition).await.ok();
    let labels = json!({"count": 7, "date": "2020-01-01", "id": "a"});
    let count = |body: &Value| app.post("/count/votes").admin().json(body.clone());
    count(&labels).await.outcome("counted");
    count(&labels).await.outcome("counted");
    let with_id = json!({"labels": labels, "count": 7, "n": 3, "id": "once"});
    count(&with_id).await.outcome("counted");
    count(&with_id).await.outcome("duplicate");
    let answer = app.read("/stats/counters/votes?by=count,date,id").await;
    let expected = json!([[{"count": "7", "date": "2020-01-01", "id": "a"}, 5]]);
    assert_eq!(table(&answer["rows"], &["labels", "count"]), expected);
}

#[tokio::test]
async fn an_unknown_field_of_a_count_is_refused_by_name_unless_it_is_ignored_by_name() {
    let app = TestApp::start().await;
    let unknown = json!({"tokens_in": 500, "usage": {"tokens": 500}, "created_at": NOW, "cached": true, "quanity": 4});
    for (name, value) in unknown.as_object().unwrap() {
        let event = json!({"labels": {"user": "ann", "action": "chat"}, "qty": 2, name: value});
        let count = |query: &str, body: &Value| app.post(&format!("/count/usage?{query}")).admin().json(body.clone());
        count("", &event).await.error(400, &format!("`{name}` is not known"));
        count("ignore=other", &event).await.error(400, &format!("`ignore={name}`"));
        let batch = count("", &json!([event])).await.ok();
        assert!(text(&batch["rejected"][0]["message"]).contains(name), "{batch}");
        count(&format!("ignore=other,{name}"), &event).await.outcome("counted");
        assert_eq!(count(&format!("ignore={name}"), &json!([event])).await.ok()["counted"], 1);
    }
    assert_eq!(app.read("/stats/counters/usage").await["total"], 5 * 2 * 2);
    app.post("/count/usage?usr=ann&action=chat").admin().await.error(400, "Did you mean `user`?");
}

#[tokio::test]
async fn two_fields_that_give_one_thing_must_agree() {
    let app = TestApp::start().await;
    let count = |query: &str| app.post(&format!("/count/usage?label.user=ann&action=a&{query}")).admin();
    for (query, name) in [
        ("n=40&quantity=7", "`quantity`"),
        ("at=2025-06-17&timestamp=2025-06-18", "`timestamp`"),
        ("user=bo", "`user`"),
        ("id=1&_id=2", "`_id`"),
        ("time=125", "`time`"),
    ] {
        count(query).await.error(400, name);
    }
    count("n=40&quantity=40.0&user=ann").await.outcome("counted");
    assert_eq!(app.read("/stats/counters/usage?from=2025-06-01").await["total"], 40);
}

#[tokio::test]
async fn a_batch_refuses_the_fields_of_a_count_in_its_query() {
    let app = TestApp::start().await;
    for name in ["n", "quantity", "timestamp", "label.user"] {
        let batch = app.post(&format!("/count/usage?{name}=40")).json(json!([usage("ann", "sms", 1, NOW)]));
        batch.admin().await.error(400, &format!("`{name}`"));
    }
    assert_eq!(app.read("/stats/counters/usage").await["total"], 0);
}

#[tokio::test]
async fn a_known_id_is_a_duplicate_in_any_spelling_and_a_conflict_with_other_content() {
    let app = TestApp::start().await;
    let count = |query: &str| app.post(&format!("/count/usage?{query}")).admin();
    count("id=a&label.user=ann&label.action=sms&n=2").await.outcome("counted");
    count("id=a&action=sms&user=ann&qty=2.0").await.outcome("duplicate");
    count("user=ann&action=sms&n=2").header("Idempotency-Key", "a").await.outcome("duplicate");
    for other in ["user=bo&action=sms&n=2", "user=ann&action=sms&n=3", "user=ann&action=sms&n=2&at=2025-06-17"] {
        count(&format!("id=a&{other}")).await.error(409, "conflict");
    }
    for outcome in ["counted", "duplicate"] {
        count("user=ann&action=sms&n=-1").header("Idempotency-Key", "undo").await.outcome(outcome);
    }
    assert_eq!(app.read("/stats/counters/usage?from=2025-06-01").await["total"], 1);
}
