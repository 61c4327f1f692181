//! A row of a file on its way to being an event of `POST /count/{counter}`.

use serde_json::{Map, Value};

use super::schema::Schema;
use crate::counters::Record;
use crate::error::{Error, Result};
use crate::http::Form;
use crate::spreadsheet::{DateOrder, read_time, same_name};

/// In bytes: more than the longest labels and id that the server takes, fully escaped.
const MAX_EVENT_BYTES: usize = 16_000;

/// It is no part of a record, but goes along, since a row may name its site.
pub const SITE: &str = "site";

pub type Event = Map<String, Value>;

/// An event as JSON, or why the row is refused.
pub struct EncodedRow {
    pub line: u64,
    pub event: Result<String, String>,
}

/// A row whose time is still as written.
pub struct ParsedRow {
    pub line: u64,
    pub event: Result<Event, String>,
}

/// The record under the API's own names. One with an amount of 0 adds nothing, and gives `None`.
pub fn from_form(form: &Form, schema: &Schema) -> Result<Option<Event>> {
    let record = Record::read(form, &schema.labels)?;
    let mut event = Event::new();
    if let Some((name, site)) = form.take(|name| same_name(name, SITE)).next() {
        event.extend(site.as_text(name)?.filter(|site| !site.is_empty()).map(|site| (SITE.into(), site.into())));
    }
    if let Some((name, _)) = form.take(|_| true).next() {
        return Err(Error::field(name, format!("is not known: {}", schema.advice(&[name]))));
    }
    if record.is_zero() {
        return Ok(None);
    }
    let labels = record.labels().map(|label| label.map(|(label, value)| (label.to_owned(), value.into())));
    event.insert("labels".into(), labels.collect::<Result<Event>>()?.into());
    if let Some(amount) = record.amount()? {
        event.insert("n".into(), amount.into());
    }
    for (name, given) in [("at", &record.time), ("id", &record.id)] {
        if let Some(given) = given {
            event.insert(name.into(), given.text.as_ref().into());
        }
    }
    Ok(Some(event))
}

impl ParsedRow {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.event.as_ref().ok()?.get(name)?.as_str()
    }

    /// If there is an `input_id`, a row without an id gets one from that and its line.
    pub fn encode(self, input_id: Option<&str>, date_order: Option<DateOrder>) -> EncodedRow {
        let line = self.line;
        let event = self.event.and_then(|mut event| {
            if let Some(Value::String(at)) = event.get_mut("at") {
                *at = read_time(at.trim(), date_order).map_err(|error| format!("at: {error}"))?;
            }
            if let Some(input_id) = input_id {
                event.entry("id").or_insert_with(|| format!("{input_id}-{line}").into());
            }
            Some(Value::Object(event).to_string())
                .filter(|json| json.len() <= MAX_EVENT_BYTES)
                .ok_or_else(|| format!("the row is longer than {MAX_EVENT_BYTES} bytes"))
        });
        EncodedRow { line, event }
    }
}
