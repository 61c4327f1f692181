//! Divides a table's runs into segments. A segment is some consecutive rows of one run that are all one person's.

use std::borrow::Cow;
use std::ops::Range;

use super::table::{Table, parts_of_rows};
use crate::simd::picked;

/// Most runs are one segment, and often all are. Then segments have the numbers of their runs.
#[derive(Clone, Default)]
pub struct Segments<'a> {
    /// The first row of each segment, and then the number of rows.
    pub first_rows: Cow<'a, [u32]>,
    /// Each segment's run. Empty if each run is one segment.
    runs: Vec<u32>,
    /// The pseudonym of each segment's person. Empty unless the scan asked for people.
    pub people: Cow<'a, [u64]>,
}

/// The people of a table's runs, in the compact form that is cached.
#[derive(Default)]
pub struct RunPeople {
    /// The person of each segment.
    pub people: Vec<u64>,
    /// The rows within runs at which the person changes, in rising order.
    pub cuts: Vec<u32>,
}

impl<'a> Segments<'a> {
    pub(super) fn of_people(table: &'a Table, RunPeople { people, cuts }: RunPeople) -> Self {
        let mut segments = Self { people: Cow::default(), ..Self::of_devices(table) };
        segments.cut(&cuts);
        Self { people: people.into(), ..segments }
    }

    /// Each run is one segment, whose person is its device.
    pub(super) fn of_devices(table: &'a Table) -> Self {
        Self { first_rows: (&table.first_rows).into(), runs: Vec::new(), people: (&table.devices).into() }
    }

    /// Begins a new segment at each of these rows, which must be in rising order and begin none yet. Returns for each
    /// segment the one that it was part of, or nothing if there are no cuts.
    pub fn cut(&mut self, cuts: &[u32]) -> Vec<u32> {
        if cuts.is_empty() {
            return Vec::new();
        }
        let count = self.count() + cuts.len();
        let (mut first_rows, mut parents, mut next) = (Vec::with_capacity(count + 1), Vec::with_capacity(count), 0);
        for &cut in cuts {
            let end = next + self.first_rows[next..].partition_point(|first| *first < cut);
            first_rows.extend_from_slice(&self.first_rows[next..end]);
            first_rows.push(cut);
            parents.extend(next as u32..end as u32);
            parents.push(end as u32 - 1);
            next = end;
        }
        first_rows.extend_from_slice(&self.first_rows[next..]);
        parents.extend(next as u32..self.count() as u32);
        self.first_rows = first_rows.into();
        self.runs = if self.runs.is_empty() { parents.clone() } else { picked(&self.runs, &parents) };
        if !self.people.is_empty() {
            self.people = picked(&self.people, &parents).into();
        }
        parents
    }

    pub fn count(&self) -> usize {
        self.first_rows.len().saturating_sub(1)
    }

    #[inline]
    pub fn run(&self, segment: usize) -> usize {
        self.runs.get(segment).map_or(segment, |run| *run as usize)
    }

    #[inline]
    pub fn rows_of(&self, segment: usize) -> Range<usize> {
        self.first_rows[segment] as usize..self.first_rows[segment + 1] as usize
    }

    /// 0 unless the scan asked for people.
    #[inline]
    pub fn person(&self, segment: usize) -> u64 {
        self.people.get(segment).copied().unwrap_or(0)
    }

    /// The segment of each of these rows.
    pub fn of_rows(&self, rows: &[u32]) -> Vec<u32> {
        parts_of_rows(&self.first_rows, rows)
    }

    /// Whether the segment's run has other segments.
    #[inline]
    pub fn is_part_of_run(&self, segment: usize) -> bool {
        let is_same_run = |other: usize| self.runs.get(other).is_some_and(|run| *run == self.runs[segment]);
        is_same_run(segment.wrapping_sub(1)) || is_same_run(segment + 1)
    }

    /// Turns a value for each run into a value for each segment. An empty list stays empty.
    pub fn spread<'b, T: Copy>(&self, by_run: Cow<'b, [T]>) -> Cow<'b, [T]> {
        if self.runs.is_empty() || by_run.is_empty() {
            return by_run;
        }
        picked(&by_run, &self.runs).into()
    }
}
