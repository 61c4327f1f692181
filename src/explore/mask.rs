//! Masks, which have a flag for each row, run or segment of a table.

use super::dimension_column::DimensionColumn;
use crate::detail::Table;
use crate::simd::{self, Bitmap, picked, positions};

/// Up to this many wanted codes are compared with vector instructions, which is faster than looking each code up.
const MAX_COMPARED_CODES: usize = 4;

/// For each of the column's `count` positions, whether its code `is_wanted`.
pub fn mask_of(column: &DimensionColumn, is_wanted: &[bool], count: usize) -> Vec<bool> {
    let wanted = Bitmap::of(is_wanted);
    if column.codes.is_empty() || wanted.count() == 0 {
        return vec![is_wanted[0]; count];
    }
    if wanted.count() > MAX_COMPARED_CODES {
        return picked(is_wanted, &column.codes);
    }
    let mut mask = vec![false; count];
    for wanted in wanted.positions() {
        simd::update(&mut mask, &column.codes, move |is_set, code| is_set | (code == wanted));
    }
    mask
}

/// For each run, whether it has one of these rows.
pub fn runs_with(table: &Table, rows: &[bool]) -> Vec<bool> {
    let mut has_one = vec![false; table.run_count()];
    table.runs_of_rows(&positions(rows)).into_iter().for_each(|run| has_one[run as usize] = true);
    has_one
}

pub fn intersect(kept: &mut [bool], mask: &[bool]) {
    simd::update(kept, mask, |is_kept, is_set| is_kept & is_set);
}
