//! Access logs to import, and what they add up to.

use std::io::Write;
use std::ops::Range;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::command::{Hitmeter, Outcome};
use crate::harness::{BROWSER, TestApp};

pub const DAY: &str = "date=2025-06-17";

pub fn line(client: &str, request: &str, status: u16, user_agent: &str) -> String {
    format!("{client} - - [17/Jun/2025:10:05:03 +0000] \"{request} HTTP/1.1\" {status} 512 \"-\" \"{user_agent}\"\n")
}

pub fn view(path: &str) -> String {
    line("203.0.113.7", &format!("GET {path}"), 200, BROWSER)
}

/// Views of one page, in lines that all differ.
pub fn views(numbers: Range<usize>) -> String {
    numbers.map(|number| view(&format!("/a?n={number}"))).collect()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub async fn import(app: &TestApp, options: &str, log: impl Into<Vec<u8>>) -> Outcome {
    Hitmeter::beside(app, &format!("import {options} -")).input(log).run().await
}

pub async fn total(app: &TestApp) -> Value {
    app.read(&format!("/stats/daily?{DAY}")).await["total"].take()
}

/// Each row as `value=pv`, in order of value.
pub async fn top(app: &TestApp, dimension: &str) -> Vec<String> {
    let answer = app.read(&format!("/stats/top/{dimension}?{DAY}")).await;
    let row = |row: &Value| format!("{}={}", row["value"].as_str().unwrap(), row["pv"]);
    let mut rows: Vec<String> = answer["rows"].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}
