//! One field of a count, and what can be wrong with it.

use std::borrow::Cow;

use rust_decimal::Decimal;

use crate::error::Error;
use crate::text;

/// A value, and the name of the field that gave it.
pub struct Given<'a> {
    pub name: &'a str,
    pub text: Cow<'a, str>,
}

pub enum Flaw {
    /// A wrong value, which says nothing about the sender's other records.
    Value(Error),
    /// A field that has to be renamed or left out. `cause` continues from its name.
    Stray { name: String, cause: String },
}

impl Given<'_> {
    pub fn as_stray_amount(&self) -> Flaw {
        self.as_stray("which may be the amount; rename it to n, as a whole number")
    }

    pub fn as_stray_time(&self) -> Flaw {
        self.as_stray("which may be the time; rename it to at, as a whole date or time")
    }

    pub(super) fn as_stray(&self, problem: &str) -> Flaw {
        Flaw::Stray { name: text::cut(self.name, 80).to_owned(), cause: format!("holds {:?}, {problem}", self.shown()) }
    }

    pub(super) fn shown(&self) -> &str {
        text::cut(&self.text, 80)
    }

    pub(super) fn number(&self) -> Option<f64> {
        self.text.trim().parse().ok()
    }

    /// Many serialisers write whole numbers as 3.0 or 1e9. A float would round the fraction off a large one.
    pub(super) fn whole_number(&self) -> Option<i64> {
        let text = self.text.trim();
        if let Ok(number) = text.parse() {
            return Some(number);
        }
        self.number()?;
        let number = if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { text.parse() };
        number.ok().filter(Decimal::is_integer)?.try_into().ok()
    }
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self::Value(error)
    }
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Value(error) => error,
            Flaw::Stray { name, cause } => Self::field(&name, format!("{cause}, or leave it out")),
        }
    }
}
