//! Keeps the rows of different senders apart, for readers without a `read` key.
//!
//! Anybody can send a row under [any visitor's name](crate::record::VisitorOrigin). If that row joined the real
//! visitor's visit, public figures would reveal what the real visitor did. So such a row also stores its sender, a hash
//! of the name and the caller's address. For a reader without a key, visits are grouped again with each sender as a
//! separate visitor.

use foldhash::HashMap;

use super::VISIT_TIMEOUT_MILLIS;
use super::shard::Shard;
use super::text_column::TextColumn;
use crate::record::Dimension;

/// Which rows count as one visitor, where visitors were named without a key.
#[derive(Clone, Copy, PartialEq)]
pub enum VisitorGrouping {
    /// All rows with the same name. This needs a `read` key.
    ByName,
    /// All rows with the same name from the same address.
    BySender,
}

/// A table's senders. The lists are empty if no visitor was named without a key.
#[derive(Debug, Default, PartialEq)]
pub struct Senders {
    /// Each row's sender, or 0 for a row whose visitor is trusted.
    pub by_row: Vec<u64>,
    /// The rows that start a visit only when senders are kept apart.
    pub first_rows: Vec<u32>,
    /// The values of `first_rows`, for each dimension of a visit that has any, in order of code.
    pub texts: Vec<(Dimension, TextColumn)>,
    /// Whether some rows do not say who sent them.
    pub are_unknown: bool,
}

impl Senders {
    /// Shortens a sender's hash so that the bits which choose a shard are zero. The result is never 0.
    pub fn shortened(hash: u64) -> u64 {
        (hash >> Shard::MAX_BITS).max(1)
    }

    /// The pseudonym of a sender as a separate visitor. It is in the same shards as the visitor's pseudonym.
    pub fn pseudonym(visitor: u64, sender: u64) -> u64 {
        visitor ^ sender
    }

    /// Finds [`Senders::first_rows`], given the table's own [`first_rows`](super::Table::first_rows).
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
