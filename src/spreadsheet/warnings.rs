//! Tells the user what was assumed about a file's rows.

use std::collections::BTreeMap;

/// Each message, with the first row that it applies to and the number of further rows.
pub struct Warnings {
    /// The word before a row's number, such as "line".
    pub unit: &'static str,
    seen: BTreeMap<&'static str, Occurrences>,
}

struct Occurrences {
    first_line: u64,
    more: u64,
}

impl Warnings {
    pub fn new(unit: &'static str) -> Self {
        Self { unit, seen: BTreeMap::new() }
    }

    pub fn add(&mut self, line: u64, text: &'static str) {
        self.seen.entry(text).and_modify(|seen| seen.more += 1).or_insert(Occurrences { first_line: line, more: 0 });
    }

    /// One line of output for each distinct message.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unit = self.unit;
        self.seen.iter().map(move |(text, Occurrences { first_line, more })| match more {
            0 => format!("note on {unit} {first_line}, {text}"),
            _ => format!("note on {unit} {first_line} and {more} more, {text}"),
        })
    }
}
