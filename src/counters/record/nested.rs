//! An amount one level down, as in `{"data": {"quantity": 40}}` or `{"amount": {"value": 40}}`.
//!
//! Senders keep all kinds of context in objects, so only names that leave no doubt are looked for.

use super::{Flaw, Given, lookalikes};
use crate::http::Fields;
use crate::spreadsheet::same_name;

/// Under these names, event buses and metering services keep an event's own fields.
const ENVELOPES: &[&str] = &["data", "payload", "properties"];
const AMOUNTS_IN_ENVELOPES: &[&str] = &["n", "quantity", "qty"];

/// The names that the amount may have in an object of this name. For most objects there are none.
pub fn amount_names(object: &str) -> &'static [&'static str] {
    if ENVELOPES.iter().any(|envelope| same_name(envelope, object)) {
        AMOUNTS_IN_ENVELOPES
    } else if same_name("amount", object) {
        &["value"]
    } else {
        &[]
    }
}

/// Checks a field that was left out of a record which has no amount.
pub fn check(other: &Given) -> Result<(), Flaw> {
    if !other.text.starts_with('{') {
        return Ok(());
    }
    let names = amount_names(other.name);
    if names.is_empty() {
        return Ok(());
    }
    let inner = Fields::from_json(other.text.as_bytes()).unwrap_or_default();
    for (name, text) in inner.pairs() {
        let known = names.iter().find(|known| same_name(known, name));
        if let Some(known) = known.filter(|known| lookalikes::may_be_amount(known, &text)) {
            let problem = format!("as its {known}, which may be the amount; give that as n, beside the labels");
            return Err(Given { name: other.name, text }.as_stray(&problem));
        }
    }
    Ok(())
}
