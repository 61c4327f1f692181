//! A dictionary-encoded column of text.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexSet;

use super::dictionary::Dictionary;
use super::sparse::{in_order, set_at};

/// `codes` is empty if no position has a value.
#[derive(Debug, Default, PartialEq)]
pub struct TextColumn {
    pub dictionary: Arc<Dictionary>,
    pub codes: Vec<u32>,
}

#[derive(Default)]
pub struct TextColumnBuilder {
    pub values: IndexSet<Box<str>, foldhash::fast::RandomState>,
    pub text_bytes: usize,
    codes: Vec<u32>,
}

impl TextColumn {
    /// Code 0 means no value.
    pub fn code(&self, position: usize) -> u32 {
        self.codes.get(position).copied().unwrap_or(0)
    }
}

impl TextColumnBuilder {
    fn code_of(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let index = self.values.get_index_of(text).unwrap_or_else(|| {
            self.text_bytes += text.len();
            self.values.insert_full(text.into()).0
        });
        index as u32 + 1
    }

    pub fn set(&mut self, position: usize, text: &str) {
        let code = self.code_of(text);
        set_at(&mut self.codes, position, code);
    }

    /// Copies values from another column. Each pair is a position in `from` and a position in this column.
    pub fn copy(&mut self, from: &TextColumn, positions: impl Iterator<Item = (usize, usize)>) {
        if from.codes.is_empty() {
            return;
        }
        let mut new_codes: Vec<Option<u32>> = vec![None; from.dictionary.code_count()];
        for (position, new_position) in positions {
            let code = from.codes[position];
            let new_code = *new_codes[code as usize].get_or_insert_with(|| self.code_of(from.dictionary.value(code)));
            set_at(&mut self.codes, new_position, new_code);
        }
    }

    /// Builds the column from the positions in `order`. Unused values are dropped, and the commonest values get the
    /// lowest codes, which compress best.
    pub fn finish(&self, order: &[u32]) -> TextColumn {
        let old_codes = in_order(&self.codes, order);
        let mut uses = vec![0u32; self.values.len() + 1];
        for code in &old_codes {
            uses[*code as usize] += 1;
        }
        let mut used: Vec<usize> = (1..uses.len()).filter(|code| uses[*code] > 0).collect();
        used.sort_unstable_by_key(|code| (Reverse(uses[*code]), &self.values[code - 1]));

        let mut dictionary = Dictionary::default();
        dictionary.text.reserve_exact(used.iter().map(|code| self.values[code - 1].len()).sum());
        let mut new_codes = vec![0; uses.len()];
        for old_code in used {
            new_codes[old_code] = dictionary.push(&self.values[old_code - 1]);
        }
        TextColumn {
            dictionary: dictionary.into(),
            codes: old_codes.iter().map(|code| new_codes[*code as usize]).collect(),
        }
    }
}
