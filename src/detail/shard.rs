//! Shards are ranges of pseudonyms. Two shards are either disjoint, or one lies within the other.

/// The pseudonyms whose first `bits` bits equal `number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::FromRow)]
pub struct Shard {
    #[sqlx(rename = "cell_bits")]
    pub(super) bits: i32,
    #[sqlx(rename = "cell_number")]
    pub(super) number: i32,
}

impl Shard {
    pub const ALL: Self = Self { bits: 0, number: 0 };
    const BITS_PER_SPLIT: i32 = 2;
    /// A shard this narrow is not split. If it is still too large, it holds one busy device, and no split would help.
    pub(super) const MAX_BITS: i32 = 16;

    /// Divides all pseudonyms into equal shards: at least `count`, up to the limit of [`Self::MAX_BITS`].
    pub fn parts(count: usize) -> impl Iterator<Item = Self> {
        let bits = count.next_power_of_two().ilog2() as i32;
        Self::ALL.divided(bits.min(Self::MAX_BITS))
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        self.divided(Self::BITS_PER_SPLIT)
    }

    pub(super) fn can_be_split(self) -> bool {
        self.bits < Self::MAX_BITS
    }

    /// The narrowest shard that splitting can reach and that has all pseudonyms from `first` to `last`.
    pub fn around(first: u64, last: u64) -> Self {
        let shared = ((first ^ last).leading_zeros() as i32).min(Self::MAX_BITS);
        let bits = shared - shared % Self::BITS_PER_SPLIT;
        Self { bits, number: first.unbounded_shr(u64::BITS - bits as u32) as i32 }
    }

    /// Divides this shard to isolate a pseudonym. The last shard of the result is the narrowest that has the pseudonym.
    pub(super) fn split_down_to(mut self, pseudonym: u64) -> Vec<Self> {
        let mut shards = Vec::new();
        while self.can_be_split() {
            for child in self.children() {
                if child.has(pseudonym) {
                    self = child;
                } else {
                    shards.push(child);
                }
            }
        }
        shards.push(self);
        shards
    }

    fn divided(self, bits: i32) -> impl Iterator<Item = Self> {
        (0..1 << bits).map(move |part| Self { bits: self.bits + bits, number: self.number << bits | part })
    }

    #[inline]
    pub fn first(self) -> u64 {
        (self.number as u64).unbounded_shl(u64::BITS - self.bits as u32)
    }

    pub fn last(self) -> u64 {
        self.first() | u64::MAX >> self.bits
    }

    #[inline]
    pub fn has(self, pseudonym: u64) -> bool {
        pseudonym.wrapping_sub(self.first()) <= u64::MAX >> self.bits
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.first() <= other.first() && other.last() <= self.last()
    }

    /// The narrower of the two shards, or `None` if they are disjoint.
    pub(super) fn overlap(self, other: Self) -> Option<Self> {
        if self.contains(other) { Some(other) } else { other.contains(self).then_some(self) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_tile_all_pseudonyms() {
        for count in [1, 2, 5, 1 << 20] {
            let parts: Vec<Shard> = Shard::parts(count).collect();
            assert_eq!((parts[0].first(), parts[parts.len() - 1].last()), (0, u64::MAX));
            assert!(parts.windows(2).all(|pair| pair[0].last() + 1 == pair[1].first()));
            assert!(parts[0].children().all(|child| child.overlap(parts[0]) == Some(child)));
        }
    }
}
