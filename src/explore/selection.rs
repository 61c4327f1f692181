//! Which visits and rows of a partition a range and some filters keep.

use chrono::NaiveDate;

use super::dimension_column::Labels;
use super::filter::Filter;
use crate::detail::{Column, Columns, Partition, Table};
use crate::normalize::NONE;
use crate::record::Dimension;
use crate::time::{Range, Step, Zone, start_of};

#[derive(Clone)]
pub struct Criteria {
    pub zone: Zone,
    pub range: Range,
    pub filters: Vec<Filter>,
}

/// A row is kept if both it and its visit are.
pub struct Selection {
    visits: Vec<bool>,
    /// `None` while all are kept.
    rows: Option<Vec<bool>>,
}

/// Some kept rows in a row, all of one visit.
#[derive(Clone, Copy)]
pub struct Pick {
    visit: u32,
    first_row: u32,
    end_row: u32,
}

impl Pick {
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
        self.filters.iter().any(|filter| filter.facet.is_private())
    }

    pub fn columns(&self) -> Columns {
        let cuts_a_day = [self.range.from, self.range.to].iter().any(|edge| Step::Day.floor(*edge, self.zone) != *edge);
        Columns::default()
            .with([Column::Text(Dimension::Event)])
            .with(cuts_a_day.then_some(Column::Times))
            .with(self.filters.iter().flat_map(|filter| filter.facet.columns()))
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
        // A property is asked of the event that it describes, and not of any row of its visit.
        let mut the_event: Option<Vec<bool>> = None;
        for filter in &self.filters {
            let count = if filter.facet.is_of_a_row() { table.row_count() } else { table.visit_count() };
            let mut passes = named(filter, &Labels::of(&filter.facet, table), count);
            if filter.is_deed && filter.facet.describes_an_event() && !filter.is_negated {
                narrow_or_start(&mut the_event, passes);
                continue;
            }
            if filter.is_deed {
                passes = visits_with(table, &passes);
            }
            if filter.is_negated {
                passes.iter_mut().for_each(|passes| *passes = !*passes);
            }
            if filter.picks_rows() {
                selection.keep_rows(passes);
            } else {
                narrow(&mut selection.visits, &passes);
            }
        }
        if let Some(rows) = the_event {
            narrow(&mut selection.visits, &visits_with(table, &rows));
        }
        selection
    }

    /// The times of a table that the range has, unless it has the whole day.
    fn part_of(&self, date: NaiveDate) -> Option<Range> {
        let day = Range::around(start_of(date, self.zone), Step::Day, self.zone);
        let in_table = |edge: i64| edge * 1000 - Table::origin(date);
        let from = (self.range.from > day.from).then(|| in_table(self.range.from));
        let to = (self.range.to < day.to).then(|| in_table(self.range.to));
        from.or(to)?;
        Some(Range { from: from.unwrap_or(i64::MIN), to: to.unwrap_or(i64::MAX) })
    }
}

/// For each of `count` rows or visits, whether the filter names it.
fn named(filter: &Filter, labels: &Labels, count: usize) -> Vec<bool> {
    let by_code = named_codes(filter, labels);
    if labels.codes.is_empty() {
        return vec![by_code[0]; count];
    }
    // Most filters keep one value, and a comparison is done for many codes at a time.
    let mut passing = (0u32..).zip(&by_code).filter(|(_, passes)| **passes);
    if let (Some((only, _)), None) = (passing.next(), passing.next()) {
        return labels.codes.iter().map(|code| *code == only).collect();
    }
    labels.codes.iter().map(|code| by_code[*code as usize]).collect()
}

/// For each code, whether the filter names it.
fn named_codes(filter: &Filter, labels: &Labels) -> Vec<bool> {
    let Some((values, dictionary)) = filter.exact_values().zip(labels.dictionary()) else {
        let is_named = |code: u32| (0..labels.name_count(code)).any(|choice| filter.names(labels.name(code, choice)));
        return (0..labels.code_count() as u32).map(is_named).collect();
    };
    // The search for a value ends at its code, and common values come first.
    let mut is_named = vec![false; labels.code_count()];
    for code in values.iter().filter_map(|value| dictionary.code_of(value)) {
        is_named[code] = true;
    }
    is_named[0] = filter.names(NONE);
    is_named
}

fn narrow(kept: &mut [bool], passes: &[bool]) {
    for (is_kept, passes) in kept.iter_mut().zip(passes) {
        *is_kept &= passes;
    }
}

fn narrow_or_start(kept: &mut Option<Vec<bool>>, passes: Vec<bool>) {
    match kept {
        Some(kept) => narrow(kept, &passes),
        None => *kept = Some(passes),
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

/// Which entries pass is seldom predictable, so this has no branch that depends on them.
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

/// Marking where visits start and adding the marks up takes no branch on a visit's length.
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
    pub fn keep_rows(&mut self, passes: Vec<bool>) {
        narrow_or_start(&mut self.rows, passes);
    }

    /// All the kept rows, in order. With `row_by_row` each pick is one row.
    pub fn picks(&self, table: &Table, row_by_row: bool) -> Vec<Pick> {
        let Some(rows) = &self.rows else {
            let visits = positions(&self.visits);
            if !row_by_row {
                return visits.map(|visit| Pick::new(visit, table.rows_of(visit))).collect();
            }
            return single_rows(table, visits);
        };
        let visit_of = visits_by_row(table);
        let mut picks: Vec<Pick> = positions(rows).map(|row| Pick::new(visit_of[row] as usize, row..row + 1)).collect();
        picks.retain(|pick| self.visits[pick.visit()]);
        picks
    }
}

fn single_rows(table: &Table, visits: impl Iterator<Item = usize>) -> Vec<Pick> {
    let mut picks = Vec::with_capacity(table.row_count());
    for visit in visits {
        picks.extend(table.rows_of(visit).map(|row| Pick::new(visit, row..row + 1)));
    }
    picks
}
