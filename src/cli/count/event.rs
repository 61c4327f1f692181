//! Converts a row of a file to the JSON that `POST /count/{counter}` takes.

use serde_json::{Map, Value};

use super::schema::Schema;
use crate::counters::CountRecord;
use crate::error::{Error, Result};
use crate::http::Form;
use crate::spreadsheet::{DateOrder, read_time, same_name};

/// More than the longest labels and id that the server accepts, even when fully escaped.
const MAX_EVENT_BYTES: usize = 16_000;

/// The field in which a row may name its site. [`CountRecord`] does not read it, so it is copied separately.
pub const SITE: &str = "site";

pub type Event = Map<String, Value>;

/// A row that is ready to send: its event as JSON text, or why the row is refused.
pub struct EncodedRow {
    pub line: u64,
    pub event: Result<String, String>,
}

/// A row whose time is still as the file has it, because the order of day and month may not be known yet.
pub struct ParsedRow {
    pub line: u64,
    pub event: Result<Event, String>,
}

/// Builds an event with the API's field names. Returns `None` for a row whose amount is 0, which adds nothing.
pub fn from_form(form: &Form, schema: &Schema) -> Result<Option<Event>> {
    let record = CountRecord::read(form, &schema.labels)?;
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

    /// Normalises the time and serialises the event. If `id_prefix` is given, a row without an id gets one made from
    /// `id_prefix` and its line number.
    pub fn encode(self, id_prefix: Option<&str>, date_order: Option<DateOrder>) -> EncodedRow {
        let line = self.line;
        let event = self.event.and_then(|mut event| {
            if let Some(Value::String(at)) = event.get_mut("at") {
                *at = read_time(at.trim(), date_order).map_err(|error| format!("at: {error}"))?;
            }
            if let Some(id_prefix) = id_prefix {
                event.entry("id").or_insert_with(|| format!("{id_prefix}-{line}").into());
            }
            Some(Value::Object(event).to_string())
                .filter(|json| json.len() <= MAX_EVENT_BYTES)
                .ok_or_else(|| format!("the row is longer than {MAX_EVENT_BYTES} bytes"))
        });
        EncodedRow { line, event }
    }
}
