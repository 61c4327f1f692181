//! A partition together with what the question has found out about its people. It gives any dimension as a column.

use std::sync::Arc;

use super::attribution::{Credits, History, visit_order};
use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::dimension_column::DimensionColumn;
use super::mask::{mask_of, runs_with};
use super::table_columns::column_of;
use super::who::{FunnelPeople, Who};
use crate::detail::{Partition, Table};

/// What earlier scans of a pass have found out about its people.
#[derive(Clone, Default)]
pub struct PeopleFacts {
    pub history: Option<Arc<History>>,
    pub who: Option<Arc<Who>>,
    pub funnels: Arc<[FunnelPeople]>,
}

pub struct View<'a> {
    /// Within each of its segments, all rows have the same person, and the same value for any dimension that is not a
    /// row's.
    pub partition: Partition<'a>,
    pub table: &'a Table,
    pub criteria: &'a Criteria,
    pub who: Option<&'a Who>,
    pub funnels: &'a [FunnelPeople],
    /// The Unix milliseconds from which the table's times count.
    pub origin: i64,
    credits: Option<Credits<'a>>,
}

impl<'a> View<'a> {
    pub fn new(mut partition: Partition<'a>, criteria: &'a Criteria, facts: &'a PeopleFacts) -> Self {
        let (table, origin) = (partition.table, Table::origin(partition.date));
        let is_needed = || runs_that_row_filters_keep(table, criteria);
        let credits = facts.history.as_deref().and_then(|history| Credits::of(history, &mut partition, is_needed));
        Self { table, partition, criteria, who: facts.who.as_deref(), funnels: &facts.funnels, origin, credits }
    }

    /// A code for each row if the dimension is a row's, and otherwise for each segment.
    pub fn column(&self, dimension: &'a QueryDimension) -> DimensionColumn<'a> {
        const GATHERED: &str = "the facts were gathered for the question's dimensions";
        let (segments, credits) = (&self.partition.segments, || self.credits.as_ref().expect(GATHERED));
        match dimension {
            QueryDimension::First(of_visit) => credits().first(of_visit),
            QueryDimension::Last(of_visit) => credits().last(of_visit),
            QueryDimension::Returning => credits().returning(),
            QueryDimension::Who(of_rows) => self.who.expect(GATHERED).column(of_rows, &segments.people),
            of_row if of_row.is_per_row() => column_of(of_row, self.table, self.criteria),
            of_visit => {
                let mut column = column_of(of_visit, self.table, self.criteria);
                column.codes = segments.spread(column.codes);
                if let Some(credits) = &self.credits {
                    credits.fill_outside(of_visit, &mut column);
                }
                column
            }
        }
    }

    /// A row's time, in Unix milliseconds. This needs the column of times.
    #[inline]
    pub fn millis(&self, run: usize, row: usize) -> i64 {
        self.origin + i64::from(self.table.time(run, row))
    }

    /// Tells a visit from all of the site's others, in every pass. `None` if the run is no visit. This needs the
    /// columns of devices and times, which a partition has if a run has several segments and the query several passes.
    pub fn visit_id(&self, run: usize) -> Option<(u64, u64)> {
        let (first_row, _) = self.table.visit(run)?;
        Some((self.table.devices[run], visit_order(self.table, self.origin, run, first_row)))
    }
}

/// For each run, whether it may have a kept row. Only the first filter of rows is tried, which is mostly enough.
fn runs_that_row_filters_keep(table: &Table, criteria: &Criteria) -> Vec<bool> {
    let Some(filter) = criteria.filters.iter().find(|filter| filter.filters_rows() && !filter.is_negated) else {
        return vec![true; table.run_count()];
    };
    let column = column_of(&filter.dimension, table, criteria);
    runs_with(table, &mask_of(&column, &filter.matching_codes(&column, &criteria.memo), table.row_count()))
}
