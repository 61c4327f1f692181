//! The groups that a query has found, each with its sums.

use indexmap::IndexSet;

use super::metric::Sums;
use crate::error::{Code, Result};

pub const MAX_DIMENSIONS: usize = 3;
pub const MAX_GROUPS: usize = 100_000;
const MAX_NAME_BYTES: usize = 16 << 20;

type Set<T> = IndexSet<T, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Groups {
    pub total: Sums,
    /// Indexed by group id, which is the group's position in `keys`.
    pub sums: Vec<Sums>,
    keys: Set<Key>,
    names: Set<Box<str>>,
    name_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key {
    /// A position in the timeline.
    point: u32,
    /// A position in `Groups::names` for each dimension of `by`.
    names: [u32; MAX_DIMENSIONS],
}

impl Groups {
    /// Returns the group's id, and adds the group if it is new. `names` has a value for each dimension of `by`.
    pub fn group_id_of(&mut self, point: u32, names: &[&str]) -> u32 {
        let mut key = Key { point, ..Key::default() };
        for (position, name) in key.names.iter_mut().zip(names) {
            *position = self.names.get_index_of(*name).unwrap_or_else(|| {
                self.name_bytes += name.len();
                self.names.insert_full((*name).into()).0
            }) as u32;
        }
        // With one dimension and no step, a group's id equals its name's position, which saves a hash lookup.
        if self.keys.get_index(key.names[0] as usize) == Some(&key) {
            return key.names[0];
        }
        let (group_id, is_new) = self.keys.insert_full(key);
        if is_new {
            self.sums.push(Sums::default());
        }
        group_id as u32
    }

    pub fn find(&self, point: u32, names: &[&str]) -> Option<&Sums> {
        let mut key = Key { point, ..Key::default() };
        for (position, name) in key.names.iter_mut().zip(names) {
            *position = self.names.get_index_of(*name)? as u32;
        }
        Some(&self.sums[self.keys.get_index_of(&key)?])
    }

    pub fn point(&self, group_id: usize) -> u32 {
        self.keys[group_id].point
    }

    pub fn names(&self, group_id: usize, dimensions: usize) -> impl Iterator<Item = &str> {
        self.keys[group_id].names[..dimensions].iter().map(|position| &*self.names[*position as usize])
    }

    /// Adds the groups of other visitors or days. Returns the id that each of `other`'s groups has in `self`.
    pub fn absorb(&mut self, other: &Self, dimensions: usize) -> Result<Vec<u32>> {
        self.total += &other.total;
        let mut group_ids = Vec::with_capacity(other.sums.len());
        for (group_id, sums) in other.sums.iter().enumerate() {
            let names: Vec<&str> = other.names(group_id, dimensions).collect();
            let own = self.group_id_of(other.point(group_id), &names);
            self.sums[own as usize] += sums;
            group_ids.push(own);
            self.check_size()?;
        }
        Ok(group_ids)
    }

    pub fn check_size(&self) -> Result<()> {
        if self.sums.len() > MAX_GROUPS || self.name_bytes > MAX_NAME_BYTES {
            return Err(Code::QueryTooLarge.because(format!(
                "`by` and `step` make more than {MAX_GROUPS} groups, or {} MiB of their names: add a filter, or ask for a shorter range or fewer dimensions",
                MAX_NAME_BYTES >> 20
            )));
        }
        Ok(())
    }
}
