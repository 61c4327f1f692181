//! Applies a range and filters to a partition, and gives the rows that they keep.

use chrono::NaiveDate;

use super::dimension_column::DimensionColumn;
use super::filter::Filter;
use crate::detail::{Column, Columns, Partition, Table};
use crate::normalize::NONE;
use crate::record::Dimension;
use crate::time::{Range, Step, Zone, start_of};

/// The range and filters that decide which rows a query or a funnel counts.
#[derive(Clone)]
pub struct Criteria {
    pub zone: Zone,
    pub range: Range,
    pub filters: Vec<Filter>,
}

/// Masks over a table's visits and rows. A row is kept if both it and its visit are.
pub struct Selection {
    visits: Vec<bool>,
    /// `None` means that all rows are kept.
    rows: Option<Vec<bool>>,
}

/// Consecutive kept rows of one visit.
#[derive(Clone, Copy)]
pub struct RowSpan {
    visit: u32,
    first_row: u32,
    end_row: u32,
}

impl RowSpan {
    fn new(visit: usize, rows: std::ops::Range<usize>) -> Self {
        Self { visit: visit as u32, first_row: rows.start as u32, end_row: rows.end as u32 }
    }

    pub fn visit(self) -> usize {
        self.visit as usize
    }

    pub fn rows(self) -> std::ops::Range<usize> {
        self.first_row as usize..self.end_row as usize
    }
}

impl Criteria {
    pub fn is_private(&self) -> bool {
        self.filters.iter().any(|filter| filter.dimension.is_private())
    }

    pub fn columns(&self) -> Columns {
        let cuts_a_day = [self.range.from, self.range.to].iter().any(|edge| Step::Day.floor(*edge, self.zone) != *edge);
        Columns::default()
            .with([Column::Text(Dimension::Event)])
            .with(cuts_a_day.then_some(Column::Times))
            .with(self.filters.iter().flat_map(|filter| filter.dimension.columns()))
            .with_properties(self.filters.iter().filter_map(Filter::properties))
    }

    pub fn select(&self, partition: &Partition) -> Selection {
        let table = partition.table;
        let mut selection = Selection { visits: vec![false; table.visit_count()], rows: None };
        selection.visits[partition.visits.clone()].fill(true);
        if let Some(times) = self.part_of(partition.date) {
            let mut is_in_range = Vec::with_capacity(table.row_count());
            for visit in 0..table.visit_count() {
                is_in_range.extend(table.rows_of(visit).map(|row| times.contains(table.time(visit, row).into())));
            }
            selection.keep_rows(is_in_range);
        }
        // `did.` filters on the event and on properties must all match the same row, so they are combined first.
        let mut event_mask: Option<Vec<bool>> = None;
        for filter in &self.filters {
            let count = if filter.dimension.is_per_row() { table.row_count() } else { table.visit_count() };
            let mut mask = filter_mask(filter, &DimensionColumn::of(&filter.dimension, table), count);
            if filter.keeps_whole_visits && filter.dimension.describes_an_event() && !filter.is_negated {
                intersect_or_set(&mut event_mask, mask);
                continue;
            }
            if filter.keeps_whole_visits {
                mask = visits_with(table, &mask);
            }
            if filter.is_negated {
                mask.iter_mut().for_each(|is_kept| *is_kept = !*is_kept);
            }
            if filter.filters_rows() {
                selection.keep_rows(mask);
            } else {
                intersect(&mut selection.visits, &mask);
            }
        }
        if let Some(rows) = event_mask {
            intersect(&mut selection.visits, &visits_with(table, &rows));
        }
        selection
    }

    /// The part of this date that the range covers, in the table's time. `None` if it covers the whole day.
    fn part_of(&self, date: NaiveDate) -> Option<Range> {
        let day = Range::around(start_of(date, self.zone), Step::Day, self.zone);
        let in_table = |edge: i64| edge * 1000 - Table::origin(date);
        let from = (self.range.from > day.from).then(|| in_table(self.range.from));
        let to = (self.range.to < day.to).then(|| in_table(self.range.to));
        from.or(to)?;
        Some(Range { from: from.unwrap_or(i64::MIN), to: to.unwrap_or(i64::MAX) })
    }
}

