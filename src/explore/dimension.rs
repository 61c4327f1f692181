//! What a query can filter and group by. The API calls these dimensions; some are stored, and the rest derived.

use std::sync::Arc;

use crate::catalog::sites::Goal;
use crate::detail::{Column, TextTest, WantedProperties};
use crate::normalize;
use crate::record::Dimension;

pub const PROPERTY_PREFIX: &str = "prop.";

#[derive(Clone)]
pub enum Facet {
    Stored(Dimension),
    Property(String),
    /// The names of a row's properties.
    PropertyName,
    /// The goals that matter to the query. A row that matches none of them has no value.
    Goal(Vec<Goal>),
    EntryPage,
    ExitPage,
    Source,
    Channel,
}

impl Facet {
    /// All but the values of properties.
    pub fn all(goals: &[Goal]) -> impl Iterator<Item = Self> {
        // `ref` is only one of the things that make a source.
        let stored = Dimension::ALL.into_iter().filter(|dimension| *dimension != Dimension::Ref).map(Self::Stored);
        let of_a_row = [Self::Goal(goals.to_vec()), Self::PropertyName];
        stored.chain(of_a_row).chain([Self::EntryPage, Self::ExitPage, Self::Source, Self::Channel])
    }

    pub fn named(name: &str, goals: &[Goal]) -> Option<Self> {
        match name.strip_prefix(PROPERTY_PREFIX).map(normalize::label) {
            Some(property) => (!property.is_empty()).then(|| Self::Property(property.into_owned())),
            None => Self::all(goals).find(|facet| facet.name() == name),
        }
    }

    /// Their names, for a message.
    pub fn listing() -> String {
        let names: Vec<String> = Self::all(&[]).map(|facet| facet.name()).collect();
        format!("{} and {PROPERTY_PREFIX}NAME", names.join(", "))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Stored(dimension) => dimension.name().into(),
            Self::Property(name) => format!("{PROPERTY_PREFIX}{name}"),
            Self::PropertyName => "prop".into(),
            Self::Goal(_) => "goal".into(),
            Self::EntryPage => "entry_page".into(),
            Self::ExitPage => "exit_page".into(),
            Self::Source => "source".into(),
            Self::Channel => "channel".into(),
        }
    }

    /// Otherwise it is of a visit.
    pub fn is_of_a_row(&self) -> bool {
        match self {
            Self::Stored(dimension) => dimension.is_of_a_row(),
            Self::Property(_) | Self::PropertyName | Self::Goal(_) => true,
            Self::EntryPage | Self::ExitPage | Self::Source | Self::Channel => false,
        }
    }

    /// Whether it says what a visitor did, and so is left out of what a conversion rate is a share of.
    pub fn is_conversion(&self) -> bool {
        self.describes_an_event() || matches!(self, Self::Goal(_))
    }

    pub fn describes_an_event(&self) -> bool {
        matches!(self, Self::Stored(Dimension::Event) | Self::Property(_) | Self::PropertyName)
    }

    /// Whether a public site keeps it to its keys.
    pub fn is_private(&self) -> bool {
        matches!(self, Self::Property(_) | Self::PropertyName)
    }

    /// Whether hitmeter names its values, so that no two differ in letter case alone.
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Channel) || matches!(self, Self::Stored(dimension) if dimension.is_closed())
    }

    /// The properties that it reads, of which `matters` picks the values, or for `prop` the names.
    pub fn properties(&self, matters: TextTest) -> Option<WantedProperties> {
        match self.clone() {
            Self::Property(own) => {
                Some(WantedProperties { name: Arc::new(move |name| name == own), value: Some(matters) })
            }
            Self::PropertyName => Some(WantedProperties { name: matters, value: None }),
            _ => None,
        }
    }

    /// All but that of [properties](Self::properties).
    pub fn columns(&self) -> Vec<Column> {
        let dimensions: &[Dimension] = match self {
            Self::Stored(dimension) => &[*dimension],
            Self::Property(_) | Self::PropertyName => &[],
            Self::Goal(_) | Self::EntryPage | Self::ExitPage => &[Dimension::Page, Dimension::Event],
            Self::Source => &[Dimension::UtmSource, Dimension::Ref, Dimension::Referrer],
            Self::Channel => &[Dimension::UtmSource, Dimension::Ref, Dimension::Referrer, Dimension::UtmMedium],
        };
        dimensions.iter().copied().map(Column::Text).collect()
    }
}
