//! A record means the same to `POST /count` and to `hitmeter count`, as JSON and as CSV.

use serde_json::{Value, json};

use super::command::Hitmeter;
use super::count::{count, rows};
use crate::harness::{ADMIN_KEY, TestApp};

fn record(action: &str, fields: &Value) -> Value {
    let mut record = json!({"user": "ann", "action": action});
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn as_csv(record: &Value) -> String {
    let record = record.as_object().unwrap();
    let names: Vec<&str> = record.keys().map(String::as_str).collect();
    let cell = |value: &Value| match value {
        Value::Object(_) => format!("\"{}\"", value.to_string().replace('"', "\"\"")),
        _ => value.to_string(),
    };
    let cells: Vec<String> = record.values().map(cell).collect();
    format!("{}\n{}\n", names.join(","), cells.join(","))
}

#[tokio::test]
async fn other_names_for_the_amount_and_the_time_are_read_by_every_way() {
    let app = TestApp::start().await;
    let cases = [
        json!({"quantity": 40, "timestamp": "2025-06-17T10:00:00Z"}),
        json!({"QTY": "40", "Start Time": "17 Jun 2025 10:00"}),
        json!({"N": 40.0, "count": 40, "ts": 1_750_154_400, "at": "2025-06-17T12:00:00+02:00"}),
        json!({"count": 40, "date": "2025-06-17", "@timestamp": "2025-06-17T10:00:00Z"}),
        json!({"count": 40, "date": "6/17/2025", "time": "10:00 AM"}),
        json!({"n": 40, "at": "2025-06-17", "amount": 2.5, "month": "2025-06"}),
        json!({"n": 40, "at": "2025-06-17", "data": {"quantity": 7, "date": "2025-06-01"}}),
        json!({"count": 7, "time": 125, "start": true, "n": 40, "at": "2025-06-17", "timestamp": "2025-06-18"}),
    ];
    let mut expected = Vec::new();
    for (number, fields) in cases.iter().enumerate() {
        let record = record(&number.to_string(), fields);
        app.post("/count/usage").admin().json(record.clone()).await.outcome("counted");
        count(&app, "", record.to_string()).await.succeeds();
        count(&app, "", as_csv(&record)).await.succeeds();
        expected.push(format!("2025-06-17 ann {number} 120"));
    }
    assert_eq!(rows(&app).await, expected);
}

#[tokio::test]
async fn what_may_be_the_amount_or_the_time_is_refused_by_name_by_every_way() {
    let app = TestApp::start().await;
    for (fields, name) in [
        (json!({"amount": 2.5, "at": "2025-06-17"}), "amount"),
        (json!({"Units": "1,200"}), "Units"),
        (json!({"usage_gb": "40 GB"}), "usage_gb"),
        (json!({"totalTokens": 900}), "totalTokens"),
        (json!({"qty": 2.5}), "qty"),
        (json!({"quanity": 40}), "quanity"),
        (json!({"data": {"plan": "pro", "quantity": 40}}), "quantity"),
        (json!({"amount": {"value": 40}}), "amount"),
        (json!({"count": 2, "quantity": 3}), "quantity"),
        (json!({"n": 20, "month": "2025-03"}), "month"),
        (json!({"n": 20, "Month": "März"}), "Month"),
        (json!({"n": 20, "year": 2025}), "year"),
        (json!({"n": 20, "day": 17}), "day"),
        (json!({"n": 20, "billing_period": "Q1 2025"}), "billing_period"),
        (json!({"n": 20, "period": 202_503}), "period"),
        (json!({"n": 20, "createdAt": 1_750_154_400}), "createdAt"),
        (json!({"n": 20, "created_at": "Tue Jun 17 10:00:00 CEST 2025"}), "created_at"),
        (json!({"date": "2025-06-17", "timestamp": "2025-06-16T10:00:00Z"}), "timestamp"),
        (json!({"date": "01/02/2025"}), "the day or the month first"),
    ] {
        let record = record("sms", &fields);
        app.post("/count/usage").admin().json(record.clone()).await.error(400, name);
        count(&app, "", record.to_string()).await.fails().says(name);
        count(&app, "", as_csv(&record)).await.fails().says(name);
    }
    assert_eq!(app.read("/stats/counters/usage?from=2025-01-01").await["total"], 0);
}

#[tokio::test]
async fn a_stray_further_down_a_file_stops_it_before_anything_is_sent() {
    let app = TestApp::start().await;
    let json = "{\"user\": \"ann\", \"action\": \"a\"}\n{\"user\": \"ann\", \"action\": \"a\", \"amount\": 2.5}\n";
    for (file, cause) in [
        ("user,action,Menge\nann,a,\nann,a,n/a\nann,a,\"2,5\"\n", "line 4: the column \"Menge\""),
        ("user,action,n,Monat\nann,a,1,\nann,a,1,03/2025\n", "line 3: the column \"Monat\""),
        ("user,action,n,units\nann,a,1,\nann,a,,7\n", "line 3: the column \"units\""),
        ("user,action,\nann,a,\nann,a,40\n", "line 3: the column \"column 3\""),
        ("user,action,n,\nann,a,3,2025-03-08\n", "line 2: the column \"column 4\""),
        (",user,action,n\n2025-03-08,ann,a,3\n", "line 2: the column \"column 1\""),
        ("user,action,Monat\nann,a,März 2025\n", "line 2: the column \"Monat\""),
        (json, "line 2: \"amount\""),
    ] {
        assert_eq!(count(&app, "", file).await.fails().says(cause).stdout, "");
    }
    assert!(rows(&app).await.is_empty());
    count(&app, "", "user,action,note,ip\nann,a,late,203.100.113.107\nann,a,42,\n").await.succeeds();
    assert_eq!(rows(&app).await, ["2025-06-18 ann a 2"]);
}

#[tokio::test]
async fn a_counters_own_export_is_read_back_with_the_same_labels() {
    let app = TestApp::start().await;
    let users = ["=1+1", "+4670", "-", "@ann", " =padded", "\ttab", "'tis"];
    app.send("/count/usage", users.map(|user| json!({"labels": {"user": user, "action": "a"}, "n": 2}))).await;
    let before = rows(&app).await;
    let export = app.get("/stats/counters/usage?step=day&by=user,action&format=csv").admin().await.text();
    assert!(export.contains("'=1+1"), "{export}");
    app.delete("/admin/sites/default/data").admin().await.assert_status(204);
    count(&app, "", export).await.succeeds().says("7 counted");
    assert_eq!(rows(&app).await, before);
}

#[tokio::test]
async fn a_records_own_site_is_read_by_every_way() {
    let app = TestApp::start().await;
    app.put_site("shop", json!({})).await;
    let record = record("sms", &json!({"site": "shop"}));
    app.post("/count/usage").admin().json(record.clone()).await.outcome("counted");
    for file in [record.to_string(), as_csv(&record)] {
        let command = Hitmeter::beside(&app, "count usage -").env("HITMETER_URL", &app.url());
        command.env("HITMETER_KEY", ADMIN_KEY).input(file).run().await.succeeds();
    }
    assert_eq!(app.read("/stats/counters/usage?site=shop").await["total"], 3);
}

#[tokio::test]
async fn objects_and_nameless_columns_that_hold_no_amount_or_time_are_left_out() {
    let app = TestApp::start().await;
    let fields = json!({"data": {"word_count": 250, "created_at": "2024-01-05"}, "usage": {"cpu": 2}});
    app.post("/count/usage").admin().json(record("a", &fields)).await.outcome("counted");
    count(&app, "", ",user,action,\n0,ann,a,\n1,ann,a,\n").await.succeeds().says("2 counted");
    count(&app, "--ignore column3", "user,action,\nann,a,40\n").await.succeeds().says("1 counted");
    count(&app, "", "user,action,timestamp\nann,a,45825\n").await.fails().says("`timestamp` holds 45825");
    assert_eq!(rows(&app).await, ["2025-06-18 ann a 4"]);
}
