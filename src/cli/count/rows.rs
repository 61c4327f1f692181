//! Turns rows of CSV or JSON Lines into the events of `POST /count/{counter}`.

use std::io::Read;

use anyhow::ensure;
use serde_json::{Map, Value};

use super::csv::Csv;
use super::json;
use crate::table::{DateOrder, Lines, read_time};

/// In bytes: more than the longest labels and id that the server takes, fully escaped.
pub const LONGEST_EVENT: usize = 16_000;

pub type Event = Map<String, Value>;

#[derive(Clone)]
pub struct Layout {
    pub labels: Vec<String>,
    pub ignored: Vec<String>,
    /// The file's name says so. Otherwise its first line decides.
    pub is_json: bool,
}

/// An event as JSON, or why the row is refused.
pub struct Row {
    pub line: u64,
    pub event: Result<String, String>,
}

/// A row whose time is still as written, and which may have no id.
pub struct Draft {
    pub line: u64,
    pub event: Result<Event, String>,
}

impl Draft {
    pub fn time(&self) -> Option<&str> {
        self.event.as_ref().ok()?.get("at")?.as_str()
    }

    pub fn finish(self, input_id: &str, date_order: Option<DateOrder>) -> Row {
        let line = self.line;
        let event = self.event.and_then(|mut event| {
            if let Some(Value::String(at)) = event.get_mut("at") {
                *at = read_time(at.trim(), date_order).map_err(|error| format!("at: {error}"))?;
            }
            if event.get("id").is_none_or(|id| id.is_null() || id == "") {
                event.insert("id".into(), format!("{input_id}-{line}").into());
            }
            Some(Value::Object(event).to_string())
                .filter(|json| json.len() <= LONGEST_EVENT)
                .ok_or_else(|| format!("the row is longer than {LONGEST_EVENT} bytes"))
        });
        Row { line, event }
    }
}

pub enum Rows {
    Json { lines: Lines, layout: Layout, started: bool },
    Csv(Box<Csv>),
}

impl Rows {
    pub fn open(input: impl Read + Send + 'static, layout: &Layout) -> anyhow::Result<Self> {
        let mut lines = Lines::new(input);
        lines.advance()?;
        let first = lines.current();
        ensure!(
            first != b"[" && first != b"{" && !first.starts_with(b"[{"),
            "this is JSON but not JSON Lines; put one object on each line, as jq -c '.[]' does"
        );
        Ok(if layout.is_json || first.starts_with(b"{") || lines.ended() {
            Self::Json { lines, layout: layout.clone(), started: false }
        } else {
            Self::Csv(Box::new(Csv::open(lines, layout)?))
        })
    }

    /// An input with no line at all opens as JSON Lines that have ended.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Json { lines, .. } if lines.ended())
    }

    pub fn notices(&self) -> Vec<String> {
        match self {
            Self::Json { .. } => Vec::new(),
            Self::Csv(csv) => csv.notices(),
        }
    }

    pub fn next_draft(&mut self) -> anyhow::Result<Option<Draft>> {
        match self {
            Self::Csv(csv) => csv.next_draft(),
            Self::Json { lines, layout, started } => loop {
                if std::mem::replace(started, true) {
                    lines.advance()?;
                }
                let text = lines.current();
                if lines.ended() {
                    return Ok(None);
                }
                if !text.starts_with(b"#") && !text.starts_with(b"//") {
                    return Ok(Some(Draft { line: lines.number(), event: json::event(text, layout) }));
                }
            },
        }
    }
}
