//! The journal: a record of each hit, which waits in Redis until it is folded into the top lists.

pub mod chunk;
mod fold;
mod reading;
mod saving;

use std::borrow::Cow;

pub use self::fold::Fold;
pub use self::reading::KeptFolds;
pub use self::saving::FullJournals;
use super::Dimension;

/// One page view or event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<'a> {
    /// In Unix milliseconds.
    pub at_millis: i64,
    /// The start of its local day, by the rules under which the hit's other tallies were cut.
    pub day: i64,
    /// The keyed hash that stands for the visitor.
    pub visitor: u64,
    /// A dimension that is not known is left out.
    pub values: Vec<Value<'a>>,
    pub properties: Vec<Property<'a>>,
    /// What an event is worth, in ten-thousandths.
    pub amount: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value<'a> {
    pub dimension: Dimension,
    pub text: Cow<'a, str>,
    /// Its day had no room for it. That is decided once, when it is written, so every fold agrees.
    pub is_other: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Property<'a> {
    pub name: Cow<'a, str>,
    pub text: Cow<'a, str>,
}

impl<'a> Value<'a> {
    pub fn new(dimension: Dimension, text: impl Into<Cow<'a, str>>) -> Self {
        Self { dimension, text: text.into(), is_other: false }
    }

    /// Whether it takes room under its day's cap.
    pub(super) fn needs_room(&self) -> bool {
        self.dimension.is_capped() && !self.is_other
    }
}

impl Record<'_> {
    pub(super) fn into_owned(self) -> Record<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        let value = |Value { dimension, text, is_other }| Value { dimension, text: owned(text), is_other };
        let property = |Property { name, text }| Property { name: owned(name), text: owned(text) };
        Record {
            at_millis: self.at_millis,
            day: self.day,
            visitor: self.visitor,
            values: self.values.into_iter().map(value).collect(),
            properties: self.properties.into_iter().map(property).collect(),
            amount: self.amount,
        }
    }
}
