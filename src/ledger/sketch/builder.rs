//! Builds a sketch from items, in little memory while there are few.

use super::hash::Register;
use super::{REGISTERS, Sketch, Union};

/// A list of this many items takes as much memory as a table of all registers.
const LISTED_ITEMS: usize = REGISTERS / size_of::<Register>();
/// Up to this many items, sorting them is quicker than clearing and reading a table of all registers.
const SORTED_ITEMS: usize = 256;

pub enum SketchBuilder {
    Few(Vec<Register>),
    Many(Union),
}

impl Default for SketchBuilder {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl SketchBuilder {
    pub fn add(&mut self, register: Register) {
        match self {
            Self::Many(union) => union.raise(register.index.into(), register.rank),
            Self::Few(registers) => {
                registers.push(register);
                if registers.len() == LISTED_ITEMS {
                    *self = Self::Many(union_of(registers));
                }
            }
        }
    }

    pub fn pack(&self) -> Sketch {
        match self {
            Self::Many(union) => union.pack(),
            Self::Few(registers) if registers.len() > SORTED_ITEMS => union_of(registers).pack(),
            Self::Few(registers) => {
                let mut sorted = registers.clone();
                sorted.sort_unstable();
                let highest_of_each = sorted.chunk_by(|a, b| a.index == b.index).map(|ranks| ranks[ranks.len() - 1]);
                Sketch::sparse(highest_of_each)
            }
        }
    }
}

fn union_of(registers: &[Register]) -> Union {
    let mut union = Union::default();
    for register in registers {
        union.raise(register.index.into(), register.rank);
    }
    union
}
