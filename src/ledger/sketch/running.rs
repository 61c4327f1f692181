//! A sketch that takes one item at a time, and can give its estimate after each at little cost.

use super::hash::Register;
use super::{MAX_RANK, REGISTERS, Union, estimate};

/// A longer list would take more memory than a table of all registers.
const LISTED_REGISTERS: usize = REGISTERS / 4;

pub struct RunningSketch {
    ranks: Ranks,
    set_registers: u32,
    /// The sum of 2 to the power of minus the rank, over the set registers.
    harmonic_sum: f64,
}

enum Ranks {
    /// The set registers in order, each [as bytes](Register::to_bytes).
    Sparse(Vec<[u8; 3]>),
    Dense(Box<[u8; REGISTERS]>),
}

impl Register {
    /// The index, high byte first, and then the rank.
    pub fn to_bytes(self) -> [u8; 3] {
        let [high, low] = self.index.to_be_bytes();
        [high, low, self.rank]
    }

    pub fn from_bytes(bytes: [u8; 3]) -> Option<Self> {
        let (index, rank) = (index_in(bytes), bytes[2]);
        (usize::from(index) < REGISTERS && rank <= MAX_RANK).then_some(Self { index, rank })
    }
}

impl Default for RunningSketch {
    fn default() -> Self {
        Self { ranks: Ranks::Sparse(Vec::new()), set_registers: 0, harmonic_sum: 0.0 }
    }
}

impl From<&Union> for RunningSketch {
    fn from(union: &Union) -> Self {
        let mut sketch = Self::default();
        union.set_registers().for_each(|register| sketch.add(register));
        sketch
    }
}

impl RunningSketch {
    pub fn add(&mut self, register: Register) {
        let before = self.ranks.raise(register);
        if register.rank > before {
            let weight = |rank: u8| if rank == 0 { 0.0 } else { 1.0 / (1u64 << rank) as f64 };
            self.set_registers += u32::from(before == 0);
            self.harmonic_sum += weight(register.rank) - weight(before);
        }
    }

    /// Whether adding the register would leave the sketch as it is.
    pub fn covers(&self, register: Register) -> bool {
        let rank = match &self.ranks {
            Ranks::Sparse(list) => find(list, register.index).map_or(0, |position| list[position][2]),
            Ranks::Dense(ranks) => ranks[usize::from(register.index)],
        };
        rank >= register.rank
    }

    /// The same number that [`Union::estimate`] gives.
    pub fn estimate(&self) -> i64 {
        estimate::from_sums(REGISTERS as f64 - f64::from(self.set_registers), self.harmonic_sum)
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.ranks {
            Ranks::Sparse(list) => list.capacity() * size_of::<[u8; 3]>(),
            Ranks::Dense(_) => REGISTERS,
        }
    }
}

impl Ranks {
    /// Gives the register's rank before.
    fn raise(&mut self, register: Register) -> u8 {
        let rank = match self {
            Self::Dense(ranks) => &mut ranks[usize::from(register.index)],
            Self::Sparse(list) => match find(list, register.index) {
                Ok(position) => &mut list[position][2],
                Err(position) if list.len() < LISTED_REGISTERS => {
                    // Many of these are held at once, so they grow by an eighth and do not double.
                    if list.len() == list.capacity() {
                        list.reserve_exact(list.len() / 8 + 5);
                    }
                    list.insert(position, register.to_bytes());
                    return 0;
                }
                Err(_) => {
                    let mut ranks = Box::new([0; REGISTERS]);
                    list.iter().for_each(|bytes| ranks[usize::from(index_in(*bytes))] = bytes[2]);
                    *self = Self::Dense(ranks);
                    return self.raise(register);
                }
            },
        };
        std::mem::replace(rank, register.rank.max(*rank))
    }
}

fn index_in([high, low, _]: [u8; 3]) -> u16 {
    u16::from_be_bytes([high, low])
}

/// Indexes are spread evenly, so a walk from the expected position reads less memory than a binary search.
fn find(list: &[[u8; 3]], index: u16) -> Result<usize, usize> {
    let (before, after) = list.split_at(list.len() * usize::from(index) / REGISTERS);
    let back = before.iter().rev().take_while(|bytes| index_in(**bytes) >= index).count();
    let position = before.len() - back + after.iter().take_while(|bytes| index_in(**bytes) < index).count();
    if list.get(position).is_some_and(|bytes| index_in(*bytes) == index) { Ok(position) } else { Err(position) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_equals_that_of_a_union_at_every_size() {
        let (mut running, mut union) = (RunningSketch::default(), Union::default());
        assert_eq!(running.estimate(), 0);
        for item in 0..300_000u64 {
            let register = Register::of(item);
            let is_covered = union.ranks[usize::from(register.index)] >= register.rank;
            assert_eq!(running.covers(register), is_covered, "{item}");
            running.add(register);
            union.raise(register.index.into(), register.rank);
            if item < 100 || item % 2999 == 0 {
                assert_eq!(
                    [running.estimate(), RunningSketch::from(&union).estimate()],
                    [union.estimate(); 2],
                    "{item}"
                );
            }
        }
    }
}
