//! Gives each segment of a partition its person's first visit and its credited visit.

use super::history::{History, PastVisit, credited, visit_order};
use crate::detail::{PREFETCH_KEYS, Partition, Table};
use crate::explore::dimension::QueryDimension;
use crate::explore::dimension_column::DimensionColumn;
use crate::explore::mask::intersect;
use crate::normalize::NONE;
use crate::simd::{picked, positions};

/// The names of the codes of `returning`.
const RETURNING: [&str; 3] = [NONE, "false", "true"];

pub struct Credits<'a> {
    history: &'a History,
    segment_count: usize,
    /// Of the segments that the question may keep. All others have the default.
    found: Vec<(usize, Credit)>,
}

#[derive(Clone, Copy, Default)]
struct Credit {
    /// The ids of the visits' values.
    first: Option<u32>,
    credited: Option<u32>,
    is_outside: bool,
    /// A position in [`RETURNING`].
    returning: u8,
}

impl<'a> Credits<'a> {
    /// Also cuts the partition's segments wherever the credited visit changes. `None` if no row here needs a credit.
    /// `is_needed` tells for each run whether the question can keep any of its rows.
    pub fn of(history: &'a History, partition: &mut Partition, is_needed: impl FnOnce() -> Vec<bool>) -> Option<Self> {
        let (needs, table) = (&history.needs, partition.table);
        if !needs.of_every_row() && !table.has_passive_rows() {
            return None;
        }
        let mut is_needed = is_needed();
        if !needs.of_every_row() {
            intersect(&mut is_needed, &table.runs_outside_visits());
        }
        let mut is_needed = partition.segments.spread(is_needed.into()).into_owned();
        intersect(&mut is_needed, &partition.is_own);

        let (wanted, mut cuts) = (positions(&is_needed), Vec::new());
        let mut found = Vec::with_capacity(wanted.len());
        for segments in wanted.chunks(PREFETCH_KEYS) {
            history.visits.prefetch(segments.iter().map(|segment| partition.segments.person(*segment as usize)));
            for segment in segments.iter().map(|segment| *segment as usize) {
                credit_segment(history, partition, segment, |cut, credit| {
                    cuts.extend(cut.map(|row| row as u32));
                    found.push((segment + cuts.len(), credit));
                });
            }
        }
        let parents = partition.segments.cut(&cuts);
        if !parents.is_empty() {
            partition.is_own = picked(&partition.is_own, &parents);
        }
        Some(Self { history, segment_count: partition.is_own.len(), found })
    }

    pub fn first(&self, dimension: &QueryDimension) -> DimensionColumn<'a> {
        self.column(dimension, |credit| credit.first)
    }

    pub fn last(&self, dimension: &QueryDimension) -> DimensionColumn<'a> {
        self.column(dimension, |credit| credit.credited)
    }

    pub fn returning(&self) -> DimensionColumn<'a> {
        DimensionColumn::named(self.codes(|credit| credit.returning.into()), RETURNING.into())
    }

    /// Gives the segments that are outside any visit the value of their credited visit.
    pub fn fill_outside(&self, dimension: &QueryDimension, column: &mut DimensionColumn<'a>) {
        if !self.history.needs.outside {
            return;
        }
        let mut code_of = self.coder(dimension);
        for (segment, credit) in self.found.iter().filter(|(_, credit)| credit.is_outside) {
            let code = code_of(credit.credited, column);
            column.codes_mut(self.segment_count)[*segment] = code;
        }
    }

    fn column(&self, dimension: &QueryDimension, visit: impl Fn(&Credit) -> Option<u32>) -> DimensionColumn<'a> {
        let (mut column, mut code_of) = (DimensionColumn::named(Vec::new(), vec![NONE]), self.coder(dimension));
        column.codes = self.codes(|credit| visit(credit).map_or(0, |values| code_of(Some(values), &mut column))).into();
        column
    }

    fn codes(&self, mut code_of: impl FnMut(&Credit) -> u32) -> Vec<u32> {
        let mut codes = vec![0; self.segment_count];
        self.found.iter().for_each(|(segment, credit)| codes[*segment] = code_of(credit));
        codes
    }

    /// Returns a function that adds a visit's value to a column, mostly once, and gives its code.
    fn coder(&self, dimension: &QueryDimension) -> impl FnMut(Option<u32>, &mut DimensionColumn<'a>) -> u32 + use<'a> {
        let (history, name) = (self.history, dimension.name());
        let position = history.needs.dimensions.iter().position(|needed| needed.name() == name);
        let position = position.expect("the history was gathered for the question's dimensions");
        // Most dimensions have few values. Where one has more than there are credits, some share a slot.
        let mut known = vec![None; (history.values.count() + 1).min(self.found.len()).next_power_of_two()];
        move |values, column| {
            let slot = values.map_or(0, |id| id as usize + 1) & (known.len() - 1);
            match known[slot] {
                Some((own, code)) if own == values => code,
                _ => {
                    let name = values.and_then(|id| history.values.names(id).nth(position)).unwrap_or(NONE);
                    known[slot].insert((values, column.add_name(name))).1
                }
            }
        }
    }
}

/// Passes the segment's credit to `add`, and then each row at which that changes, with the new credit.
#[inline]
fn credit_segment(
    history: &History,
    partition: &Partition,
    segment: usize,
    mut add: impl FnMut(Option<usize>, Credit),
) {
    let (table, segments, origin) = (partition.table, &partition.segments, Table::origin(partition.date));
    let (run, rows) = (segments.run(segment), segments.rows_of(segment));
    let (visit, visits) = (table.visit(run), history.visits.get(segments.person(segment)));
    let Some(first) = visits.first() else {
        return add(None, Credit { is_outside: visit.is_none(), ..Credit::default() });
    };
    if !history.needs.times() {
        return add(None, Credit { first: Some(first.values), ..Credit::default() });
    }
    let own_order = visit.map(|(first_row, _)| visit_order(table, origin, run, first_row));
    let credit = |credited: Option<&PastVisit>| Credit {
        first: Some(first.values),
        credited: credited.map(|credited| credited.values),
        is_outside: visit.is_none(),
        returning: own_order.or(credited.map(|of| of.order)).map_or(0, |order| 1 + u8::from(order != first.order)),
    };
    if !history.needs.last && visit.is_some() {
        return add(None, credit(None));
    }
    let credited_at = |row: usize| credited(visits, origin + i64::from(table.time(run, row)));
    let (mut current, at_end) = (credited_at(rows.start), credited_at(rows.end - 1));
    add(None, credit(current));
    // Credit only ever passes to a later visit, so once it is that of the last row it stays.
    for row in rows {
        if current == at_end {
            break;
        }
        if credited_at(row) != current {
            current = credited_at(row);
            add(Some(row), credit(current));
        }
    }
}
