//! Reads another counter's export, whether CSV or JSON, as a header and rows.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::{Deserializer, Map, Value};

use super::columns;
use crate::import::source;
use crate::spreadsheet::{Header, Lines, Row, Table, Warnings, decoded, whole_number};

/// JSON is read into memory whole. The limit is generous because Waline's export also holds all comments.
const MAX_JSON_BYTES: u64 = 64 << 20;
const MAX_FIELDS: usize = 200;
/// How much of the file is examined to detect JSON. It leaves room for leading white space.
const START_BYTES: u64 = 1024;
/// Starts the first line of LeanCloud's JSON Lines.
const LEANCLOUD_HEADER: &str = "#filetype:JSON";
/// Where the list of records is: in the answers of LeanCloud's and Plausible's APIs, and in Waline's export.
const LIST_POINTERS: [&str; 2] = ["/results", "/data/Counter"];

type Object = Map<String, Value>;

pub enum Export {
    Csv(Box<Table>),
    Json { header: Header, records: std::vec::IntoIter<Object>, number: u64, warnings: Warnings },
}

impl Export {
    pub fn open(file: &Path) -> anyhow::Result<Self> {
        let mut input = decoded(source::open(file)?);
        let mut start = Vec::new();
        (&mut input).take(START_BYTES).read_to_end(&mut start)?;
        let is_json = starts_json(&start);
        let input = Cursor::new(start).chain(input);
        if is_json {
            return Self::of_records(records(input)?);
        }
        let mut lines = Lines::new(input);
        ensure!(lines.advance()?, "the file is empty");
        Ok(Self::Csv(Box::new(Table::open(lines, columns::missing)?)))
    }

    fn of_records(records: Vec<Object>) -> anyhow::Result<Self> {
        ensure!(!records.is_empty(), "the export has no records");
        // The header is the union of all records' fields, because LeanCloud omits a record's empty fields.
        let mut names: Vec<String> = Vec::new();
        for name in records.iter().flat_map(Map::keys) {
            if !names.contains(name) {
                ensure!(names.len() < MAX_FIELDS, "the records have more than {MAX_FIELDS} different fields");
                names.push(name.clone());
            }
        }
        let header = Header::new(names);
        let missing = columns::missing(&header);
        if !missing.is_empty() {
            bail!(
                "the records have no field for {}; they have {:.300}",
                missing.join(" and "),
                header.names().join(", ")
            );
        }
        Ok(Self::Json { header, records: records.into_iter(), number: 0, warnings: Warnings::new("record") })
    }

    pub fn header(&self) -> &Header {
        match self {
            Self::Csv(table) => table.header(),
            Self::Json { header, .. } => header,
        }
    }

    pub fn warnings(&mut self) -> &mut Warnings {
        match self {
            Self::Csv(table) => &mut table.warnings,
            Self::Json { warnings, .. } => warnings,
        }
    }

    pub fn next_row(&mut self) -> anyhow::Result<Option<Row>> {
        match self {
            Self::Csv(table) => table.next_row(),
            Self::Json { header, records, number, .. } => Ok(records.next().map(|record| {
                *number += 1;
                let cells = header.names().iter().map(|name| cell(record.get(name))).collect();
                Row { line: *number, cells: Ok(cells) }
            })),
        }
    }

    pub fn whole_number(&self, cell: &str) -> Result<u64, String> {
        match self {
            Self::Csv(table) => table.whole_number(cell),
            Self::Json { .. } => whole_number(cell, ','),
        }
    }
}

/// Whether the file starts like JSON. A bracket alone is not enough, because a title above a CSV header may start with
/// one.
fn starts_json(start: &[u8]) -> bool {
    let mut non_blank = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    start.trim_ascii_start().starts_with(LEANCLOUD_HEADER.as_bytes())
        || matches!((non_blank.next(), non_blank.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{' | b']')))
}

/// Reads JSON Lines, an array, or an object with a list in one of the known places.
fn records(input: impl Read) -> anyhow::Result<Vec<Object>> {
    let mut text = Vec::new();
    input.take(MAX_JSON_BYTES + 1).read_to_end(&mut text)?;
    ensure!(
        text.len() as u64 <= MAX_JSON_BYTES,
        "the JSON is larger than {} MiB; keep only its counters, as `jq .data.Counter` does for Waline's",
        MAX_JSON_BYTES >> 20
    );
    // Blanking LeanCloud's header lines, instead of removing them, keeps the line numbers in a syntax error right.
    for line in text.split_mut(|byte| *byte == b'\n') {
        if line.starts_with(LEANCLOUD_HEADER.as_bytes()) {
            line.fill(b' ');
        }
    }
    let mut records = Vec::new();
    for value in Deserializer::from_slice(&text).into_iter::<Value>() {
        let mut value = value.context("the JSON cannot be read")?;
        let list = LIST_POINTERS.iter().find_map(|pointer| value.pointer_mut(pointer).map(Value::take));
        let items = match list.unwrap_or(value) {
            Value::Array(items) => items,
            one => vec![one],
        };
        for item in items {
            let Value::Object(record) = item else { bail!("record {} is not a JSON object", records.len() + 1) };
            records.push(record);
        }
    }
    Ok(records)
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.trim().to_owned(),
        Some(other) => other.to_string(),
    }
}
