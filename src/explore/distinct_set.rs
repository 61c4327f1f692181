//! Counts distinct people from a log, in which a person has at least one entry for each group that they are in.

use super::numbering::Numbering;
use super::person_log::LogEntry;

#[derive(Default)]
pub struct DistinctSet {
    pub people: u64,
    /// Indexed by group id.
    pub by_group: Vec<u64>,
    numbering: Numbering,
    /// The person's number and the group's id, for each entry.
    pairs: Vec<u64>,
}

impl DistinctSet {
    /// Counts the people of `entries`, which must have all entries of each of those people. Their values are ids below
    /// `group_count`, unless that is 0.
    pub fn add(&mut self, entries: &[LogEntry<u32>], group_count: usize) {
        self.pairs.resize(entries.len(), 0);
        let mut pairs = self.pairs.iter_mut();
        let add_pair = |entry: LogEntry<u32>, number: usize, _| {
            *pairs.next().expect("there is one for each entry") = (number as u64) << u32::BITS | u64::from(entry.value);
        };
        self.people += self.numbering.number(entries, |entry| entry.person, add_pair) as u64;
        if group_count > 0 {
            self.by_group.resize(group_count, 0);
            let by_group = &mut self.by_group[..];
            let count = |pair: u64, _, is_new: bool| by_group[pair as u32 as usize] += u64::from(is_new);
            self.numbering.number(&self.pairs, |pair| pair, count);
        }
    }
}
