//! The range and filters that decide which rows a question is about.

use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono::NaiveDate;

use super::filter::Filter;
use super::memo::Memo;
use crate::catalog::sites::Site;
use crate::detail::{Column, Columns, dates_of};
use crate::record::Dimension;
use crate::time::{Range, Step, Zone, date_of};

#[derive(Clone)]
pub struct Criteria {
    pub site: Arc<Site>,
    pub zone: Zone,
    pub today: NaiveDate,
    pub range: Range,
    pub filters: Vec<Filter>,
    pub memo: Arc<Memo>,
}

impl Criteria {
    pub fn new(site: &Arc<Site>, now: i64, range: Range, filters: Vec<Filter>) -> Self {
        Self {
            site: site.clone(),
            zone: site.zone(),
            today: date_of(now, site.zone()),
            range,
            filters,
            memo: Arc::default(),
        }
    }

    /// The same range, with only some of the filters.
    pub fn keeping(&self, is_kept: impl Fn(&Filter) -> bool) -> Self {
        Self { filters: self.filters.iter().filter(|filter| is_kept(filter)).cloned().collect(), ..self.clone() }
    }

    pub fn is_private(&self) -> bool {
        self.filters.iter().any(|filter| filter.dimension.is_private())
    }

    /// The dates that the range touches.
    pub fn dates(&self) -> RangeInclusive<NaiveDate> {
        dates_of(self.range, self.zone)
    }

    /// The columns that a selection needs. The `who.` filters have a scan of their own.
    pub fn columns(&self) -> Columns {
        let cuts_a_day = [self.range.from, self.range.to].iter().any(|edge| Step::Day.floor(*edge, self.zone) != *edge);
        let filters = || self.filters.iter().filter(|filter| !filter.keeps_people());
        Columns::default()
            .with([Column::Text(Dimension::Event)])
            .with(cuts_a_day.then_some(Column::Times))
            .with(filters().flat_map(|filter| filter.dimension.columns()))
            .with_properties(filters().filter_map(Filter::properties))
    }
}
