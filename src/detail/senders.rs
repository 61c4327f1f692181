//! What it takes to cut a table's visits anew, with each [keyless sender](crate::ledger::journal::VisitorOrigin) apart.

use foldhash::HashMap;

use super::VISIT_TIMEOUT_MILLIS;
use super::shard::Shard;
use super::text_column::TextColumn;
use crate::record::Dimension;

/// Who counts as one visitor, among rows whose visitor was [named without a key](crate::ledger::journal::VisitorOrigin).
#[derive(Clone, Copy, PartialEq)]
pub enum VisitorGrouping {
    /// All who gave one name. Only a `read` key may see rows joined like this.
    ByName,
    /// All who gave one name from one address.
    BySender,
}

/// All is empty where no visitor was named without a key.
#[derive(Debug, Default, PartialEq)]
pub struct Senders {
    /// For each row, its sender or 0.
    pub by_row: Vec<u64>,
    /// The rows that start a visit of their sender's, and yet no visit of the table.
    pub first_rows: Vec<u32>,
    /// The values of those rows, for each dimension of a visit that has any, in order of code.
    pub texts: Vec<(Dimension, TextColumn)>,
    /// Some rows do not say who sent them.
    pub are_unknown: bool,
}

impl Senders {
    /// As much of a sender's hash as is kept. It is never 0.
    pub fn shortened(hash: u64) -> u64 {
        (hash >> Shard::MAX_BITS).max(1)
    }

    /// The pseudonym of one sender of a visitor's rows. It is in every shard that the visitor is in.
    pub fn pseudonym(visitor: u64, sender: u64) -> u64 {
        visitor ^ sender
    }

    /// Finds [`Senders::first_rows`]. The places are in the table's order, and `by_row` is too.
    pub fn find_first_rows(by_row: &[u64], time_of: impl Fn(usize) -> u32, first_rows: &[u32]) -> Vec<u32> {
        let mut found = Vec::new();
        for visit in first_rows.windows(2).map(|pair| pair[0] as usize..pair[1] as usize) {
            if by_row[visit.clone()].iter().all(|sender| *sender == by_row[visit.start]) {
                continue;
            }
            let mut latest_times = HashMap::default();
            for row in visit.clone() {
                let time = time_of(row);
                let latest = latest_times.insert(by_row[row], time);
                if row != visit.start && latest.is_none_or(|latest| time - latest > VISIT_TIMEOUT_MILLIS) {
                    found.push(row as u32);
                }
            }
        }
        found
    }
}
