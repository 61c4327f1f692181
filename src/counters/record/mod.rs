//! A count as its sender wrote it. `POST /count` and `hitmeter count` share this parser, so both read a record in the
//! same way.

mod names;
mod synonyms;

use std::borrow::Cow;

use serde::Deserialize;
use utoipa::ToSchema;

pub use self::names::Role;
use crate::catalog::sites::Counter;
use crate::error::{Error, Result};
use crate::http::{Field, Form, Object, whole_number};
use crate::ledger::MAX_COUNT;

#[derive(Deserialize, ToSchema)]
pub struct RecordFields<'a> {
    /// Exactly the counter's labels, each any text of up to 256 bytes with no NUL. Numbers are taken as text. Each may
    /// be a field of its own instead, as `user` or `label.user`. Labels are stored as given, except that `src_ip` must
    /// be an address and is stored in canonical form.
    #[serde(borrow)]
    #[schema(value_type = HashMap<String, String>, example = json!({"user": "alice", "action": "search"}))]
    labels: Option<Object<'a>>,
    /// A whole number of up to 10^15, which defaults to 1 and is never 0. A negative one is a correction, which outside
    /// a file needs an `id`. Its other names are `count`, `quantity` and `qty`.
    #[schema(value_type = Option<i64>, minimum = -1e15, maximum = 1e15)]
    n: Option<&'a str>,
    /// RFC 3339, Unix seconds or milliseconds, or a time as spreadsheets write it, unless its day and month could be
    /// swapped. Defaults to now. Its other names are `timestamp`, `ts`, `datetime`, `time`, `date`, `start` and
    /// `start_time`.
    at: Option<&'a str>,
    /// Makes a repeat of the count a `duplicate`. It has up to 256 bytes, and no NUL.
    id: Option<&'a str>,
}

/// A value, and the name of the field that gave it.
pub struct FieldValue<'a> {
    pub name: &'a str,
    pub text: Cow<'a, str>,
}

pub struct CountRecord<'a> {
    label_names: &'a [String],
    labels: [Option<FieldValue<'a>>; Counter::MAX_LABELS],
    amount: Option<FieldValue<'a>>,
    pub time: Option<FieldValue<'a>>,
    pub id: Option<FieldValue<'a>>,
}

impl<'a> CountRecord<'a> {
    /// Takes the fields of a count from `form`. The caller refuses the fields that are left.
    pub fn read(form: &'a Form, label_names: &'a [String]) -> Result<Self> {
        let mut record = Self { label_names, labels: Default::default(), amount: None, time: None, id: None };
        let RecordFields { labels, n, at, id } = form.read()?;
        if let Some(labels) = labels {
            for (label, field) in labels.members("labels")?.take(|_| true) {
                record.add_label(label, field)?;
            }
        }
        for (name, field) in form.take(|name| name.starts_with("label.")) {
            record.add_label(&name["label.".len()..], field)?;
        }
        for (name, usual, text) in [("n", Role::Amount, n), ("at", Role::Time, at), ("id", Role::Id, id)] {
            // If the counter has a label with this name, the field is that label, unless the label has already been
            // given.
            let label = label_names.iter().position(|label| label == name);
            let role = label.filter(|position| record.labels[*position].is_none()).map_or(usual, Role::Label);
            record.add(role, name, text.map(Cow::Borrowed))?;
        }
        for (name, field) in form.take(|name| Role::of(name, label_names).is_some()) {
            let Some(role) = Role::of(name, label_names) else { continue };
            let text = field.as_text(name)?.filter(|text| matches!(role, Role::Label(_)) || !text.is_empty());
            record.add(role, name, text.map(Cow::Borrowed))?;
        }
        Ok(record)
    }

    /// Each of the counter's labels with its value, in the counter's order.
    pub fn labels(&self) -> impl Iterator<Item = Result<(&str, &str)>> {
        self.label_names.iter().zip(&self.labels).map(|(label, value)| match value {
            Some(value) => Ok((label.as_str(), &*value.text)),
            None => Err(Error::field(label, "is missing from `labels`")),
        })
    }

    pub fn is_zero(&self) -> bool {
        self.amount.as_ref().is_some_and(|amount| whole_number(&amount.text) == Some(0))
    }

    pub fn amount(&self) -> Result<Option<i64>> {
        let Some(amount) = &self.amount else { return Ok(None) };
        match whole_number(&amount.text) {
            Some(number) if number != 0 && (-MAX_COUNT..=MAX_COUNT).contains(&number) => Ok(Some(number)),
            _ => Err(Error::field(
                amount.name,
                "must be a whole number from 1 to 10^15, or as a correction from -1 to -10^15",
            )),
        }
    }

    fn add_label(&mut self, label: &str, field: &Field) -> Result<()> {
        let names = self.label_names;
        let Some(position) = names.iter().position(|known| known == label) else {
            return Err(Error::field(
                label,
                format!("is not a label of this counter, which has: {}", names.join(", ")),
            ));
        };
        self.add(Role::Label(position), &names[position], field.as_text(label)?.map(|text| text.to_owned().into()))
    }

    fn add(&mut self, role: Role, name: &'a str, text: Option<Cow<'a, str>>) -> Result<()> {
        let Some(text) = text else { return Ok(()) };
        let slot = match role {
            Role::Label(position) => &mut self.labels[position],
            Role::Amount => &mut self.amount,
            Role::Time => &mut self.time,
            Role::Id => &mut self.id,
        };
        let given = FieldValue { name, text };
        *slot = Some(match slot.take() {
            Some(earlier) => synonyms::reconcile(role, earlier, given)?,
            None => given,
        });
        Ok(())
    }
}
