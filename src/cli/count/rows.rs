//! Turns rows of CSV or JSON Lines into the events of `POST /count/{counter}`.

use std::io::Read;

use anyhow::{bail, ensure};
use serde_json::{Map, Value};

use crate::table::{self, DateOrder, Header, Lines, Table, read_time};

/// In bytes: more than the longest labels and id that the server takes, fully escaped.
pub const LONGEST_EVENT: usize = 16_000;

const N_NAMES: &[&str] = &["n", "count", "quantity", "qty"];
const AT_NAMES: &[&str] = &["at", "timestamp", "datetime", "start", "start_time", "time", "date", "ts"];

type Event = Map<String, Value>;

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
    event: Result<Event, String>,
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
    Json { lines: Lines, labels: Vec<String>, started: bool },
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
            Self::Json { lines, labels: layout.labels.clone(), started: false }
        } else {
            Self::Csv(Box::new(Csv::open(lines, layout)?))
        })
    }

    pub fn unused_columns(&self) -> Vec<&str> {
        match self {
            Self::Json { .. } => Vec::new(),
            Self::Csv(csv) => csv.unused.iter().map(|&column| csv.name(column)).collect(),
        }
    }

    pub fn next_draft(&mut self) -> anyhow::Result<Option<Draft>> {
        match self {
            Self::Csv(csv) => csv.next_draft(),
            Self::Json { lines, labels, started } => loop {
                if std::mem::replace(started, true) {
                    lines.advance()?;
                }
                let text = lines.current();
                if lines.ended() {
                    return Ok(None);
                }
                if !text.starts_with(b"#") && !text.starts_with(b"//") {
                    return Ok(Some(Draft { line: lines.number(), event: json_event(text, labels) }));
                }
            },
        }
    }
}

/// Labels may stand beside the other fields, as in most exports, or under `labels`.
fn json_event(text: &[u8], labels: &[String]) -> Result<Event, String> {
    let mut event: Event = serde_json::from_slice(text.strip_suffix(b",").unwrap_or(text))
        .map_err(|error| format!("not a JSON object: {error}").replace("at line 1 column", "at column"))?;
    if !event.contains_key("labels") {
        let values = labels.iter().filter_map(|label| event.remove_entry(label)).collect();
        event.insert("labels".into(), Value::Object(values));
    }
    Ok(event)
}

pub struct Csv {
    table: Table,
    labels: Vec<(String, usize)>,
    n: Option<usize>,
    at: Option<usize>,
    id: Option<usize>,
    unused: Vec<usize>,
    checked: bool,
}

impl Csv {
    fn open(lines: Lines, layout: &Layout) -> anyhow::Result<Self> {
        let column_of = |header: &Header, name: &String| header.find(&[name]);
        let table = Table::open(lines, |header| {
            layout.labels.iter().filter(|label| column_of(header, label).is_none()).cloned().collect()
        })?;
        let header = table.header();
        let labels: Vec<_> =
            layout.labels.iter().filter_map(|label| Some((label.clone(), column_of(header, label)?))).collect();
        let mut used: Vec<usize> = labels.iter().map(|(_, column)| *column).collect();
        let ignored: Vec<usize> = layout.ignored.iter().filter_map(|name| column_of(header, name)).collect();
        let [n, at, id] = [N_NAMES, AT_NAMES, &["id"]].map(|names| {
            let mut columns = names.iter().filter_map(|name| header.find(&[name]));
            columns.find(|column| !used.contains(column) && !ignored.contains(column))
        });
        used.extend([n, at, id].into_iter().flatten());
        header.ensure_unique(used.iter().copied())?;
        let unused = (0..header.names().len())
            .filter(|column| !used.contains(column) && !ignored.contains(column) && !header.names()[*column].is_empty())
            .collect();
        Ok(Self { table, labels, n, at, id, unused, checked: false })
    }

    fn name(&self, column: usize) -> &str {
        &self.table.header().names()[column]
    }

    fn next_draft(&mut self) -> anyhow::Result<Option<Draft>> {
        let Some(table::Row { line, cells }) = self.table.next_row()? else {
            return Ok(None);
        };
        if let (Ok(cells), false) = (&cells, self.checked) {
            self.check_unused(cells)?;
            self.checked = true;
        }
        Ok(Some(Draft { line, event: cells.and_then(|cells| self.event(&cells)) }))
    }

    /// Leaving out what is really the amount or the time would miscount every row.
    fn check_unused(&self, cells: &[String]) -> anyhow::Result<()> {
        for &column in &self.unused {
            let (name, cell) = (self.name(column), &cells[column]);
            let is_number = self.table.whole_number(cell).is_ok();
            let is_time = match cell.parse::<f64>() {
                Ok(number) => number >= 1e9,
                Err(_) => read_time(cell, Some(DateOrder::shown_by(cell).unwrap_or(DateOrder::Dmy))).is_ok(),
            };
            let field = match (self.at, self.n) {
                (None, _) if is_time => "at",
                (_, None) if is_number => "n",
                _ => continue,
            };
            bail!("the column {name:?} holds {cell:?}; rename it to {field}, or leave it out with --ignore {name:?}");
        }
        Ok(())
    }

    fn event(&self, cells: &[String]) -> Result<Event, String> {
        let filled = |column: usize| Some(cells[column].as_str()).filter(|cell| !cell.is_empty());
        let mut labels = Map::new();
        for (label, column) in &self.labels {
            let value = filled(*column).ok_or_else(|| format!("{label}: the cell is empty"))?;
            labels.insert(label.clone(), value.into());
        }
        let mut event = Event::from_iter([("labels".into(), labels.into())]);
        if let Some(n) = self.n.and_then(filled) {
            let n = self.table.whole_number(n).map_err(|problem| format!("n: {problem}"))?;
            event.insert("n".into(), n.into());
        }
        for (field, column) in [("at", self.at), ("id", self.id)] {
            event.extend(column.and_then(filled).map(|cell| (field.into(), cell.into())));
        }
        Ok(event)
    }
}
