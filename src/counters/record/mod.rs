//! A count as its sender wrote it. `POST /count` and `hitmeter count` both read it here, so that
//! a record means the same by either way.

mod given;
mod lookalikes;
mod names;
mod nested;
mod twice;

use std::borrow::Cow;

pub use given::{Flaw, Given};
pub use lookalikes::{looks_like_number, looks_like_time};
pub use names::Role;

use crate::catalog::sites::Counter;
use crate::engine::MAX_COUNT;
use crate::error::{Error, Result};
use crate::http::{Field, Fields};
use crate::spreadsheet::same_name;

/// From 19900101 on, a number may be meant as a date or a Unix time.
const SMALLEST_DATE: f64 = 19_900_101.0;
/// The name that a [`Given`] label has if it stood under `labels`, or as `label.NAME`.
const LABELS: &str = "labels";

pub struct Record<'a> {
    label_names: &'a [String],
    labels: [Option<Given<'a>>; Counter::MAX_LABELS],
    pub amount: Option<Given<'a>>,
    pub time: Option<Given<'a>>,
    pub id: Option<Given<'a>>,
    /// The fields that hold something and were left out.
    pub others: Vec<Given<'a>>,
}

impl<'a> Record<'a> {
    /// Reads a JSON object, a form or a query string, apart from the `ignored` fields.
    pub fn from_fields(fields: &'a Fields, label_names: &'a [String], ignored: &[String]) -> Result<Self, Flaw> {
        let mut record = Self::new(label_names);
        let group = fields.each().map(|(name, _)| name).find(|name| same_name(name, LABELS));
        match group.map(|name| fields.object(name)).transpose()?.flatten() {
            Some(labels) => record.add_labels(&labels, "")?,
            None => record.add_labels(fields, "label.")?,
        }
        for (name, field) in own_names_first(|| fields.each()) {
            let is_group = Some(name) == group || name.starts_with("label.");
            let text = match field {
                Field::Json(json) if json.starts_with('{') && is_looked_into(name, label_names) => {
                    Ok(Some((*json).into()))
                }
                _ => field.text(name),
            };
            if !is_group && !holds_no_time(name, &text, label_names) {
                record.add(name, text, ignored)?;
            }
        }
        record.checked()
    }

    /// Reads a table's row, given as each column's name and cell.
    pub fn from_cells(
        cells: impl Iterator<Item = (&'a str, &'a str)> + Clone,
        label_names: &'a [String],
    ) -> Result<Self, Flaw> {
        let mut record = Self::new(label_names);
        for (name, cell) in own_names_first(|| cells.clone()) {
            record.add(name, Ok(Some(cell.into())), &[])?;
        }
        // In a table a small number is not ignored, as it may be a spreadsheet's own form of a date.
        if let Some(time) =
            record.time.as_ref().filter(|time| time.number().is_some_and(|number| number < SMALLEST_DATE))
        {
            let problem = format!("holds {}, which is no time: write it as 2026-03-08, or leave it out", time.shown());
            return Err(Error::field(time.name, problem).into());
        }
        record.checked()
    }

    /// Each of the counter's labels with its value, in the counter's order.
    pub fn labels(&self) -> impl Iterator<Item = Result<(&str, &Given<'a>)>> {
        self.label_names.iter().zip(&self.labels).map(|(label, value)| match value {
            Some(value) => Ok((label.as_str(), value)),
            None => Err(Error::field(label, "is missing from `labels`")),
        })
    }

    pub fn amount(&self) -> Result<Option<i64>> {
        let Some(amount) = &self.amount else { return Ok(None) };
        match amount.whole_number() {
            Some(number) if number != 0 && (-MAX_COUNT..=MAX_COUNT).contains(&number) => Ok(Some(number)),
            _ => Err(Error::field(
                amount.name,
                "must be a whole number from 1 to 10^15, or as a correction from -1 to -10^15",
            )),
        }
    }

    fn new(label_names: &'a [String]) -> Self {
        Self { label_names, labels: Default::default(), amount: None, time: None, id: None, others: Vec::new() }
    }

