//! Which register an item raises. This must be Redis's choice, or a visitor who is both imported
//! and counted live would count twice.

use super::REGISTERS;

/// Redis hashes with MurmurHash64A and this seed.
const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

/// One of a sketch's registers, and the rank to which an item raises it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register {
    pub(super) index: u16,
    pub(super) rank: u8,
}

impl Register {
    pub fn of(item: u64) -> Self {
        let mix = |value: u64| value ^ (value >> 47);
        let block = mix(item.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        let state = (SEED ^ MULTIPLIER.wrapping_mul(8) ^ block).wrapping_mul(MULTIPLIER);
        let hash = mix(mix(state).wrapping_mul(MULTIPLIER));
        Self { index: (hash as usize % REGISTERS) as u16, rank: (hash >> 14 | 1 << 50).trailing_zeros() as u8 + 1 }
    }
}
