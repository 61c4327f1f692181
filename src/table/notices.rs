use std::collections::BTreeMap;

/// What was assumed of rows that could mean something else, so that no guess is silent.
#[derive(Default)]
pub struct Notices(BTreeMap<&'static str, Seen>);

struct Seen {
    first_line: u64,
    more: u64,
}

impl Notices {
    pub fn add(&mut self, line: u64, text: &'static str) {
        self.0.entry(text).and_modify(|seen| seen.more += 1).or_insert(Seen { first_line: line, more: 0 });
    }

    /// One for each kind.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(text, Seen { first_line, more })| match more {
            0 => format!("note on line {first_line}, {text}"),
            _ => format!("note on line {first_line} and {more} more, {text}"),
        })
    }
}
