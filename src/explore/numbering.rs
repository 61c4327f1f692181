//! Gives the people of one bucket of a log dense numbers, so that all else about them can be kept in arrays.
//!
//! It is a hash table that never grows. Whether a key is new cannot be predicted, so unlike the standard table it does
//! not branch on that, which makes it several times as fast.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

/// With this many slots for each key, few lookups need a second step.
const SLOTS_PER_KEY: usize = 4;

#[derive(Default)]
pub struct Numbering {
    hasher: RandomState,
    /// A position in `keys`, or 0 for an empty slot.
    slots: Vec<u32>,
    keys: Vec<u64>,
}

impl Numbering {
    /// Numbers the keys from 0 on, in the order in which they first come. Passes each item to `add` with its key's
    /// number and whether that is new, and returns how many different keys there are.
    #[inline]
    pub fn number<T: Copy>(
        &mut self,
        items: &[T],
        key_of: impl Fn(T) -> u64,
        mut add: impl FnMut(T, usize, bool),
    ) -> usize {
        self.slots.clear();
        self.slots.resize((SLOTS_PER_KEY * items.len()).next_power_of_two(), 0);
        self.keys.resize(self.keys.len().max(items.len() + 1), 0);
        let (slots, keys, hasher) = (&mut self.slots[..], &mut self.keys[..], self.hasher.clone());
        let (mask, mut count) = (slots.len() - 1, 0);
        for &item in items {
            let key = key_of(item);
            let mut slot = hasher.hash_one(key) as usize & mask;
            // One test for "neither empty nor this key's", which is seldom true.
            while (keys[slots[slot] as usize] ^ key).min(slots[slot].into()) != 0 {
                slot = (slot + 1) & mask;
            }
            let is_new = slots[slot] == 0;
            // This is overwritten unless the key is new.
            keys[count as usize + 1] = key;
            count += u32::from(is_new);
            slots[slot] = std::hint::select_unpredictable(is_new, count, slots[slot]);
            add(item, slots[slot] as usize - 1, is_new);
        }
        count as usize
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;

    use super::*;

    #[test]
    fn numbers_are_those_of_an_ordered_set() {
        let (mut random, mut numbering) = (fastrand::Rng::with_seed(1), Numbering::default());
        for (count, shift) in [(0, 0), (1, 63), (3000, 0), (3000, 54), (5, 0), (3000, 63)] {
            let (keys, mut set) = (Vec::from_iter((0..count).map(|_| random.u64(..) >> shift)), IndexSet::new());
            let check = |key, number, is_new| assert_eq!((number, is_new), set.insert_full(key));
            assert_eq!(numbering.number(&keys, |key| key, check), set.len());
        }
    }
}
