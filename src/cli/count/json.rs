//! Reads a line of JSON Lines as a count event.

use super::event::{self, Event};
use super::schema::Schema;
use crate::http::Form;

/// Returns `None` for a line whose amount is 0.
pub fn event(text: &[u8], schema: &Schema) -> Result<Option<Event>, String> {
    let text = text.strip_suffix(b",").unwrap_or(text);
    let mut form = Form::from_json(text).map_err(|error| error.message.replace("at line 1 column", "at column"))?;
    let ignored: Vec<String> = form.take(|name| schema.ignores(name)).map(|(name, _)| name.to_owned()).collect();
    form = form.without(&ignored);
    event::from_form(&form, schema).map_err(|error| error.message)
}
