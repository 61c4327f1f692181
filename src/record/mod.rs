//! A record is what one page view or named event says about itself. The ledger carries records in its journal
//! without looking inside. When they are saved, they become the tallies of top lists and the rows of detail.

pub mod chunk;
mod dimension;
mod origin;

use std::borrow::Cow;

pub use self::chunk::Unreadable;
pub use self::dimension::Dimension;
pub use self::origin::VisitorOrigin;

/// The value under which a full top list counts new ones.
pub const OTHER: &str = "(other)";
/// A key of the intake, by which a read learns of a gap in detail that is not yet saved.
pub const WITHOUT_DETAIL: &str = "without_detail";

/// One page view or event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<'a> {
    /// In Unix milliseconds.
    pub at_millis: i64,
    /// The start of its local day, by the rules under which the hit's other tallies were cut.
    pub day: i64,
    /// The keyed hash that stands for the visitor in sketches, and in detail unless `naming` has another.
    pub visitor: u64,
    pub visitor_origin: VisitorOrigin,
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
    pub fn counts_toward_cap(&self, is_page_view: bool) -> bool {
        self.dimension.is_capped() && self.dimension.is_tallied(is_page_view) && !self.is_other
    }
}

impl Record<'_> {
    /// The decimal places of `amount`. Stored rows have them too, so they never change.
    pub const AMOUNT_PLACES: u32 = 4;

    pub fn is_page_view(&self) -> bool {
        self.values.iter().all(|value| value.dimension != Dimension::Event)
    }

    pub fn capped_values(&self) -> impl Iterator<Item = &Value<'_>> {
        let is_page_view = self.is_page_view();
        self.values.iter().filter(move |value| value.counts_toward_cap(is_page_view))
    }

    /// One for each value that may need room under a cap, and one for each KiB of properties.
    pub fn weight(&self) -> usize {
        let text_bytes: usize = self.properties.iter().map(|property| property.name.len() + property.text.len()).sum();
        self.capped_values().count() + text_bytes / 1024
    }

    /// A further key of the intake under which its event is counted.
    pub fn intake_key(&self) -> Option<&'static str> {
        (!self.has_detail).then_some(WITHOUT_DETAIL)
    }

    pub fn into_owned(self) -> Record<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        let value = |Value { dimension, text, is_other }| Value { dimension, text: owned(text), is_other };
        let property = |Property { name, text }| Property { name: owned(name), text: owned(text) };
        Record {
            at_millis: self.at_millis,
            day: self.day,
            visitor: self.visitor,
            visitor_origin: self.visitor_origin,
            values: self.values.into_iter().map(value).collect(),
            properties: self.properties.into_iter().map(property).collect(),
            amount: self.amount,
            has_detail: self.has_detail,
        }
    }
}
