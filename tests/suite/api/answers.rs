//! Cuts JSON answers down to what a test compares.

use serde_json::{Value, json};

use crate::harness::TestApp;

/// The named fields of an object, as an array.
pub fn fields(object: &Value, names: &[&str]) -> Value {
    let field = |name: &&str| match object.pointer(&format!("/{name}")) {
        Some(value) => value.clone(),
        None => panic!("no {name} in {object}"),
    };
    names.iter().map(field).collect()
}

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().expect("an array")
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().expect("a whole number")
}

/// The named fields of each object in an array.
pub fn table(rows: &Value, names: &[&str]) -> Value {
    items(rows).iter().map(|row| fields(row, names)).collect()
}

/// The points of a curve that have any page views.
pub fn busy(curve: &Value, names: &[&str]) -> Value {
    let points = items(&curve["points"]).iter();
    let busy = points.filter(|point| point["pv"] != 0);
    busy.map(|point| fields(point, names)).collect()
}

/// `[pv, uv, ip]` over the range in `query`.
pub async fn totals(app: &TestApp, query: &str) -> Value {
    let daily = app.read(&format!("/stats/daily?{query}")).await;
    fields(&daily["total"], &["pv", "uv", "ip"])
}

/// Today's `{value: pv}` for a dimension.
pub async fn top(app: &TestApp, dimension: &str) -> Value {
    let top = app.read(&format!("/stats/top/{dimension}")).await;
    let entry = |row: &Value| (text(&row["value"]).to_owned(), row["pv"].clone());
    items(&top["rows"]).iter().map(entry).collect()
}

/// `[views, pv]` of an article.
pub async fn views(app: &TestApp, article: &str) -> Value {
    let article = app.get(&format!("/view/{article}")).await.ok();
    fields(&article, &["views", "pv"])
}

/// Reads each path, and asserts that its answer is the same after each nightly job and after Redis is emptied.
pub async fn stable_answers<const N: usize>(app: &TestApp, paths: [&str; N]) -> [Value; N] {
    let mut answers = [const { Value::Null }; N];
    for (answer, path) in answers.iter_mut().zip(paths) {
        *answer = app.read(path).await;
    }
    for step in ["persist", "reconcile", "archive", "FLUSHALL"] {
        match step {
            "FLUSHALL" => _ = app.redis().command(&[step]).await,
            job => _ = app.run_job(job).await,
        }
        for (answer, path) in answers.iter().zip(paths) {
            assert_eq!(&app.read(path).await, answer, "{path} after {step}");
        }
    }
    answers
}

/// Allows four times a sketch's 0.81% standard error, and one collision.
#[track_caller]
pub fn assert_estimates(estimate: &Value, exact: usize) {
    let tolerance = 1.0 + exact as f64 * 4.0 * 0.0081;
    let error = number(estimate).abs_diff(exact as u64) as f64;
    assert!(error <= tolerance, "{estimate} is not about {exact}");
}

pub fn usage(user: &str, action: &str, n: u64, at: &str) -> Value {
    json!({"labels": {"user": user, "action": action}, "n": n, "at": at})
}

/// An item of `POST /views`.
pub fn view_by(reader: &str, article: &str, at: &str) -> Value {
    json!({"article_id": article, "visitor": reader, "at": at})
}

/// `[article_id, views, pv]` of each row of `/stats/articles`.
pub async fn listed(app: &TestApp, query: &str) -> Value {
    table(&app.read(&format!("/stats/articles?{query}")).await["rows"], &["article_id", "views", "pv"])
}

pub fn source(address: &str, at: &str) -> Value {
    json!({"labels": {"src_ip": address}, "at": at})
}
