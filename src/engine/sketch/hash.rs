//! Which register an item raises. This must be Redis's choice, or a visitor who is both imported
//! and counted live would count twice.

use super::REGISTERS;

/// Redis hashes with MurmurHash64A and this seed.
const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

pub fn register(item: u64) -> (usize, u8) {
    let fold = |value: u64| value ^ (value >> 47);
    let block = fold(item.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    let state = (SEED ^ MULTIPLIER.wrapping_mul(8) ^ block).wrapping_mul(MULTIPLIER);
    let hash = fold(fold(state).wrapping_mul(MULTIPLIER));
    (hash as usize % REGISTERS, (hash >> 14 | 1 << 50).trailing_zeros() as u8 + 1)
}
