//! An amount or a time one level down, as in `{"data": {"quantity": 40}}` or `{"amount": {"value": 40}}`.

use super::{Flaw, Given, lookalikes};
use crate::http::Fields;
use crate::table::same_name;

/// Under these names, event buses and metering services keep an event's own fields.
const ENVELOPES: [&str; 6] = ["data", "payload", "properties", "props", "attributes", "event"];

/// Whether an object under this name is looked into.
pub fn may_hold_parts(name: &str) -> bool {
    is_envelope(name) || lookalikes::names_an_amount(name)
}

pub fn check_for_amount(other: &Given) -> Result<(), Flaw> {
    let may_be_amount = |name: &str, value: &str| {
        lookalikes::may_be_amount(if is_envelope(other.name) { name } else { other.name }, value)
    };
    check(other, may_be_amount, "the amount; give it as n")
}

pub fn check_for_time(other: &Given) -> Result<(), Flaw> {
    check(other, lookalikes::may_be_time, "the time; give it as at")
}

fn check(other: &Given, is_suspect: impl Fn(&str, &str) -> bool, advice: &str) -> Result<(), Flaw> {
    if !other.text.starts_with('{') || !may_hold_parts(other.name) {
        return Ok(());
    }
    let inner = Fields::from_json(other.text.as_bytes()).unwrap_or_default();
    let Some((name, text)) = inner.pairs().find(|(name, value)| !value.is_empty() && is_suspect(name, value.trim()))
    else {
        return Ok(());
    };
    let problem = format!("in its field {:?}, which may be {advice}, beside the labels", crate::text::cut(name, 80));
    Err(Given { name: other.name, text }.as_stray(&problem))
}

fn is_envelope(name: &str) -> bool {
    ENVELOPES.iter().any(|envelope| same_name(envelope, name))
}
