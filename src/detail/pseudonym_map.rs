//! A read-only multimap whose keys are pseudonyms.
//!
//! Pseudonyms are spread evenly, so a key's place among sorted keys can be worked out from its leading bits. Unlike
//! a hash table this has no empty slots, and a partition's sorted devices look it up in order of memory.

use std::hint::black_box;
use std::ops::Range;

/// Each slot has a filter of 32 bits, so that most missing keys cost one test.
const FILTER_BITS: u32 = 5;

/// How many keys to [prefetch](PseudonymMap::prefetch) at a time.
pub const PREFETCH_KEYS: usize = 64;

pub struct PseudonymMap<T> {
    /// In rising order, with one entry for each value.
    keys: Vec<u64>,
    values: Vec<T>,
    /// A key's distance from the first key, shifted right by this much, is its bit in the filter.
    shift: u32,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The position of the slot's first key, or else of the next key.
    start: u32,
    filter: u32,
}

impl<T> PseudonymMap<T> {
    /// `keys` must be in rising order.
    pub fn of_sorted(mut keys: Vec<u64>, mut values: Vec<T>) -> Self {
        keys.shrink_to_fit();
        values.shrink_to_fit();
        let span = keys.last().map_or(0, |last| last - keys[0]);
        let slot_bits = (keys.len() / 2).max(1).ilog2();
        let shift = (u64::BITS - span.leading_zeros()).saturating_sub(slot_bits + FILTER_BITS);
        let mut slots = vec![Slot::default(); (span >> shift >> FILTER_BITS) as usize + 2];
        for bit in keys.iter().map(|key| (key - keys[0]) >> shift) {
            let slot = (bit >> FILTER_BITS) as usize;
            slots[slot].filter |= 1u32.wrapping_shl(bit as u32);
            slots[slot + 1].start += 1;
        }
        for slot in 1..slots.len() {
            slots[slot].start += slots[slot - 1].start;
        }
        Self { keys, values, shift, slots }
    }

    /// The key's values, in the order in which they were given.
    #[inline]
    pub fn get(&self, key: u64) -> &[T] {
        &self.values[self.positions(key)]
    }

    /// The positions of the key's entries among all.
    #[inline]
    pub fn positions(&self, key: u64) -> Range<usize> {
        let bit = self.bit_of(key);
        let position = (bit >> FILTER_BITS) as usize;
        match self.slots.get(position) {
            Some(slot) if slot.filter.wrapping_shr(bit as u32) & 1 == 1 => {
                // Each lower bit stands for at least one key, and mostly for just one.
                let start = (slot.start + (slot.filter & !u32::MAX.wrapping_shl(bit as u32)).count_ones()) as usize;
                if self.keys[start] == key && self.keys.get(start + 1) != Some(&key) {
                    return start..start + 1;
                }
                let keys = &self.keys[start..self.slots[position + 1].start as usize];
                let (first, end) = (keys.partition_point(|own| *own < key), keys.partition_point(|own| *own <= key));
                start + first..start + end
            }
            _ => 0..0,
        }
    }

    /// Is `false` for most keys that the map lacks, and has no branch that depends on the key.
    #[inline]
    pub fn may_have(&self, key: u64) -> bool {
        let bit = self.bit_of(key);
        self.slot_near(bit).filter.wrapping_shr(bit as u32) & 1 == 1
    }

    /// The last slot has no keys, so it stands for all that lie outside.
    #[inline]
    fn slot_near(&self, bit: u64) -> Slot {
        self.slots[((bit >> FILTER_BITS) as usize).min(self.slots.len() - 1)]
    }

    #[inline]
    fn bit_of(&self, key: u64) -> u64 {
        key.wrapping_sub(self.keys.first().copied().unwrap_or(0)) >> self.shift
    }

    /// Brings what a lookup of this key reads into the CPU's cache. It has no branch that depends on what it reads, so
    /// in a loop over many keys their waits for memory overlap, where those of lookups would follow one another.
    #[inline]
    pub fn prefetch(&self, key: u64)
    where
        T: Copy,
    {
        let Some(last) = self.keys.len().checked_sub(1) else { return };
        let position = (self.slot_near(self.bit_of(key)).start as usize).min(last);
        black_box((self.keys[position], self.values[position]));
    }

    /// In rising order, with one entry for each value.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    /// Each key with its values, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &[T])> {
        let mut rest = &self.values[..];
        self.keys.chunk_by(u64::eq).map(move |same| (same[0], rest.split_off(..same.len()).unwrap_or_default()))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.keys[..]) + size_of_val(&self.values[..]) + size_of_val(&self.slots[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_its_values_and_no_other_key_has_any() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, spread) in [(0, 0), (1, 0), (2, 0), (300, 0), (300, 20), (300, 58)] {
            let mut keys: Vec<u64> = (0..count).map(|_| u64::MAX - (random.u64(..) >> spread)).collect();
            keys.sort_unstable();
            let map = PseudonymMap::of_sorted(keys.clone(), (0..count).collect());
            for key in keys.iter().flat_map(|key| [*key, key ^ 1]).chain([0, u64::MAX]) {
                assert_eq!(map.get(key), Vec::from_iter((0..count).filter(|position| keys[*position] == key)));
                assert!(map.may_have(key) || map.get(key).is_empty());
            }
        }
    }
}
