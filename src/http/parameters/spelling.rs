//! A parameter's name, cut down to the words that it may stand for.

use crate::text::{cut, is_within_a_slip, words};

/// Room for the longest label with a prefix.
const NAME_BYTES: usize = 100;
/// These part a name, as in `not.country`, `labels[user]`, `amp;from` or an `=` that was escaped.
const SEPARATORS: [char; 6] = ['.', '[', ']', ':', ';', '='];
/// Words that qualify another, as in `date_from` and `countryCode`.
const PREFIXES: &str = "label labels filter not like exclude include only by id date time created last page entry exit";
const SUFFIXES: &str =
    "s id ids name code type by date time timestamp ts ms day count pv views in not ne eq like email";
/// These say little inside a longer name, such as `request_id`, `redirect_to` or `max_age`.
const WEAK_WORDS: &str = "id name type value min max size count first next take skip top unit at on to by not like q \
                          query include exclude host ip path url uri ref status format client source uid";
/// A name with one of these describes the request, as `client_version` and `cache_date` do.
const REQUEST_WORDS: &str = "cache bust buster nonce rand random version ver rev build trace token key secret auth \
                             signature sig callback redirect lang language locale refresh poll x ngrok spm";
/// With one of these, as in `not.page`, a name asks for something that the plain filter does not do.
const OPERATORS: &str = "not ne like exclude contains entry exit";
/// A shorter word is one slip away from too many others.
const TYPO_LETTERS: usize = 4;

pub struct Spelling {
    /// The whole name's letters, then those of each part.
    parts: Vec<String>,
    words: Vec<String>,
}

impl Spelling {
    pub fn of(name: &str) -> Self {
        let name = cut(name, NAME_BYTES);
        let mut parts = vec![letters(name)];
        if name.contains(SEPARATORS) {
            parts.extend(name.split(SEPARATORS).map(letters));
        }
        Self { parts, words: words(name) }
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

    /// Whether `name` stands in it word for word, as `user` does in `user_email` but not in `user_token`.
    pub fn is_about(&self, name: &str) -> bool {
        let wanted = words(name);
        let is_aside = |word: &String| is_among(REQUEST_WORDS, word) && !wanted.contains(word);
        let has_run = !wanted.is_empty() && self.words.windows(wanted.len()).any(|run| run == wanted);
        has_run && !self.words.iter().any(is_aside)
    }

    /// Its words that may tell what it asks for, each also without a final `s`.
    pub fn telling_words(&self) -> Vec<&str> {
        let mut telling = Vec::new();
        for word in &self.words {
            telling.push(word.as_str());
            telling.extend(word.strip_suffix('s'));
        }
        telling.retain(|word| !is_among(WEAK_WORDS, word));
        telling
    }

    pub fn describes_the_request(&self) -> bool {
        self.words.iter().any(|word| is_among(REQUEST_WORDS, word))
    }

    pub fn has_operator(&self) -> bool {
        self.words.iter().any(|word| is_among(OPERATORS, word))
    }

    pub fn is_typo_of(&self, name: &str) -> bool {
        let name = letters(name);
        name.len() >= TYPO_LETTERS && self.parts.iter().any(|part| is_within_a_slip(part, &name))
    }
}

/// Only the letters and digits, in lower case, so that `startAt` and `start_at` are one name.
pub fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// `list` has spaces between its words.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}
