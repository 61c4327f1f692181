//! Text that somebody looks for among names.

use std::collections::BTreeSet;

use regex::Regex;

use super::label;

/// It is found anywhere in a name, in any letter case. No character is special.
pub struct Search(Regex);

impl Search {
    pub const BYTES: usize = 1024;

    /// Gives none for a blank, which every name has.
    pub fn of(text: &str) -> Option<Self> {
        let pattern: String = label(text).chars().map(in_any_case).collect();
        (!pattern.is_empty()).then(|| Self(Regex::new(&pattern).expect("escaped text of a bounded length")))
    }

    pub fn is_in(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    /// A regular expression that means the same to Postgres.
    pub fn pattern(&self) -> &str {
        self.0.as_str()
    }
}

/// The cases are spelt out, since Postgres knows only those of ASCII under the collation of our keys.
fn in_any_case(letter: char) -> String {
    let spellings = [letter.to_string(), letter.to_lowercase().to_string(), letter.to_uppercase().to_string()];
    let escaped: BTreeSet<String> = spellings.iter().map(|spelling| regex::escape(spelling)).collect();
    format!("(?:{})", Vec::from_iter(escaped).join("|"))
}
