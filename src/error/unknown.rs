//! The error for an unknown field or parameter, with a suggestion.

use super::Error;

/// A longer name cannot be a typo of a known name, and would be slow to compare.
const COMPARED_BYTES: usize = 100;

impl Error {
    /// Suggests the nearest `known` name, if any is near, and lists them all.
    pub fn unknown_name(name: &str, known: &[&str]) -> Self {
        let guess = nearest(name, known).map(|nearest| format!(" Did you mean `{nearest}`?")).unwrap_or_default();
        let list = if known.is_empty() { "none".to_owned() } else { format!("`{}`", known.join("`, `")) };
        Self::field(name, format!("is not known.{guess} This takes {list}"))
    }
}

fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name[..name.floor_char_boundary(COMPARED_BYTES)].to_lowercase();
    let distances = known.iter().map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), *known));
    let is_near = |(distance, known): &(usize, &str)| {
        distance * 3 <= name.len().max(known.len()) || name.split(['_', '-', '.', '[', ']']).any(|word| word == *known)
    };
    distances.filter(is_near).min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}
