//! An article's total, in a form to which views can be added.

use crate::ledger::{Figures, Register, RunningSketch};
use crate::time::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub views: i64,
    pub pv: i64,
}

/// The sum of an article's past days, and the figures of its newest day.
pub struct RunningTotal {
    past: Totals,
    day: i64,
    day_pv: i64,
    readers: RunningSketch,
}

impl std::ops::Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { views: self.views + other.views, pv: self.pv + other.pv }
    }
}

impl From<&Figures> for Totals {
    fn from(day: &Figures) -> Self {
        Self { views: day.visitors(), pv: day.count }
    }
}

impl RunningTotal {
    /// `past` has the base and the days before `day`, and no later day has views.
    pub fn new(mut past: Totals, day: i64, figures: &Figures) -> Self {
        let readers = figures.unions[0].as_ref();
        past.views += readers.map_or(0, |union| union.imported);
        Self { past, day, day_pv: figures.count, readers: readers.map(RunningSketch::from).unwrap_or_default() }
    }

    pub fn totals(&self) -> Totals {
        self.past + Totals { views: self.readers.estimate().min(self.day_pv), pv: self.day_pv }
    }

    /// Gives `false` for views of an earlier day, whose readers are not known here. The total must then be loaded again.
    pub fn add(&mut self, day: i64, count: i64, readers: impl Iterator<Item = Register>) -> bool {
        if !Range::same_day(self.day).contains(day) {
            if day < self.day {
                return false;
            }
            *self = Self { past: self.totals(), day, day_pv: 0, readers: RunningSketch::default() };
        }
        self.day_pv += count;
        readers.for_each(|register| self.readers.add(register));
        true
    }

    pub fn heap_bytes(&self) -> usize {
        self.readers.heap_bytes()
    }
}
