//! The parts of a table that a reader asks for.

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

/// The columns that a reader needs. The lengths of visits are always among them.
#[derive(Clone)]
pub struct Columns {
    list: Vec<Column>,
    /// One visitor's properties can outgrow any memory, so where chunks are put together only these are kept.
    pub(super) properties: Vec<PropertyFilter>,
}

pub type TextPredicate = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct PropertyFilter {
    pub name: TextPredicate,
    /// `None` where only the name is read.
    pub value: Option<TextPredicate>,
}

impl Column {
    /// Its name in Postgres.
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
