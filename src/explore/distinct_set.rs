//! Counts distinct visitors from the visitor log, in which a visitor has an entry for each day and group.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::visitor_log::LogEntry;

/// The group id of a log entry that counts only towards the total.
pub const TOTAL_ONLY: u32 = u32::MAX;

#[derive(Default)]
pub struct DistinctSet {
    /// The number of distinct visitors.
    pub visitors: u64,
    /// For each group, how many times it counted a visitor again. Groups past the end have no repeats.
    pub repeats: Vec<u64>,
    /// Each visitor's first group. Most visitors have no other, and so cost one lookup.
    first_groups: HashMap<u64, u32>,
    later_groups: HashSet<(u64, u32)>,
}

impl DistinctSet {
    /// Counts the visitors of `entries`, which must have all entries of each of those visitors.
    pub fn add(&mut self, entries: &[LogEntry<u32>]) {
        self.first_groups.clear();
        self.later_groups.clear();
        for &LogEntry { visitor, value: group_id } in entries {
            let is_repeat = match self.first_groups.entry(visitor) {
                Entry::Vacant(first) => {
                    first.insert(group_id);
                    false
                }
                Entry::Occupied(first) => *first.get() == group_id || !self.later_groups.insert((visitor, group_id)),
            };
            if is_repeat && group_id != TOTAL_ONLY {
                let group_id = group_id as usize;
                self.repeats.resize(self.repeats.len().max(group_id + 1), 0);
                self.repeats[group_id] += 1;
            }
        }
        self.visitors += self.first_groups.len() as u64;
    }
}