    /// Takes the fields whose names start with `prefix`, which must all be labels.
    fn add_labels(&mut self, fields: &Fields<'a>, prefix: &str) -> Result<()> {
        for field in fields.with_prefix(prefix) {
            let (label, value) = field?;
            let position = self.label_names.iter().position(|known| known == label).ok_or_else(|| {
                Error::field(
                    label,
                    format!("is not a label of this counter, which has: {}", self.label_names.join(", ")),
                )
            })?;
            if self.labels[position].is_some() {
                return Err(Error::field(label, "is given twice"));
            }
            self.labels[position] = value.map(|text| Given { name: LABELS, text });
        }
        Ok(())
    }

    /// `text` is an error where the field holds something other than text or a number.
    fn add(&mut self, name: &'a str, text: Result<Option<Cow<'a, str>>>, ignored: &[String]) -> Result<(), Flaw> {
        let mut role = Role::of(name, self.label_names);
        if let Role::Label(position) = role
            && self.labels[position].as_ref().is_some_and(|label| label.name == LABELS)
        {
            // The label is settled, which frees `n`, `at` and `id` for their usual meanings.
            let Some(usual) = Role::of_own_name(name) else { return Ok(()) };
            role = usual;
        }
        // Senders have always been free to use the other names for something else beside `n` and `at`.
        if self.has_under_own_name(role) {
            role = Role::Other;
        }
        let is_label = matches!(role, Role::Label(_));
        if !is_label && ignored.iter().any(|ignored| same_name(ignored, name)) {
            return Ok(());
        }
        let text = if role == Role::Other { text.unwrap_or_default() } else { text? };
        let Some(text) = text.filter(|text| is_label || !text.is_empty()) else { return Ok(()) };
        let given = Given { name, text };
        let place = match role {
            Role::Label(position) => &mut self.labels[position],
            Role::Amount => &mut self.amount,
            Role::Time => &mut self.time,
            Role::Id => &mut self.id,
            Role::Other => {
                self.others.push(given);
                return Ok(());
            }
        };
        *place = Some(match place.take() {
            Some(earlier) => twice::settle(role, earlier, given)?,
            None => given,
        });
        Ok(())
    }

    fn has_under_own_name(&self, role: Role) -> bool {
        let given = match role {
            Role::Amount => &self.amount,
            Role::Time => &self.time,
            _ => return false,
        };
        given.as_ref().is_some_and(|given| Role::of_own_name(given.name).is_some())
    }

    /// Leaving out what is really the amount or the time would count the record as 1, or as now.
    fn checked(self) -> Result<Self, Flaw> {
        for other in &self.others {
            if self.time.is_none() && lookalikes::may_be_time(other.name, other.text.trim()) {
                return Err(other.as_stray_time());
            }
            if self.amount.is_none() && lookalikes::may_be_amount(other.name, other.text.trim()) {
                return Err(other.as_stray_amount());
            }
            if self.amount.is_none() {
                nested::check(other)?;
            }
        }
        Ok(self)
    }
}

fn is_looked_into(name: &str, label_names: &[String]) -> bool {
    Role::of(name, label_names) == Role::Other && !nested::amount_names(name).is_empty()
}

/// Whether a field has one of the time's other names, and holds a duration or a number too small to be a time.
fn holds_no_time(name: &str, text: &Result<Option<Cow<str>>>, label_names: &[String]) -> bool {
    let is_small =
        |text: &str| text.trim_end_matches(['m', 's']).parse::<f64>().is_ok_and(|number| number < SMALLEST_DATE);
    ["ts", "time", "timestamp"].contains(&name)
        && !label_names.iter().any(|label| same_name(label, name))
        && matches!(text, Ok(Some(text)) if is_small(text))
}

fn own_names_first<'a, T, I: Iterator<Item = (&'a str, T)>>(
    fields: impl Fn() -> I,
) -> impl Iterator<Item = (&'a str, T)> {
    let is_own = |name: &str| Role::of_own_name(name).is_some();
    fields().filter(move |(name, _)| is_own(name)).chain(fields().filter(move |(name, _)| !is_own(name)))
}
