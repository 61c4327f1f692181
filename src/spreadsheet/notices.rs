use std::collections::BTreeMap;

/// What was assumed of rows that could mean something else, so that no guess is silent.
pub struct Notices {
    /// What the file's rows are numbered as, such as "line".
    pub unit: &'static str,
    seen: BTreeMap<&'static str, Seen>,
}

struct Seen {
    first_line: u64,
    more: u64,
}

impl Notices {
    pub fn of(unit: &'static str) -> Self {
        Self { unit, seen: BTreeMap::new() }
    }

    pub fn add(&mut self, line: u64, text: &'static str) {
        self.seen.entry(text).and_modify(|seen| seen.more += 1).or_insert(Seen { first_line: line, more: 0 });
    }

    /// One for each kind.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unit = self.unit;
        self.seen.iter().map(move |(text, Seen { first_line, more })| match more {
            0 => format!("note on {unit} {first_line}, {text}"),
            _ => format!("note on {unit} {first_line} and {more} more, {text}"),
        })
    }
}
