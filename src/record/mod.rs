//! The journal: a record of each hit and event, which waits in Redis until it is saved as top lists and detail.

pub mod chunk;
#[path = "../traffic/top_lists/aggregate.rs"]
mod fold;
mod naming;
#[path = "../traffic/top_lists/unsaved.rs"]
mod reading;
#[path = "../ledger/journal.rs"]
mod saving;

use std::borrow::Cow;

pub use self::fold::Fold;
pub use self::naming::Naming;
pub use self::reading::KeptFolds;
pub use self::saving::PendingSites;
use super::Dimension;

/// One page view or event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<'a> {
    /// In Unix milliseconds.
    pub at_millis: i64,
    /// The start of its local day, by the rules under which the hit's other tallies were cut.
    pub day: i64,
    /// The keyed hash that stands for the visitor in sketches, and in detail unless `naming` has another.
    pub visitor: u64,
    pub naming: Naming,
    /// A dimension that is not known is left out.
    pub values: Vec<Value<'a>>,
    pub properties: Vec<Property<'a>>,
    /// What an event is worth, in ten-thousandths.
    pub amount: Option<i64>,
    /// Whether it becomes a row of detail. That is decided when it is counted, so a later setting adds none.
    pub has_detail: bool,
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
    pub(super) fn needs_room(&self, is_page_view: bool) -> bool {
        self.dimension.is_capped() && self.dimension.is_tallied(is_page_view) && !self.is_other
    }
}

impl Record<'_> {
    /// The decimal places of `amount`. Stored rows have them too, so they never change.
    pub const AMOUNT_PLACES: u32 = 4;

    pub(super) fn is_page_view(&self) -> bool {
        self.values.iter().all(|value| value.dimension != Dimension::Event)
    }

    pub(super) fn values_needing_room(&self) -> impl Iterator<Item = &Value<'_>> {
        let is_page_view = self.is_page_view();
        self.values.iter().filter(move |value| value.needs_room(is_page_view))
    }

    pub(super) fn into_owned(self) -> Record<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        let value = |Value { dimension, text, is_other }| Value { dimension, text: owned(text), is_other };
        let property = |Property { name, text }| Property { name: owned(name), text: owned(text) };
        Record {
            at_millis: self.at_millis,
            day: self.day,
            visitor: self.visitor,
            naming: self.naming,
            values: self.values.into_iter().map(value).collect(),
            properties: self.properties.into_iter().map(property).collect(),
            amount: self.amount,
            has_detail: self.has_detail,
        }
    }
}
