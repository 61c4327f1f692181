//! The distinct values of a column of text, each with a code.

/// Code 0 means no value. The commonest values have the lowest codes.
#[derive(Debug, Default, PartialEq)]
pub struct Dictionary {
    /// The values from code 1 on, end to end.
    pub(super) text: String,
    /// Where each value ends in `text`.
    pub(super) ends: Vec<u32>,
}

impl Dictionary {
    /// The number of codes, including code 0.
    pub fn code_count(&self) -> usize {
        self.ends.len() + 1
    }

    /// Code 0 has the empty text.
    #[inline]
    pub fn value(&self, code: u32) -> &str {
        let end_of = |code: u32| code.checked_sub(1).map_or(0, |position| self.ends[position as usize] as usize);
        &self.text[end_of(code.saturating_sub(1))..end_of(code)]
    }

    /// The value of each code, from 0 on.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        (0..self.code_count() as u32).map(|code| self.value(code))
    }

    pub fn code_of(&self, value: &str) -> Option<usize> {
        self.values().position(|known| known == value)
    }

    pub(super) fn push(&mut self, value: &str) -> u32 {
        self.text.push_str(value);
        self.ends.push(self.text.len() as u32);
        self.ends.len() as u32
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..])
    }
}
