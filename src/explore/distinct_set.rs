//! Who has come back on another day, and so has been counted more than once.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::visitor_log::Note;

/// In a note, in place of a group's slot.
pub const TOTAL_ONLY: u32 = u32::MAX;

#[derive(Default)]
pub struct Returns {
    /// Distinct ones.
    pub visitors: u64,
    /// For each slot, its notes about a visitor that it already had. It may end before the last slot.
    pub repeats: Vec<u64>,
    /// Most visitors have one note, and then cost one lookup.
    first_slots: HashMap<u64, u32>,
    later_slots: HashSet<(u64, u32)>,
}

impl Returns {
    /// The notes are all that there are about their visitors.
    pub fn add(&mut self, notes: &[Note<u32>]) {
        self.first_slots.clear();
        self.later_slots.clear();
        for &Note { visitor, fact: slot } in notes {
            let is_repeat = match self.first_slots.entry(visitor) {
                Entry::Vacant(first) => {
                    first.insert(slot);
                    false
                }
                Entry::Occupied(first) => *first.get() == slot || !self.later_slots.insert((visitor, slot)),
            };
            if is_repeat && slot != TOTAL_ONLY {
                let slot = slot as usize;
                self.repeats.resize(self.repeats.len().max(slot + 1), 0);
                self.repeats[slot] += 1;
            }
        }
        self.visitors += self.first_slots.len() as u64;
    }
}
