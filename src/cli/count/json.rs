//! A line of JSON Lines as an event.

use serde_json::Value;

use super::columns::Columns;
use super::rows::{Event, Layout};
use crate::table::Header;

/// Fields go by the same names as a CSV file's columns. Labels may also stand under `labels`.
pub fn event(text: &[u8], layout: &Layout) -> Result<Event, String> {
    let fields: Event = serde_json::from_slice(text.strip_suffix(b",").unwrap_or(text))
        .map_err(|error| format!("not a JSON object: {error}").replace("at line 1 column", "at column"))?;
    let labels = if fields.contains_key("labels") { &[][..] } else { &layout.labels };
    let (names, mut values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let header = Header::new(names);
    let columns = Columns::find(&header, labels, &layout.ignored).map_err(|error| error.to_string())?;

    let labels = columns.labels.iter().map(|(label, column)| (label.clone(), values[*column].take()));
    let mut event = Event::from_iter([("labels".into(), Value::Object(labels.collect()))]);
    for (field, column) in [("n", columns.n), ("at", columns.at), ("id", columns.id)] {
        event.extend(column.map(|column| (field.into(), values[column].take())));
    }
    for &column in &columns.unused {
        match (header.names()[column].as_str(), values[column].take()) {
            (name @ ("labels" | "site"), value) => _ = event.insert(name.into(), value),
            (name, Value::Number(number)) => columns.check_unused(name, &number.to_string(), true)?,
            (name, Value::String(text)) => columns.check_unused(name, &text, text.parse::<u64>().is_ok())?,
            _ => {}
        }
    }
    Ok(event)
}
