//! What a field of a count is, by its name. Case, spaces and punctuation do not matter.

use crate::spreadsheet::same_name;

const AMOUNT_NAMES: &[&str] = &["n", "count", "quantity", "qty"];
const TIME_NAMES: &[&str] = &["at", "timestamp", "datetime", "start", "start_time", "time", "date", "ts"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The counter's label at this position.
    Label(usize),
    Amount,
    Time,
    Id,
    Other,
}

impl Role {
    /// A name that is one of the counter's `labels` is that label, whatever else it could be.
    pub fn of(name: &str, labels: &[String]) -> Self {
        // Two labels may differ only in case or punctuation.
        let exact = labels.iter().position(|label| label == name);
        let is_among = |names: &[&str]| names.iter().any(|known| same_name(known, name));
        if let Some(position) = exact.or_else(|| labels.iter().position(|label| same_name(label, name))) {
            Self::Label(position)
        } else if is_among(AMOUNT_NAMES) {
            Self::Amount
        } else if is_among(TIME_NAMES) {
            Self::Time
        } else if same_name("id", name) {
            Self::Id
        } else {
            Self::Other
        }
    }

    /// The role of one of the API's own names, spelt exactly.
    pub(super) fn of_own_name(name: &str) -> Option<Self> {
        match name {
            "n" => Some(Self::Amount),
            "at" => Some(Self::Time),
            "id" => Some(Self::Id),
            _ => None,
        }
    }
}
