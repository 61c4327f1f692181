//! Selects the columns and properties that a reader needs.

use std::sync::Arc;

use crate::record::Dimension;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Visits,
    Visitors,
    Times,
    Amounts,
    Properties,
    Senders,
    Text(Dimension),
}

/// A set of columns. It always has [`Column::Visits`], which comes first.
#[derive(Clone)]
pub struct Columns {
    list: Vec<Column>,
    /// The properties to keep where chunks are combined. All of one visitor's properties might not fit in memory.
    pub(super) properties: Vec<PropertyFilter>,
}

pub type TextPredicate = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Selects properties by name, and optionally by value.
#[derive(Clone)]
pub struct PropertyFilter {
    pub name: TextPredicate,
    /// `None` if the reader needs only the name.
    pub value: Option<TextPredicate>,
}

impl Column {
    /// The column's name in Postgres.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Visits => "visits",
            Self::Visitors => "visitors",
            Self::Times => "times",
            Self::Amounts => "amounts",
            Self::Properties => "properties",
            Self::Senders => "senders",
            Self::Text(dimension) => dimension.name(),
        }
    }
}

impl Default for Columns {
    fn default() -> Self {
        Self { list: vec![Column::Visits], properties: Vec::new() }
    }
}

impl Columns {
    pub(super) fn all() -> Self {
        let any: TextPredicate = Arc::new(|_| true);
        Self::default()
            .with([Column::Visitors, Column::Times, Column::Amounts, Column::Senders])
            .with(Dimension::ALL.map(Column::Text))
            .with_properties([PropertyFilter { name: any.clone(), value: Some(any) }])
    }

    pub fn with(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        for column in columns {
            if !self.list.contains(&column) {
                self.list.push(column);
            }
        }
        self
    }

    pub fn with_properties(mut self, wanted: impl IntoIterator<Item = PropertyFilter>) -> Self {
        self.properties.extend(wanted);
        let column = (!self.properties.is_empty()).then_some(Column::Properties);
        self.with(column)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Column> {
        self.list.iter().copied()
    }
}
