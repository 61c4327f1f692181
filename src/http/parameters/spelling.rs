//! A parameter's name, cut down to the words that it may stand for.

use crate::text::cut;

/// Room for the longest label with a prefix.
const NAME_BYTES: usize = 100;
/// These part a name, as in `not.country`, `labels[user]`, `amp;from` or an `=` that was escaped.
const SEPARATORS: [char; 6] = ['.', '[', ']', ':', ';', '='];
/// Words that qualify another, as in `date_from` and `countryCode`.
const PREFIXES: &str = "label labels filter not like exclude include only by id date time created last page entry exit";
const SUFFIXES: &str = "s id ids name code type by date time timestamp ts ms day count pv views in not ne eq like";
/// A shorter word is one slip away from too many others.
const TYPO_LETTERS: usize = 4;

pub struct Spelling {
    /// The whole name's letters, then those of each part.
    parts: Vec<String>,
}

impl Spelling {
    pub fn of(name: &str) -> Self {
        let name = cut(name, NAME_BYTES);
        let mut parts = vec![letters(name)];
        if name.contains(SEPARATORS) {
            parts.extend(name.split(SEPARATORS).map(letters));
        }
        Self { parts }
    }

    pub fn whole(&self) -> &str {
        &self.parts[0]
    }

    /// Each part as it is, and without a qualifier at either end. The closest reading is first.
    pub fn stems(&self) -> Vec<&str> {
        let mut stems = Vec::new();
        for part in &self.parts {
            let without_prefix = PREFIXES.split(' ').filter_map(|prefix| part.strip_prefix(prefix));
            for rest in std::iter::once(part.as_str()).chain(without_prefix) {
                stems.push(rest);
                stems.extend(SUFFIXES.split(' ').filter_map(|suffix| rest.strip_suffix(suffix)));
            }
        }
        stems
    }

    /// Whether one letter was added, dropped, changed or swapped with the next.
    pub fn is_typo_of(&self, name: &str) -> bool {
        let name = letters(name);
        let is_near = |part: &String| part.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(part, &name) <= 1;
        name.len() >= TYPO_LETTERS && self.parts.iter().any(is_near)
    }
}

/// Only the letters and digits, in lower case, so that `startAt` and `start_at` are one name.
pub fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