/// For each of `count` rows or visits, whether its value matches the filter.
fn filter_mask(filter: &Filter, column: &DimensionColumn, count: usize) -> Vec<bool> {
    let by_code = matching_codes(filter, column);
    if column.codes.is_empty() {
        return vec![by_code[0]; count];
    }
    // Most filters match one code, and comparing with one code is vectorised.
    let mut matching = (0u32..).zip(&by_code).filter(|(_, is_match)| **is_match);
    if let (Some((only, _)), None) = (matching.next(), matching.next()) {
        return column.codes.iter().map(|code| *code == only).collect();
    }
    column.codes.iter().map(|code| by_code[*code as usize]).collect()
}

/// For each code, whether its value matches the filter.
fn matching_codes(filter: &Filter, column: &DimensionColumn) -> Vec<bool> {
    let Some((values, dictionary)) = filter.exact_values().zip(column.dictionary()) else {
        let is_match = |code: u32| (0..column.name_count(code)).any(|choice| filter.matches(column.name(code, choice)));
        return (0..column.code_count() as u32).map(is_match).collect();
    };
    // Look the filter's values up, which is faster than testing every code: common values come first in a dictionary.
    let mut is_match = vec![false; column.code_count()];
    for code in values.iter().filter_map(|value| dictionary.code_of(value)) {
        is_match[code] = true;
    }
    is_match[0] = filter.matches(NONE);
    is_match
}

fn intersect(kept: &mut [bool], mask: &[bool]) {
    for (is_kept, mask) in kept.iter_mut().zip(mask) {
        *is_kept &= mask;
    }
}

fn intersect_or_set(kept: &mut Option<Vec<bool>>, mask: Vec<bool>) {
    match kept {
        Some(kept) => intersect(kept, &mask),
        None => *kept = Some(mask),
    }
}

/// For each visit, whether it has one of these rows.
fn visits_with(table: &Table, rows: &[bool]) -> Vec<bool> {
    let mut has_one = vec![false; table.visit_count()];
    let visit_of = visits_by_row(table);
    for row in positions(rows) {
        has_one[visit_of[row] as usize] = true;
    }
    has_one
}

/// The positions of the true elements. Branch-free, because a mask is seldom predictable.
pub fn positions(kept: &[bool]) -> impl Iterator<Item = usize> + use<> {
    let mut positions = vec![0u32; kept.len()];
    let mut count = 0;
    for (position, is_kept) in kept.iter().enumerate() {
        positions[count] = position as u32;
        count += usize::from(*is_kept);
    }
    positions.truncate(count);
    positions.into_iter().map(|position| position as usize)
}

/// The visit of each row. A prefix sum over the visits' starts avoids branching on their lengths.
fn visits_by_row(table: &Table) -> Vec<u32> {
    let mut visits = vec![0; table.row_count() + 1];
    for next_start in &table.first_rows[1..] {
        visits[*next_start as usize] = 1;
    }
    let mut visit = 0;
    for mark in &mut visits {
        visit += *mark;
        *mark = visit;
    }
    visits
}

impl Selection {
    pub fn keep_rows(&mut self, mask: Vec<bool>) {
        intersect_or_set(&mut self.rows, mask);
    }

    /// All the kept rows, in order. With `row_by_row`, each span is a single row.
    pub fn spans(&self, table: &Table, row_by_row: bool) -> Vec<RowSpan> {
        let Some(rows) = &self.rows else {
            let visits = positions(&self.visits);
            if !row_by_row {
                return visits.map(|visit| RowSpan::new(visit, table.rows_of(visit))).collect();
            }
            return single_rows(table, visits);
        };
        let visit_of = visits_by_row(table);
        let mut spans: Vec<RowSpan> =
            positions(rows).map(|row| RowSpan::new(visit_of[row] as usize, row..row + 1)).collect();
        spans.retain(|span| self.visits[span.visit()]);
        spans
    }
}

fn single_rows(table: &Table, visits: impl Iterator<Item = usize>) -> Vec<RowSpan> {
    let mut spans = Vec::with_capacity(table.row_count());
    for visit in visits {
        spans.extend(table.rows_of(visit).map(|row| RowSpan::new(visit, row..row + 1)));
    }
    spans
}
