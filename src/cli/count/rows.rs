//! Detects whether a file of counts is CSV or JSON Lines, and reads its rows.

use std::io::Read;

use anyhow::ensure;

use super::csv::Csv;
use super::event::ParsedRow;
use super::json;
use super::schema::Schema;
use crate::spreadsheet::Lines;

pub enum Rows {
    /// `started` is false until the first line, which [`Self::open`] has already read, has been used.
    Json {
        lines: Lines,
        schema: Schema,
        started: bool,
    },
    Csv(Box<Csv>),
}

impl Rows {
    pub fn open(input: impl Read + Send + 'static, schema: &Schema) -> anyhow::Result<Self> {
        let mut lines = Lines::new(input);
        lines.advance()?;
        let first = lines.current();
        ensure!(
            first != b"[" && first != b"{" && !first.starts_with(b"[{"),
            "this is JSON but not JSON Lines; put one object on each line, as jq -c '.[]' does"
        );
        Ok(if schema.is_json || first.starts_with(b"{") || lines.ended() {
            Self::Json { lines, schema: schema.clone(), started: false }
        } else {
            Self::Csv(Box::new(Csv::open(lines, schema)?))
        })
    }

    /// Whether the input has no lines. [`Self::open`] treats such an input as JSON Lines.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Json { lines, .. } if lines.ended())
    }

    pub fn warnings(&self) -> Vec<String> {
        match self {
            Self::Json { .. } => Vec::new(),
            Self::Csv(csv) => csv.warnings(),
        }
    }

    pub fn next_row(&mut self) -> anyhow::Result<Option<ParsedRow>> {
        match self {
            Self::Csv(csv) => csv.next_row(),
            Self::Json { lines, schema, started } => loop {
                if std::mem::replace(started, true) {
                    lines.advance()?;
                }
                let text = lines.current();
                if lines.ended() {
                    return Ok(None);
                }
                if !text.starts_with(b"#")
                    && !text.starts_with(b"//")
                    && let Some(event) = json::event(text, schema).transpose()
                {
                    return Ok(Some(ParsedRow { line: lines.number(), event }));
                }
            },
        }
    }
}
