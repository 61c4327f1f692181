//! Loops over columns that use the widest vector instructions of the processor, chosen at run time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask32x16, u8x64, u32x16};

const WORD: usize = u64::BITS as usize;
const LANES: usize = 16;

/// Flags as bits, which can tell in constant time how many are set before a position.
pub struct Bitmap {
    /// One more than the flags need, so that their end is a position too.
    words: Vec<u64>,
    /// For each word, the set bits of the words before it.
    before: Vec<u32>,
}

/// Converts each item. The compiler vectorizes this if `convert` is plain arithmetic.
#[inline]
pub fn mapped<A: Copy, B: Copy + Default>(items: &[A], convert: impl Fn(A) -> B) -> Vec<B> {
    let mut converted = vec![B::default(); items.len()];
    update(&mut converted, items, |_, item| convert(item));
    converted
}

/// Combines each value with the item at its position.
#[inline]
pub fn update<A: Copy, B: Copy>(values: &mut [B], items: &[A], combine: impl Fn(B, A) -> B) {
    dispatch!(Level::new(), _ => {
        for (value, item) in values.iter_mut().zip(items) {
            *value = combine(*value, *item);
        }
    });
}

/// The items at these positions.
#[inline]
pub fn picked<T: Copy>(items: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|position| items[*position as usize]).collect()
}

/// The positions of the flags that are set.
pub fn positions(flags: &[bool]) -> Vec<u32> {
    Bitmap::of(flags).positions()
}

impl Bitmap {
    pub fn of(flags: &[bool]) -> Self {
        let (whole, rest) = bytemuck::cast_slice::<bool, u8>(flags).as_chunks::<WORD>();
        let mut last = [0; WORD];
        last[..rest.len()].copy_from_slice(rest);
        let (mut words, mut before) = (vec![0; whole.len() + 1], vec![0; whole.len() + 1]);
        dispatch!(Level::new(), simd => {
            let mut count = 0;
            for ((word, before), bytes) in words.iter_mut().zip(&mut before).zip(whole.iter().chain([&last])) {
                *word = u8x64::from_slice(simd, bytes).simd_eq(1).to_bitmask();
                (*before, count) = (count, count + word.count_ones());
            }
        });
        Self { words, before }
    }

    pub fn count(&self) -> usize {
        let last = self.words.len() - 1;
        (self.before[last] + self.words[last].count_ones()) as usize
    }

    /// For the position of each item, how many flags are set before it.
    #[inline]
    pub fn ranks<T: Copy>(&self, items: &[T], position_of: impl Fn(T) -> u32) -> Vec<u32> {
        let (words, before) = (&self.words[..], &self.before[..]);
        mapped(items, |item| {
            let position = position_of(item) as usize;
            before[position / WORD] + (words[position / WORD] & ((1 << (position % WORD)) - 1)).count_ones()
        })
    }

    pub fn positions(&self) -> Vec<u32> {
        // Each step stores a whole vector, of which the next step overwrites the unused lanes.
        let mut positions = vec![0; self.count() + LANES];
        dispatch!(Level::new(), simd => {
            let (lanes, mut count) = (u32x16::from_fn(simd, |lane| lane as u32), 0);
            for (number, word) in self.words.iter().enumerate() {
                if *word == 0 {
                    continue;
                }
                for first in (0..WORD / LANES).map(|part| part * LANES) {
                    let bits = (word >> first) as u16;
                    let candidates = lanes + (number * WORD + first) as u32;
                    let set = candidates.compress(mask32x16::from_bitmask(simd, bits.into()));
                    set.store_slice(&mut positions[count..count + LANES]);
                    count += bits.count_ones() as usize;
                }
            }
        });
        positions.truncate(self.count());
        positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_and_ranks_are_those_of_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, percent) in [0, 1, 63, 64, 65, 128, 1000].into_iter().flat_map(|n| [0, 2, 50, 100].map(|p| (n, p)))
        {
            let flags: Vec<bool> = (0..length).map(|_| random.u32(..100) < percent).collect();
            let set: Vec<u32> = (0..length).filter(|position| flags[*position as usize]).collect();
            assert_eq!(positions(&flags), set);
            let all: Vec<u32> = (0..=length).collect();
            let ranks: Vec<u32> = all.iter().map(|end| set.partition_point(|own| own < end) as u32).collect();
            assert_eq!(Bitmap::of(&flags).ranks(&all, |position| position), ranks);
        }
    }
}
