//! Case-insensitive substring search that gives the same results in Rust and in Postgres.

use std::collections::BTreeSet;

use regex::Regex;

use super::label;

/// A search term. It matches anywhere in a name, in any letter case, and has no special characters.
pub struct Search(Regex);

impl Search {
    pub const BYTES: usize = 1024;

    /// Returns `None` for a blank term, which would match every name.
    pub fn of(text: &str) -> Option<Self> {
        let pattern: String = label(text).chars().map(in_any_case).collect();
        (!pattern.is_empty()).then(|| Self(Regex::new(&pattern).expect("escaped text of a bounded length")))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    /// A regular expression that means the same to Postgres.
    pub fn pattern(&self) -> &str {
        self.0.as_str()
    }
}

/// A pattern that lists each case of the letter. A case-insensitive match would not do: under the collation of tally
/// keys, Postgres folds the case of ASCII only.
fn in_any_case(letter: char) -> String {
    let spellings = [letter.to_string(), letter.to_lowercase().to_string(), letter.to_uppercase().to_string()];
    let escaped: BTreeSet<String> = spellings.iter().map(|spelling| regex::escape(spelling)).collect();
    format!("(?:{})", Vec::from_iter(escaped).join("|"))
}
