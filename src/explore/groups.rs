//! The groups that a query has found, each with its sums.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::metric::{Sums, Vitals};
use super::money::Unconverted;
use super::names::Names;
use crate::error::{Code, Result};
use crate::record::Engagement;

pub const MAX_DIMENSIONS: usize = 3;
pub const MAX_GROUPS: usize = 100_000;
/// A query with more takes them in [parts](super::group_part). Tables grow by doubling, so this is just below a power of 2.
const MAX_GROUPS_AT_ONCE: usize = 130_000;
const MAX_NAME_BYTES: usize = 16 << 20;
/// Vitals are packed each time that this many have been added.
const MAX_UNPACKED_VITALS: usize = 1 << 20;
const MAX_VITAL_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Groups {
    pub total: Sums,
    /// Indexed by group id, which is the group's position in `keys`.
    pub sums: Vec<Sums>,
    pub total_vitals: Vitals,
    /// Indexed by group id. Groups past the end have none.
    pub vitals: Vec<Vitals>,
    unpacked_vitals: usize,
    pub total_unconverted: Unconverted,
    pub unconverted: HashMap<u32, Unconverted>,
    keys: IndexSet<Key, foldhash::fast::RandomState>,
    names: Names,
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
            *position = self.names.id_of(name);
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
            *position = self.names.find(name)?;
        }
        Some(&self.sums[self.keys.get_index_of(&key)?])
    }

    pub fn point(&self, group_id: usize) -> u32 {
        self.keys[group_id].point
    }

    pub fn names(&self, group_id: usize, dimensions: usize) -> impl Iterator<Item = &str> {
        self.keys[group_id].names[..dimensions].iter().map(|position| self.names.name(*position))
    }

    /// Adds an event's amount to the total and to these groups. `converted` is its value, or else its currency.
    pub fn add_amount(&mut self, group_ids: &[u32], amount: i128, converted: Result<i128, &str>) {
        self.total.add_amount(amount, converted.unwrap_or(0));
        group_ids.iter().for_each(|id| self.sums[*id as usize].add_amount(amount, converted.unwrap_or(0)));
        if let Err(currency) = converted {
            self.total_unconverted.add(currency, amount);
            group_ids.iter().for_each(|id| self.unconverted.entry(*id).or_default().add(currency, amount));
        }
    }

    /// Adds a page view's engagement to the total and to these groups.
    pub fn add_engagement(&mut self, group_ids: &[u32], engagement: Engagement) -> Result<()> {
        self.total.add_engagement(engagement);
        group_ids.iter().for_each(|id| self.sums[*id as usize].add_engagement(engagement));
        let count = self.total_vitals.add(engagement);
        if count == 0 {
            return Ok(());
        }
        self.vitals.resize_with(self.sums.len(), Vitals::default);
        for id in group_ids {
            self.vitals[*id as usize].add(engagement);
        }
        self.unpacked_vitals += count * (1 + group_ids.len());
        if self.unpacked_vitals >= MAX_UNPACKED_VITALS { self.pack_vitals() } else { Ok(()) }
    }

    fn pack_vitals(&mut self) -> Result<()> {
        self.unpacked_vitals = 0;
        if self.vitals.iter_mut().chain([&mut self.total_vitals]).map(Vitals::pack).sum::<usize>() > MAX_VITAL_BYTES {
            return Err(Code::QueryTooLarge.because(format!(
                "the vitals of these groups take more than {} MiB: add a filter, or ask for a shorter range or fewer of them",
                MAX_VITAL_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Adds the groups of other people or days. Returns the id that each of `other`'s groups has in `self`.
    pub fn absorb(&mut self, other: Self, dimensions: usize) -> Result<Vec<u32>> {
        if self.sums.is_empty() && !other.sums.is_empty() {
            *self = other;
            return Ok((0..self.sums.len() as u32).collect());
        }
        self.total += &other.total;
        let mut group_ids = Vec::with_capacity(other.sums.len());
        for (group_id, sums) in other.sums.iter().enumerate() {
            let names: Vec<&str> = other.names(group_id, dimensions).collect();
            let own = self.group_id_of(other.point(group_id), &names);
            self.sums[own as usize] += sums;
            group_ids.push(own);
            self.check_size()?;
        }
        self.total_unconverted.absorb(&other.total_unconverted);
        for (group_id, unconverted) in &other.unconverted {
            self.unconverted.entry(group_ids[*group_id as usize]).or_default().absorb(unconverted);
        }
        self.total_vitals.absorb(other.total_vitals);
        for (vitals, own) in other.vitals.into_iter().zip(&group_ids) {
            self.vitals.resize_with(self.sums.len(), Vitals::default);
            self.vitals[*own as usize].absorb(vitals);
        }
        Ok(group_ids)
    }

    pub fn check_size(&self) -> Result<()> {
        if self.filled() > 1.0 {
            return Err(Code::QueryTooLarge.because(
                "`by` and `step` make too many groups: add a filter, or ask for a shorter range or fewer dimensions",
            ));
        }
        Ok(())
    }

    /// The share that the groups take of what fits in memory.
    pub fn filled(&self) -> f64 {
        (self.sums.len() as f64 / MAX_GROUPS_AT_ONCE as f64).max(self.names.text_bytes as f64 / MAX_NAME_BYTES as f64)
    }
}

pub fn check_group_limits(groups: usize, name_bytes: usize) -> Result<()> {
    if groups > MAX_GROUPS || name_bytes > MAX_NAME_BYTES {
        return Err(Code::QueryTooLarge.because(format!(
                "`by` makes more than {MAX_GROUPS} groups, or {} MiB of their names: add a filter, or ask for a shorter range",
                MAX_NAME_BYTES >> 20
            )));
    }
    Ok(())
}
