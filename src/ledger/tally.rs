//! Tallies, and the merge that turns any number of them into figures.

use super::Sketch;
use super::sketch::{Corrupt, Union};
use crate::error::{Error, Result};
use crate::time::{Step, Zone};

/// An exact count and its sketches, for one bucket and key of a series.
#[derive(Clone, Debug)]
pub struct Tally {
    pub bucket: i64,
    pub key: String,
    pub count: i64,
    /// Of visitors, then of addresses.
    pub sketches: [Option<Sketch>; 2],
}

impl Tally {
    /// Moves each tally to the [bucket that it belongs to](Step::current_start) under the zone's current rules. Several
    /// tallies may then share a bucket and a key.
    pub fn move_to_current_buckets(tallies: &mut [Self], step: Step, zone: Zone) {
        for bucket in tallies.chunk_by_mut(|a, b| a.bucket == b.bucket) {
            let owner = step.current_start(bucket[0].bucket, zone);
            bucket.iter_mut().for_each(|tally| tally.bucket = owner);
        }
    }
}

/// Tallies merged: counts add, sketches union.
#[derive(Clone, Default)]
pub struct Figures {
    pub count: i64,
    pub unions: [Option<Union>; 2],
}

impl Figures {
    pub fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Result<Self> {
        let mut figures = Self::default();
        tallies.into_iter().try_for_each(|tally| figures.add(tally))?;
        Ok(figures)
    }

    pub fn add(&mut self, tally: &Tally) -> Result<()> {
        self.count += tally.count;
        for (union, sketch) in self.unions.iter_mut().zip(&tally.sketches) {
            if let Some(sketch) = sketch {
                union.get_or_insert_default().add(sketch)?;
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        for (union, other) in self.unions.iter_mut().zip(&other.unions) {
            if let Some(other) = other {
                union.get_or_insert_default().merge(other);
            }
        }
    }

    pub fn visitors(&self) -> i64 {
        self.uniques(0)
    }

    pub fn addresses(&self) -> i64 {
        self.uniques(1)
    }

    /// Whether some of the visitors are another tool's daily numbers, added up.
    pub fn has_imported(&self) -> bool {
        self.unions.iter().flatten().any(|union| union.imported > 0)
    }

    /// An estimate can overshoot, so it is capped at the exact count. Imported visitors are added as they were given.
    fn uniques(&self, sketch: usize) -> i64 {
        self.unions[sketch].as_ref().map_or(0, |union| union.estimate().min(self.count).saturating_add(union.imported))
    }
}

impl From<Corrupt> for Error {
    fn from(corrupt: Corrupt) -> Self {
        Self::internal(corrupt)
    }
}
