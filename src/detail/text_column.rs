//! A dictionary-encoded column of text.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexSet;

use super::dictionary::Dictionary;

/// `codes` is empty if no position has a value.
#[derive(Debug, Default, PartialEq)]
pub struct TextColumn {
    pub dictionary: Arc<Dictionary>,
    pub codes: Vec<u32>,
}

/// Gives texts provisional codes while a table is built. Code 0 means no value.
#[derive(Default)]
pub struct DictionaryBuilder {
    values: IndexSet<Box<str>, foldhash::fast::RandomState>,
    pub text_bytes: usize,
}

/// Translates a column's codes into those of a [`DictionaryBuilder`], and looks each text up only once.
pub struct Recoder<'a> {
    from: &'a TextColumn,
    /// 0 until the code is met.
    new_codes: Vec<u32>,
}

impl TextColumn {
    /// Code 0 means no value.
    #[inline]
    pub fn code(&self, position: usize) -> u32 {
        self.codes.get(position).copied().unwrap_or(0)
    }

    /// Empty for no value.
    pub fn text(&self, position: usize) -> &str {
        self.dictionary.value(self.code(position))
    }
}

impl<'a> Recoder<'a> {
    pub fn of(from: &'a TextColumn) -> Self {
        Self { from, new_codes: vec![0; from.dictionary.code_count()] }
    }

    pub fn code(&mut self, position: usize, into: &mut DictionaryBuilder) -> u32 {
        let code = self.from.code(position);
        let new_code = &mut self.new_codes[code as usize];
        if *new_code == 0 && code != 0 {
            *new_code = into.code_of(self.from.dictionary.value(code));
        }
        *new_code
    }
}

impl DictionaryBuilder {
    pub fn code_of(&mut self, text: &str) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let index = self.values.get_index_of(text).unwrap_or_else(|| {
            self.text_bytes += text.len();
            self.values.insert_full(text.into()).0
        });
        index as u32 + 1
    }

    pub fn find(&self, text: &str) -> Option<u32> {
        if text.is_empty() { Some(0) } else { self.values.get_index_of(text).map(|index| index as u32 + 1) }
    }

    /// The number of codes, including code 0.
    pub fn code_count(&self) -> usize {
        self.values.len() + 1
    }

    pub fn value(&self, code: u32) -> &str {
        code.checked_sub(1).map_or("", |position| &self.values[position as usize])
    }

    /// Builds a column from provisional codes. Unused values are dropped, and the commonest values get the lowest
    /// codes, which compress best.
    pub fn column(&self, codes: impl Iterator<Item = u32>) -> TextColumn {
        if self.values.is_empty() {
            return TextColumn::default();
        }
        let mut codes: Vec<u32> = codes.collect();
        let mut uses = vec![0u32; self.code_count()];
        for code in &codes {
            uses[*code as usize] += 1;
        }
        let mut used: Vec<u32> = (1..uses.len() as u32).filter(|code| uses[*code as usize] > 0).collect();
        if used.is_empty() {
            return TextColumn::default();
        }
        used.sort_unstable_by_key(|code| (Reverse(uses[*code as usize]), self.value(*code)));

        let mut dictionary = Dictionary::default();
        dictionary.text.reserve_exact(used.iter().map(|code| self.value(*code).len()).sum());
        let mut new_codes = vec![0; uses.len()];
        for code in used {
            new_codes[code as usize] = dictionary.push(self.value(code));
        }
        codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]);
        TextColumn { dictionary: dictionary.into(), codes }
    }
}
