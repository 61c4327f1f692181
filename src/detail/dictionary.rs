//! The distinct values of a column of text, each with a code.

use std::sync::Arc;

/// Code 0 means no value. In a stored chunk, the commonest values have the lowest codes.
#[derive(Debug, Default, PartialEq)]
pub struct Dictionary {
    /// In a table from the cache, the values of the first codes. The table may use only some of them.
    pub(super) shared: Option<Arc<SharedValues>>,
    /// The values of the further codes, end to end.
    pub(super) text: String,
    /// Where each value ends in `text`.
    pub(super) ends: Vec<u32>,
}

/// Values that have the same codes in many tables.
#[derive(Debug, PartialEq)]
pub struct SharedValues {
    /// No other values in this process have the same.
    pub version: u64,
    pub values: Dictionary,
}

impl Dictionary {
    /// The number of codes, including code 0.
    #[inline]
    pub fn code_count(&self) -> usize {
        self.shared_count() + self.ends.len()
    }

    pub fn shared(&self) -> Option<&SharedValues> {
        self.shared.as_deref()
    }

    /// The number of codes that other tables have too. Code 0 is always one of them.
    #[inline]
    pub fn shared_count(&self) -> usize {
        self.shared().map_or(0, |shared| shared.values.ends.len()) + 1
    }

    /// Code 0 has the empty text.
    #[inline]
    pub fn value(&self, code: u32) -> &str {
        match (code as usize).checked_sub(self.shared_count()) {
            Some(position) => self.own_value(position),
            None => self.shared().filter(|_| code > 0).map_or("", |shared| shared.values.own_value(code as usize - 1)),
        }
    }

    #[inline]
    fn own_value(&self, position: usize) -> &str {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[position] as usize]
    }

    /// The value of each code, from 0 on.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        (0..self.code_count() as u32).map(|code| self.value(code))
    }

    /// The values of the codes after the [shared](Self::shared_count) ones.
    pub fn own_values(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|position| self.own_value(position))
    }

    pub(super) fn push(&mut self, value: &str) -> u32 {
        self.text.push_str(value);
        self.ends.push(self.text.len() as u32);
        self.code_count() as u32 - 1
    }
}
