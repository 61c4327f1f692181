//! Otmar Ertl's improved estimator ("New cardinality estimation algorithms for HyperLogLog
//! sketches", 2017), which `PFCOUNT` also uses. Running totals mix the two, so they must agree.

use super::vectors::{count_equal, for_each_from};
use super::{MAX_RANK, REGISTERS};

const ALPHA: f64 = 0.5 / std::f64::consts::LN_2;

pub fn estimate(registers: &[u8; REGISTERS]) -> i64 {
    of_histogram(&histogram(registers))
}

/// From the number of registers of each rank.
pub fn of_histogram(histogram: &[u32; 64]) -> i64 {
    let histogram = histogram.map(f64::from);
    let m = REGISTERS as f64;
    let top = usize::from(MAX_RANK);
    let saturated = m * tau(1.0 - histogram[top] / m);
    let middle = histogram[1..top].iter().rev().fold(saturated, |sum, count| (sum + count) / 2.0);
    from_sums(histogram[0], middle)
}

/// From the number of unset registers, and the sum of 2 to the power of minus the rank over the others.
pub fn from_sums(unset: f64, harmonic_sum: f64) -> i64 {
    let m = REGISTERS as f64;
    (ALPHA * m * m / (harmonic_sum + m * sigma(unset / m))).round() as i64
}

/// Counts one rank at a time: comparisons vectorise, where increments of a table do not.
fn histogram(registers: &[u8; REGISTERS]) -> [u32; 64] {
    let mut histogram = [0; 64];
    let mut left = REGISTERS;
    let mut rank = 0;
    while left > 32 && rank <= MAX_RANK {
        let count = count_equal(registers, rank);
        histogram[usize::from(rank)] = count as u32;
        left -= count;
        rank += 1;
    }
    for_each_from(registers, rank, |rank| histogram[usize::from(rank)] += 1);
    histogram
}

fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut sum, mut weight) = (x, 1.0);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, weight * 2.0);
    }
}

fn tau(mut x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut sum, mut weight) = (1.0 - x, 0.5);
    loop {
        x = x.sqrt();
        let next = sum - (1.0 - x).powi(2) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (sum, weight) = (next, weight / 2.0);
    }
}
