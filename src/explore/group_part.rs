//! Divides a query's groups into parts by a hash of their names, for a query with more groups than fit in memory.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;

use super::groups::MAX_DIMENSIONS;

/// Names are hashed to numbers below this.
const HASHES: u64 = 1 << 16;
/// The first part is a sample, which shows how wide the others can be. No part is narrower.
const SAMPLE: u64 = HASHES / 64;
/// Parts are planned to fill this share of the memory, since hashes spread only nearly evenly.
const FILL: f64 = 0.85;

#[derive(Clone)]
pub struct GroupPart {
    hashes: Range<u64>,
    /// For each dimension of `by`, whether its name is hashed.
    is_hashed: [bool; MAX_DIMENSIONS],
}

impl GroupPart {
    pub const ALL: Self = Self { hashes: 0..HASHES, is_hashed: [true; MAX_DIMENSIONS] };

    pub fn first(is_hashed: [bool; MAX_DIMENSIONS]) -> Self {
        Self { hashes: 0..SAMPLE, is_hashed }
    }

    pub fn is_all(&self) -> bool {
        self.hashes == Self::ALL.hashes
    }

    #[inline]
    pub fn has(&self, names: &[&str]) -> bool {
        let hashed = names.iter().zip(self.is_hashed).filter(|(_, is_hashed)| *is_hashed);
        let add = |hash: u64, (name, _): (&&str, bool)| FixedState::with_seed(0).hash_one((hash, name));
        self.is_all() || self.hashes.contains(&(hashed.fold(0, add) % HASHES))
    }

    /// The same part of a query that has only the hashed dimensions.
    pub fn of_hashed_dimensions(&self) -> Self {
        Self { hashes: self.hashes.clone(), ..Self::ALL }
    }

    /// The part after this one, whose groups have filled this share of the memory.
    pub fn next(&self, filled: f64) -> Option<Self> {
        let width = (self.width() as f64 * FILL / filled).clamp(SAMPLE as f64, HASHES as f64) as u64;
        let hashes = self.hashes.end..HASHES.min(self.hashes.end + width);
        (!hashes.is_empty()).then(|| Self { hashes, ..self.clone() })
    }

    /// What to try in place of a part that was too large.
    pub fn halved(&self) -> Option<Self> {
        let hashes = self.hashes.start..self.hashes.start + SAMPLE.max(self.width() / 2);
        (self.width() > SAMPLE).then(|| Self { hashes, ..self.clone() })
    }

    fn width(&self) -> u64 {
        self.hashes.end - self.hashes.start
    }
}
