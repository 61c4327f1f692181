//! A series is one kind of tally, at one width of time bucket. Features define their own.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::time::{Range, Step, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series {
    pub id: i16,
    pub step: Step,
    shape: &'static Shape,
}

/// What the tallies of a series hold beside their counts, and which coarser copies are kept of them.
#[derive(Debug, PartialEq, Eq)]
pub struct Shape {
    /// The number of sketches: 0, 1 (visitors) or 2 (visitors and addresses).
    pub sketches: usize,
    /// A save also adds to these steps, so that a long range reads few rows.
    pub rollups: &'static [Step],
    pub rollups_have_sketches: bool,
}

impl Shape {
    pub const COUNTS_ONLY: Self = Self { sketches: 0, rollups: &[], rollups_have_sketches: false };
}

impl Series {
    /// What became of events, keyed by channel and status.
    pub const INTAKE: Self = Self::new(4, Step::Day, &Shape::COUNTS_ONLY);

    pub const fn new(id: i16, step: Step, shape: &'static Shape) -> Self {
        Self { id, step, shape }
    }

    pub const fn at(self, step: Step) -> Self {
        Self { step, ..self }
    }

    /// The same tallies, for a reader that wants only their counts.
    pub const fn without_sketches(self) -> Self {
        Self { shape: &Shape::COUNTS_ONLY, ..self }
    }

    pub fn is_rollup(self) -> bool {
        self.shape.rollups.contains(&self.step)
    }

    /// How many sketches each of its tallies has.
    pub fn sketches(self) -> usize {
        if self.shape.rollups_have_sketches || !self.is_rollup() { self.shape.sketches } else { 0 }
    }

    /// The coarser steps that a save also adds to. A roll-up has none of its own.
    pub fn rollups(self) -> &'static [Step] {
        if self.is_rollup() { &[] } else { self.shape.rollups }
    }

    /// Splits a range into as few buckets as it can: whole buckets of the roll-ups where they fit, and finer ones at
    /// the edges.
    pub fn cover(self, range: Range, zone: Zone) -> Vec<(Step, Range)> {
        let (mut parts, mut step, mut middle) = (Vec::new(), self.step, range);
        for &coarser in self.rollups() {
            let from = coarser.ceil(middle.from, zone).min(middle.to);
            let to = coarser.floor(middle.to, zone).max(from);
            parts.extend([(step, Range { to: from, ..middle }), (step, Range { from: to, ..middle })]);
            (step, middle) = (coarser, Range { from, to });
        }
        parts.push((step, middle));
        parts.retain(|(_, part)| part.from < part.to);
        parts
    }
}

// The id decides the shape, so sorting and hashing can skip it.
impl Ord for Series {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.id, self.step).cmp(&(other.id, other.step))
    }
}

impl PartialOrd for Series {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Series {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.id, self.step).hash(hasher);
    }
}
