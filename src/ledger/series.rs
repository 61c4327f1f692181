//! Every series that there is. The ids are stored, so they never change.

use super::Dimension;
use crate::time::{Range, Step, Zone};

/// One kind of tally at one width of bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    pub id: i16,
    pub step: Step,
}

impl Series {
    /// A site's page views, visitors and addresses.
    pub const TRAFFIC: Self = Self::new(1, Step::Hour);
    pub const MINUTES: Self = Self::new(2, Step::Minute);
    /// The visitors of each minute, kept only while they count as "now".
    pub const RECENT: Self = Self::new(3, Step::Minute);
    /// What became of events, keyed by channel and status.
    pub const INTAKE: Self = Self::new(4, Step::Day);
    pub const ARTICLES: Self = Self::new(5, Step::Day);
    /// What the days that came from another tool can answer: see [`Imported`](super::Imported).
    pub const IMPORTED: Self = Self::new(6, Step::Day);
    /// How many of an hour's page views came from access logs.
    pub const LOGGED: Self = Self::new(7, Step::Hour);
    /// Keyed by the digests of the files of counts that have been counted.
    pub const FILES: Self = Self::new(9, Step::Day);
    pub const EVENTS: Self = Dimension::Event.series();
    /// The counters up to this one need no definition, and cannot be deleted.
    pub(super) const LAST_BUILT_IN_COUNTER: Self = Self::counter(1, Step::Day);

    const FIRST_DIMENSION: i16 = 10;
    const FIRST_COUNTER: i16 = 100;

    const fn new(id: i16, step: Step) -> Self {
        Self { id, step }
    }

    /// The values of a top list's dimension.
    pub(super) const fn dimension(number: i16) -> Self {
        Self::new(Self::FIRST_DIMENSION + number, Step::Day)
    }

    pub const fn counter(number: i16, step: Step) -> Self {
        Self::new(Self::FIRST_COUNTER + number, step)
    }

    pub const fn at(self, step: Step) -> Self {
        Self::new(self.id, step)
    }

    pub fn is_counter(self) -> bool {
        self.id >= Self::FIRST_COUNTER
    }

    /// The number of its counter, unless it is of none or of a built-in one.
    pub fn custom_counter(self) -> Option<i16> {
        (self.id > Self::LAST_BUILT_IN_COUNTER.id).then(|| self.id - Self::FIRST_COUNTER)
    }

    fn is_dimension(self) -> bool {
        (Self::FIRST_DIMENSION..Self::FIRST_COUNTER).contains(&self.id)
    }

    /// How many sketches its tallies have: none, one of visitors, or also one of addresses.
    pub fn sketches(self) -> usize {
        match self {
            _ if self.id == Self::TRAFFIC.id => 2,
            _ if self.is_dimension() => 1,
            // An article's readers are added up day by day, so its roll-ups need only counts.
            Self::RECENT | Self::ARTICLES => 1,
            _ => 0,
        }
    }

    /// The coarser copies that a save keeps beside it, so that long ranges read few rows.
    pub fn rollups(self) -> &'static [Step] {
        match self {
            Self::TRAFFIC => &[Step::Day, Step::Month, Step::Lifetime],
            Self::ARTICLES => &[Step::Month, Step::Lifetime],
            _ if self.is_dimension() && self.step == Step::Day => &[Step::Month],
            _ => &[],
        }
    }

    /// A range in parts: whole buckets of its roll-ups where they fit, and finer ones at the edges.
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
