//! The groups that a query has found, each with its sums.

use indexmap::IndexSet;

use super::metric::Sums;
use crate::error::{Code, Result};

pub const MOST_FACETS: usize = 3;
pub const MOST_GROUPS: usize = 100_000;
const MOST_NAME_BYTES: usize = 16 << 20;

type Set<T> = IndexSet<T, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Groups {
    pub total: Sums,
    /// In the order of `keys`. A position there is a group's slot.
    pub sums: Vec<Sums>,
    keys: Set<Key>,
    names: Set<Box<str>>,
    name_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key {
    /// A position in the timeline.
    point: u32,
    /// Positions in the set of names, for as many facets as the query has.
    names: [u32; MOST_FACETS],
}

impl Groups {
    /// Makes the group if it is new. `names` has one for each facet.
    pub fn slot_of(&mut self, point: u32, names: &[&str]) -> u32 {
        let mut key = Key { point, ..Key::default() };
        for (position, name) in key.names.iter_mut().zip(names) {
            *position = self.names.get_index_of(*name).unwrap_or_else(|| {
                self.name_bytes += name.len();
                self.names.insert_full((*name).into()).0
            }) as u32;
        }
        // With one facet and no steps, names and groups are made in pairs, which saves a search.
        if self.keys.get_index(key.names[0] as usize) == Some(&key) {
            return key.names[0];
        }
        let (slot, is_new) = self.keys.insert_full(key);
        if is_new {
            self.sums.push(Sums::default());
        }
        slot as u32
    }

    pub fn find(&self, point: u32, names: &[&str]) -> Option<&Sums> {
        let mut key = Key { point, ..Key::default() };
        for (position, name) in key.names.iter_mut().zip(names) {
            *position = self.names.get_index_of(*name)? as u32;
        }
        Some(&self.sums[self.keys.get_index_of(&key)?])
    }

    pub fn point(&self, slot: usize) -> u32 {
        self.keys[slot].point
    }

    pub fn names(&self, slot: usize, facets: usize) -> impl Iterator<Item = &str> {
        self.keys[slot].names[..facets].iter().map(|position| &*self.names[*position as usize])
    }

    /// Adds groups of other visitors or days. Gives the slot that each of them has here.
    pub fn absorb(&mut self, other: &Self, facets: usize) -> Result<Vec<u32>> {
        self.total += &other.total;
        let mut slots = Vec::with_capacity(other.sums.len());
        for (slot, sums) in other.sums.iter().enumerate() {
            let names: Vec<&str> = other.names(slot, facets).collect();
            let own = self.slot_of(other.point(slot), &names);
            self.sums[own as usize] += sums;
            slots.push(own);
            self.check_size()?;
        }
        Ok(slots)
    }

    pub fn check_size(&self) -> Result<()> {
        if self.sums.len() > MOST_GROUPS || self.name_bytes > MOST_NAME_BYTES {
            return Err(Code::QueryTooLarge.because(format!(
                "`by` and `step` make more than {MOST_GROUPS} groups, or {} MiB of their names: add a filter, or ask for a shorter range or fewer dimensions",
                MOST_NAME_BYTES >> 20
            )));
        }
        Ok(())
    }
}
