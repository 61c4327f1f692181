//! Tells a field's role in a count from its name. Case, spaces and punctuation do not matter.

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
}

impl Role {
    /// A name that is one of the counter's `labels` is that label, whatever else it could be.
    pub fn of(name: &str, labels: &[String]) -> Option<Self> {
        // Two labels may differ only in case or punctuation.
        let exact = labels.iter().position(|label| label == name);
        let label = exact.or_else(|| labels.iter().position(|label| same_name(label, name)));
        label.map(Self::Label).or_else(|| {
            let roles = [(Self::Amount, AMOUNT_NAMES), (Self::Time, TIME_NAMES), (Self::Id, &["id"])];
            let is_among = |names: &[&str]| names.iter().any(|known| same_name(known, name));
            roles.into_iter().find(|(_, names)| is_among(names)).map(|(role, _)| role)
        })
    }
}
