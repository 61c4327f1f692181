//! A dimension's values in one table, dictionary-encoded: a code for each row, run or segment, and names for each
//! code. Filters and groups handle text once for each code, and otherwise only numbers.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::memo::{CodeSpace, Memo};
use super::sources::{self, DIRECT};
use crate::detail::{Dictionary, TextColumn};
use crate::normalize::NONE;

#[derive(Default)]
pub struct DimensionColumn<'a> {
    /// May be empty, which means that every code is 0.
    pub codes: Cow<'a, [u32]>,
    /// End to end, they have the values of the first codes.
    dictionaries: Vec<&'a Dictionary>,
    /// Whether those values are named as sources.
    has_sources: bool,
    /// The names of the further codes. Several codes may have the same name.
    names: Vec<&'a str>,
    /// In place of both, where a code can have several names, as a row can reach several goals.
    lists: Vec<Vec<&'a str>>,
}

impl<'a> DimensionColumn<'a> {
    pub fn stored(texts: &'a TextColumn) -> Self {
        Self::in_dictionary(texts, &texts.codes)
    }

    pub fn in_dictionary(texts: &'a TextColumn, codes: impl Into<Cow<'a, [u32]>>) -> Self {
        Self { codes: codes.into(), dictionaries: vec![&texts.dictionary], ..Self::default() }
    }

    pub fn of_sources(dictionaries: Vec<&'a Dictionary>, codes: Cow<'a, [u32]>) -> Self {
        Self { codes, dictionaries, has_sources: true, ..Self::default() }
    }

    pub fn named(codes: impl Into<Cow<'a, [u32]>>, names: Vec<&'a str>) -> Self {
        Self { codes: codes.into(), names, ..Self::default() }
    }

    pub fn listed(codes: Vec<u32>, lists: Vec<Vec<&'a str>>) -> Self {
        Self { codes: codes.into(), lists, ..Self::default() }
    }

    /// Returns the code of the name, which is a new one.
    pub fn add_name(&mut self, name: &'a str) -> u32 {
        self.names.push(name);
        self.code_count() as u32 - 1
    }

    /// The codes of all `count` positions, to be changed.
    pub fn codes_mut(&mut self, count: usize) -> &mut [u32] {
        let codes = self.codes.to_mut();
        codes.resize(count, 0);
        codes
    }

    #[inline]
    pub fn code(&self, position: usize) -> u32 {
        self.codes.get(position).copied().unwrap_or(0)
    }

    pub fn code_count(&self) -> usize {
        self.dictionaries.iter().map(|own| own.code_count()).sum::<usize>() + self.names.len() + self.lists.len()
    }

    pub fn code_space(&self) -> CodeSpace {
        let (mut key, mut shared_count) = (0, 0);
        for dictionary in &self.dictionaries {
            key = FixedState::with_seed(key).hash_one(dictionary.shared().map(|shared| shared.version));
            shared_count += dictionary.shared_count();
            if dictionary.shared_count() < dictionary.code_count() {
                break;
            }
        }
        CodeSpace { key, shared_count, count: self.code_count() }
    }

    /// How many names a code has.
    pub fn name_count(&self, code: u32) -> usize {
        self.lists.get(code as usize).map_or(1, Vec::len)
    }

    pub fn max_names(&self) -> usize {
        self.lists.iter().map(Vec::len).fold(1, usize::max)
    }

    /// `choice` selects among the names of a code that has several.
    pub fn name(&self, mut code: u32, choice: usize) -> &'a str {
        for dictionary in &self.dictionaries {
            match code.checked_sub(dictionary.code_count() as u32) {
                Some(later) => code = later,
                None => return self.name_of(dictionary.value(code)),
            }
        }
        self.lists.get(code as usize).map_or_else(|| self.names[code as usize], |list| list[choice])
    }

    fn name_of<'b>(&self, value: &'b str) -> &'b str {
        match (value, self.has_sources) {
            ("", false) => NONE,
            ("", true) => DIRECT,
            (value, false) => value,
            (value, true) => sources::name_of(value),
        }
    }

    pub fn names_of(&self, code: u32) -> impl Iterator<Item = &'a str> {
        (0..self.name_count(code)).map(move |choice| self.name(code, choice))
    }

    /// For each code, whether it has a name that `is_match`. `key` stands for that function in the memo.
    pub fn codes_where(&self, memo: &Memo, key: impl Hash, is_match: impl Fn(&str) -> bool) -> Vec<bool> {
        let mut matches = Vec::with_capacity(self.code_count());
        for dictionary in &self.dictionaries {
            let is_match = |value: &str| is_match(self.name_of(value));
            matches.extend_from_slice(&memo.by_code((&key, self.has_sources), dictionary, is_match));
        }
        matches.extend(self.names.iter().map(|name| is_match(name)));
        matches.extend(self.lists.iter().map(|list| list.iter().any(|name| is_match(name))));
        matches
    }
}
