//! Otmar Ertl's improved estimator ("New cardinality estimation algorithms for HyperLogLog
//! sketches", 2017), which `PFCOUNT` also uses. Running totals mix the two, so they must agree.

use super::{MAX_RANK, REGISTERS};

const ALPHA: f64 = 0.5 / std::f64::consts::LN_2;

pub fn estimate(registers: &[u8; REGISTERS]) -> i64 {
    let histogram = histogram(registers);
    let m = REGISTERS as f64;
    let top = usize::from(MAX_RANK);
    let saturated = m * tau(1.0 - histogram[top] / m);
    let middle = histogram[1..top].iter().rev().fold(saturated, |sum, count| (sum + count) / 2.0);
    (ALPHA * m * m / (middle + m * sigma(histogram[0] / m))).round() as i64
}

/// Counts one rank at a time: comparisons vectorise, where increments of a table do not.
fn histogram(registers: &[u8; REGISTERS]) -> [f64; 64] {
    let mut histogram = [0.0; 64];
    let mut left = REGISTERS;
    let mut rank = 0;
    while left > 32 && rank <= MAX_RANK {
        let count = count_equal(registers, rank);
        histogram[usize::from(rank)] = count as f64;
        left -= count;
        rank += 1;
    }
    for block in registers.as_chunks::<64>().0 {
        if block.iter().fold(0, |highest, value| highest.max(*value)) >= rank {
            block.iter().filter(|value| **value >= rank).for_each(|value| histogram[usize::from(*value)] += 1.0);
        }
    }
    histogram
}

pub fn count_equal(registers: &[u8; REGISTERS], rank: u8) -> usize {
    // 128 rows, so that a lane's count fits in a byte.
    let mut lanes = [0u8; 128];
    for row in registers.as_chunks::<128>().0 {
        for (lane, value) in lanes.iter_mut().zip(row) {
            *lane = lane.wrapping_add(u8::from(*value == rank));
        }
    }
    lanes.into_iter().map(usize::from).sum()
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
