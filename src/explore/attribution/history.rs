//! The visits of some people, with the values that a question wants of them.

use bytemuck::{Pod, Zeroable};
use indexmap::IndexSet;

use crate::detail::Table;
use crate::explore::dimension::QueryDimension;
use crate::explore::names::Names;
use crate::explore::person_map::PersonMap;
use crate::time::DAY;

pub const CREDIT_DAYS: u64 = 90;
const CREDIT_MILLIS: i64 = CREDIT_DAYS as i64 * DAY * 1000;
/// The low bits of a visit's order tell visits of the same millisecond apart: by their device, and then by their rows.
const TIE_BITS: u32 = 21;
const BYTES_PER_VALUE_SET: usize = 64;

/// What a question needs of people's other visits.
#[derive(Clone, Default)]
pub struct Needs {
    /// The dimensions of a visit whose values are wanted.
    pub dimensions: Vec<QueryDimension>,
    pub first: bool,
    /// Whether each visit is the first.
    pub returning: bool,
    /// The credited visit of every row.
    pub last: bool,
    /// The credited visit of the rows that are outside any visit.
    pub outside: bool,
}

pub struct History {
    pub needs: Needs,
    /// Each person's visits, oldest first.
    pub visits: PersonMap<PastVisit>,
    pub values: VisitValues,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct PastVisit {
    /// See [`visit_order`].
    pub order: u64,
    /// Its id in [`VisitValues`].
    pub values: u32,
    /// How many of the person's visits in a row were `Direct`, up to and including this one.
    pub direct_streak: u32,
}

/// Numbers the distinct sets of values that visits have, with one value for each of [`Needs::dimensions`].
#[derive(Default)]
pub struct VisitValues {
    sets: IndexSet<Box<[u32]>, foldhash::fast::RandomState>,
    names: Names,
}

impl Needs {
    /// `has_passive_rows` says whether the range can have rows outside any visit.
    pub fn of<'a>(dimensions: impl Iterator<Item = &'a QueryDimension>, has_passive_rows: bool) -> Self {
        let mut needs = Self::default();
        dimensions.for_each(|dimension| needs.add(dimension, has_passive_rows));
        needs.dimensions.sort_by_key(QueryDimension::name);
        needs.dimensions.dedup_by_key(|dimension| dimension.name());
        needs
    }

    fn add(&mut self, dimension: &QueryDimension, has_passive_rows: bool) {
        match dimension {
            QueryDimension::Who(of_rows) => self.add(of_rows, has_passive_rows),
            QueryDimension::First(of_visit) => {
                self.first = true;
                self.dimensions.push((**of_visit).clone());
            }
            QueryDimension::Last(of_visit) => {
                self.last = true;
                self.dimensions.push((**of_visit).clone());
            }
            QueryDimension::Returning => {
                (self.first, self.returning) = (true, true);
                self.outside |= has_passive_rows;
            }
            of_visit if has_passive_rows && !of_visit.is_per_row() => {
                self.outside = true;
                self.dimensions.push(of_visit.clone());
            }
            _ => {}
        }
    }

    pub fn credits(&self) -> bool {
        self.last || self.outside
    }

    /// Whether a row's credit depends on its time.
    pub fn times(&self) -> bool {
        self.returning || self.credits()
    }

    /// Whether any row needs a history, and not only those outside a visit.
    pub fn of_every_row(&self) -> bool {
        self.first || self.last
    }

    pub fn is_empty(&self) -> bool {
        !self.first && !self.credits()
    }
}

/// Sorts a person's visits by their start, and is different for each. `first_row` is the first interactive row.
pub fn visit_order(table: &Table, origin: i64, run: usize, first_row: usize) -> u64 {
    let (device, start) = (table.devices[run], table.time(run, first_row));
    let is_tied = |earlier: &usize| table.devices[*earlier] == device && table.last_time(*earlier) == start;
    let tied_runs = (0..run).rev().take(u8::MAX.into()).take_while(is_tied).count();
    PastVisit::order_at(origin + i64::from(start))
        | device >> (u64::BITS - TIE_BITS + u8::BITS) << u8::BITS
        | tied_runs as u64
}

impl PastVisit {
    pub fn order_at(millis: i64) -> u64 {
        (millis.max(0) as u64) << TIE_BITS
    }

    pub fn start(self) -> i64 {
        (self.order >> TIE_BITS) as i64
    }
}

/// Turns each visit's `direct_streak` from 0 or 1 into its real value.
pub fn count_streaks(visits: &mut [PastVisit]) {
    for position in 1..visits.len() {
        visits[position].direct_streak *= 1 + visits[position - 1].direct_streak;
    }
}

/// The credited visit of a row at this time, among its person's visits.
pub fn credited(visits: &[PastVisit], millis: i64) -> Option<&PastVisit> {
    let latest = visits.partition_point(|visit| visit.start() <= millis).checked_sub(1)?;
    let not_direct = latest.checked_sub(visits[latest].direct_streak as usize);
    let candidates = not_direct.into_iter().chain([latest]).map(|position| &visits[position]);
    candidates.into_iter().find(|visit| millis - visit.start() <= CREDIT_MILLIS)
}

impl VisitValues {
    /// Adds the set if it is new.
    pub fn id_of<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> u32 {
        let set = names.map(|name| self.names.id_of(name)).collect();
        self.sets.insert_full(set).0 as u32
    }

    pub fn names(&self, id: u32) -> impl Iterator<Item = &str> {
        self.sets[id as usize].iter().map(|name| self.names.name(*name))
    }

    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// The names of each id.
    pub fn all_names(&self) -> Vec<Vec<&str>> {
        (0..self.sets.len() as u32).map(|id| self.names(id).collect()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.names.bytes() + self.sets.len() * BYTES_PER_VALUE_SET
    }
}
