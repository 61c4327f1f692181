//! A row of a file on its way to being an event of `POST /count/{counter}`.

use serde_json::{Map, Value};

use crate::counters::{Flaw, Record};
use crate::error::Error;
use crate::spreadsheet::{DateOrder, read_time};

/// In bytes: more than the longest labels and id that the server takes, fully escaped.
pub const LONGEST_EVENT: usize = 16_000;

/// It is no part of a record, but goes along, since a row may name a site other than the request's.
pub const SITE: &str = "site";

pub type Event = Map<String, Value>;

/// An event as JSON, or why the row is refused.
pub struct Row {
    pub line: u64,
    pub event: Result<String, String>,
}

/// A row whose time is still as written, and which may have no id.
pub struct Draft {
    pub line: u64,
    pub event: Result<Event, Problem>,
}

pub enum Problem {
    /// It costs only this row.
    Row(String),
    /// A field is in doubt, and with it what the other rows mean.
    Layout(String),
}

/// The record under the API's own names.
pub fn event(record: &Record) -> Result<Event, Problem> {
    let mut labels = Map::new();
    for label in record.labels() {
        let (label, value) = label?;
        labels.insert(label.into(), value.text.as_ref().into());
    }
    let mut event = Event::from_iter([("labels".into(), labels.into())]);
    if let Some(amount) = record.amount()? {
        event.insert("n".into(), amount.into());
    }
    for (name, given) in [("at", &record.time), ("id", &record.id)] {
        if let Some(given) = given {
            event.insert(name.into(), given.text.as_ref().into());
        }
    }
    for site in record.others.iter().filter(|other| other.name == SITE) {
        event.insert(SITE.into(), site.text.as_ref().into());
    }
    Ok(event)
}

impl Draft {
    pub fn time(&self) -> Option<&str> {
        self.event.as_ref().ok()?.get("at")?.as_str()
    }

    pub fn finish(self, input_id: &str, date_order: Option<DateOrder>) -> Row {
        let line = self.line;
        let event = self.event.map_err(|(Problem::Row(reason) | Problem::Layout(reason))| reason);
        let event = event.and_then(|mut event| {
            if let Some(Value::String(at)) = event.get_mut("at") {
                *at = read_time(at.trim(), date_order).map_err(|error| format!("at: {error}"))?;
            }
            event.entry("id").or_insert_with(|| format!("{input_id}-{line}").into());
            Some(Value::Object(event).to_string())
                .filter(|json| json.len() <= LONGEST_EVENT)
                .ok_or_else(|| format!("the row is longer than {LONGEST_EVENT} bytes"))
        });
        Row { line, event }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Row(error.message)
    }
}

impl From<Flaw> for Problem {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Value(error) => error.into(),
            Flaw::Stray { name, cause } => {
                Self::Layout(format!("{name:?} {cause}, or leave it out with --ignore {name:?}"))
            }
        }
    }
}
