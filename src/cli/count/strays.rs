//! A file's columns can be named in any language, and `--ignore` settles a doubt about one. So
//! beyond what the API refuses, a file with no amount or no time may have nothing that holds one.

use crate::counters::{Flaw, Given, looks_like_number, looks_like_time};

/// Which parts of a count the file has a place for, even if this row leaves it empty.
#[derive(Clone, Copy)]
pub struct Places {
    pub amount: bool,
    pub time: bool,
}

impl Places {
    /// Checks a field that was left out.
    pub fn check(self, other: &Given) -> Result<(), Flaw> {
        let value = other.text.trim();
        if !self.time && looks_like_time(value) {
            Err(other.as_stray_time())
        } else if !self.amount && looks_like_number(value) {
            Err(other.as_stray_amount())
        } else {
            Ok(())
        }
    }
}

/// What exports and people write where they have no value.
pub fn is_placeholder(cell: &str) -> bool {
    ["-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word))
}
