//! A line of JSON Lines as an event.

use super::draft::{self, Event, Problem, SITE};
use super::rows::Layout;
use super::strays::Places;
use crate::counters::{Record, Role};
use crate::http::Fields;

pub fn event(text: &[u8], layout: &Layout) -> Result<Event, Problem> {
    let fields = Fields::from_json(text.strip_suffix(b",").unwrap_or(text))
        .map_err(|error| Problem::Row(error.message.replace("at line 1 column", "at column")))?;
    let record = Record::from_fields(&fields, &layout.labels, &layout.ignored)?;
    let has_place = |role| fields.each().any(|(name, _)| layout.role(name) == Some(role));
    let places = Places {
        amount: record.amount()?.is_some() || has_place(Role::Amount),
        time: record.time.is_some() || has_place(Role::Time),
    };
    let event = draft::event(&record)?;
    for other in record.others.iter().filter(|other| other.name != SITE) {
        places.check(other)?;
    }
    Ok(event)
}
