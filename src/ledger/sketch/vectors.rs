//! The loops over all registers, in the widest vector instructions that the processor has.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::{HALF, MAX_RANK, REGISTERS};

const LANES: usize = 64;

pub fn count_equal(ranks: &[u8; REGISTERS], rank: u8) -> usize {
    dispatch!(Level::new(), simd => {
        let (zero, one, mut count) = (u8x64::splat(simd, 0), u8x64::splat(simd, 1), 0);
        // Half of the rows at a time, so that a lane's count fits in a byte.
        for half in ranks.as_chunks::<HALF>().0 {
            let mut lanes = zero;
            for row in half.as_chunks::<LANES>().0 {
                lanes += u8x64::from_slice(simd, row).simd_eq(rank).select(one, zero);
            }
            count += usize::from(lanes.iter().map(|lane| u16::from(*lane)).sum::<u16>());
        }
        count
    })
}

/// Calls `visit` with each rank that is `lowest` or higher. This is quick if there are few.
pub fn for_each_from(ranks: &[u8; REGISTERS], lowest: u8, mut visit: impl FnMut(u8)) {
    dispatch!(Level::new(), simd => {
        for row in ranks.as_chunks::<LANES>().0 {
            let mut found = u8x64::from_slice(simd, row).simd_ge(lowest).to_bitmask();
            while found != 0 {
                visit(row[found.trailing_zeros() as usize]);
                found &= found - 1;
            }
        }
    });
}

/// Raises each register to the other's rank.
pub fn raise_all(ranks: &mut [u8; REGISTERS], other: &[u8; REGISTERS]) {
    dispatch!(Level::new(), simd => {
        for (row, other) in ranks.as_chunks_mut::<LANES>().0.iter_mut().zip(other.as_chunks::<LANES>().0) {
            u8x64::from_slice(simd, row).max(u8x64::from_slice(simd, other)).store_slice(row);
        }
    });
}

/// Raises each register to its rank in the dense layout.
pub fn raise_to_dense(ranks: &mut [u8; REGISTERS], base: u8, pairs: &[u8; HALF]) {
    dispatch!(Level::new(), simd => {
        for (half, shift) in ranks.as_chunks_mut::<HALF>().0.iter_mut().zip([0, 4]) {
            for (row, pairs) in half.as_chunks_mut::<LANES>().0.iter_mut().zip(pairs.as_chunks::<LANES>().0) {
                let stored = (((u8x64::from_slice(simd, pairs) >> shift) & 15) + base).min(MAX_RANK);
                stored.max(u8x64::from_slice(simd, row)).store_slice(row);
            }
        }
    });
}
