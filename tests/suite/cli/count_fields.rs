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
async fn other_names_for_the_amount_and_the_time_are_read_in_every_input_format() {
    let app = TestApp::start().await;
    let cases = [
        json!({"quantity": 40, "timestamp": "2025-06-17T10:00:00Z"}),
        json!({"QTY": "40", "Start Time": "17 Jun 2025 10:00"}),
        json!({"N": 40.0, "count": 40, "ts": 1_750_154_400, "at": "2025-06-17T12:00:00+02:00"}),
        json!({"count": 40, "date": "2025-06-17", "@timestamp": "2025-06-17T10:00:00Z"}),
        json!({"count": 40, "date": "6/17/2025", "time": "10:00 AM"}),
    ];
    let mut expected = Vec::new();
    for (number, fields) in cases.iter().enumerate() {
        let record = record(&number.to_string(), fields);
        app.post("/count/usage").admin().json(record.clone()).await.outcome("counted");
        count(&app, "", record.to_string()).await.succeeds();
        count(&app, "", as_csv(&self::record(&format!("{number}-csv"), fields))).await.succeeds();
        expected.extend([format!("2025-06-17 ann {number} 80"), format!("2025-06-17 ann {number}-csv 40")]);
    }
    assert_eq!(rows(&app).await, expected);
}

#[tokio::test]
async fn what_is_not_applied_is_refused_by_name_in_every_input_format() {
    let app = TestApp::start().await;
    for (fields, name) in [
        (json!({"n": 2, "at": "2025-06-17", "tokens_in": 500}), "tokens_in"),
        (json!({"note": "late"}), "note"),
        (json!({"qty": 2.5}), "qty"),
        (json!({"data": {"plan": "pro", "quantity": 40}}), "data"),
        (json!({"n": 2, "quantity": 3}), "quantity"),
        (json!({"n": 20, "Monat": "März"}), "Monat"),
        (json!({"timestamp": 45825}), "before 1990"),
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
async fn a_column_without_a_name_is_refused_unless_it_is_empty_or_numbers_the_rows() {
    let app = TestApp::start().await;
    for (file, cause) in [
        ("user,action,\nann,a,\nann,a,40\n", "line 3: column 3 has no name"),
        (",user,action,n\n2025-03-08,ann,a,3\n", "line 2: column 1 has no name"),
        (",user,action,n\n20250308,ann,a,3\n", "line 2: column 1 has no name"),
    ] {
        count(&app, "", file).await.fails().says(cause);
    }
    assert!(rows(&app).await.is_empty());
    count(&app, "", ",user,action,\n0,ann,a,\n1,ann,a,\n").await.succeeds().says("2 counted");
    count(&app, "--ignore column3", "user,action,\nann,b,40\n").await.succeeds().says("1 counted");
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
async fn a_records_own_site_is_read_in_every_input_format() {
    let app = TestApp::start().await;
    app.put_site("shop", json!({})).await;
    let record = record("sms", &json!({"site": "shop"}));
    app.post("/count/usage").admin().json(record.clone()).await.outcome("counted");
    for file in [record.to_string(), as_csv(&self::record("mms", &json!({"Site": "shop"})))] {
        let command = Hitmeter::beside(&app, "count usage -").env("HITMETER_URL", &app.url());
        command.env("HITMETER_KEY", ADMIN_KEY).input(file).run().await.succeeds();
    }
    let of_two_sites = Hitmeter::beside(&app, "count usage -").env("HITMETER_URL", &app.url());
    let of_two_sites = of_two_sites.env("HITMETER_KEY", ADMIN_KEY).input("site,user,action\nshop,a,b\ndefault,a,b\n");
    of_two_sites.run().await.fails().says("line 3: `site`");
    assert_eq!(app.read("/stats/counters/usage?site=shop").await["total"], 3);
}

#[tokio::test]
async fn what_is_ignored_by_name_is_left_out_even_if_it_is_known() {
    let app = TestApp::start().await;
    let file = "user,action,Unit Price,Note,id,n\nann,csv,2.5,,7,3\nann,csv,2.5,,7,4\n";
    count(&app, "", file).await.fails().says(r#"--ignore "Unit Price" --ignore "Note""#);
    count(&app, "--ignore unit_price --ignore note --ignore id", file).await.succeeds();
    let line = record("json", &json!({"meta": {"n": 9}, "at": "never"}));
    count(&app, "--ignore Meta --ignore at", line.to_string()).await.succeeds();
    assert_eq!(rows(&app).await, ["2025-06-18 ann csv 7", "2025-06-18 ann json 1"]);
}
