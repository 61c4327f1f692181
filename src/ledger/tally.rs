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
    /// What [`Figures::visitors`] gives for this tally alone, with less work.
    pub fn visitors(&self) -> Result<i64> {
        let (estimate, imported) = self.sketches[0].as_ref().map_or(Ok((0, 0)), Sketch::estimate)?;
        Ok(uniques(estimate, self.count, imported))
    }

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

    /// One tally that stands for all of these, and takes less memory.
    pub fn pack(&self, bucket: i64) -> Tally {
        let sketches = self.unions.each_ref().map(|union| union.as_ref().map(Union::pack));
        Tally { bucket, key: String::new(), count: self.count, sketches }
    }

    fn uniques(&self, sketch: usize) -> i64 {
        self.unions[sketch].as_ref().map_or(0, |union| uniques(union.estimate(), self.count, union.imported))
    }
}

/// An estimate can overshoot, so it is capped at the exact count. Imported visitors are added as they were given.
fn uniques(estimate: i64, count: i64, imported: i64) -> i64 {
    estimate.min(count).saturating_add(imported)
}

impl From<Corrupt> for Error {
    fn from(corrupt: Corrupt) -> Self {
        Self::internal(corrupt)
    }
}
