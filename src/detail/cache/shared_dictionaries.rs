//! Gives a site's common values the same codes on all days. A query then works on each text once, not once a chunk.
//!
//! A shared dictionary only grows, and lives as long as a cached column uses it. Values for which it has no room stay
//! in their column's own dictionary.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::detail::columns::Column;
use crate::detail::dictionary::{Dictionary, SharedValues};
use crate::detail::text_column::{DictionaryBuilder, TextColumn};
use crate::ledger::SiteId;
use crate::simd::mapped;

/// Cached codes from this one on stand for a column's own values. So most codes fit in two bytes.
const FIRST_OWN_CODE: u32 = 1 << 15;
/// Each chunk adds only its commonest values, so that one day of rare values leaves room for later days.
const NEW_VALUES_PER_COLUMN: usize = 4096;
const MAX_VALUE_BYTES: usize = 256;
/// What a value takes beside its text, which is held twice.
const BYTES_PER_VALUE: usize = 64;

static VERSIONS: AtomicU64 = AtomicU64::new(0);

pub struct SharedDictionaries {
    live: Mutex<HashMap<(SiteId, Column), Weak<SharedDictionary>>>,
    free_bytes: Arc<AtomicUsize>,
}

pub struct SharedDictionary {
    state: Mutex<State>,
    /// Of all shared dictionaries.
    free_bytes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct State {
    values: DictionaryBuilder,
    bytes: usize,
    /// A copy of the first values, for readers.
    copy: Option<Arc<SharedValues>>,
}

impl SharedDictionaries {
    pub fn new(bytes: usize) -> Self {
        Self { live: Mutex::default(), free_bytes: Arc::new(bytes.into()) }
    }

    pub fn of(&self, site: SiteId, column: Column) -> Arc<SharedDictionary> {
        let mut live = self.live.lock();
        live.get(&(site, column)).and_then(Weak::upgrade).unwrap_or_else(|| {
            if live.len() == live.capacity() {
                live.retain(|_, dictionary| dictionary.strong_count() > 0);
            }
            let new = Arc::new(SharedDictionary { state: Mutex::default(), free_bytes: self.free_bytes.clone() });
            live.insert((site, column), Arc::downgrade(&new));
            new
        })
    }
}

impl SharedDictionary {
    /// The column's codes as they are cached, and the values that stay its own.
    pub fn encode(&self, texts: &TextColumn) -> (Vec<u32>, Dictionary) {
        let (mut state, mut own) = (self.state.lock(), Dictionary::default());
        let max_count = (state.values.code_count() + NEW_VALUES_PER_COLUMN).min(FIRST_OWN_CODE as usize);
        let cached_code = |value: &str| {
            state.values.find(value).unwrap_or_else(|| {
                let has_room = state.values.code_count() < max_count && value.len() <= MAX_VALUE_BYTES;
                let bytes = 2 * value.len() + BYTES_PER_VALUE;
                if has_room && self.take(bytes) {
                    state.bytes += bytes;
                    return state.values.code_of(value);
                }
                FIRST_OWN_CODE + own.push(value) - 1
            })
        };
        let by_code: Vec<u32> = texts.dictionary.values().map(cached_code).collect();
        drop(state);
        (texts.codes.iter().map(|code| by_code[*code as usize]).collect(), own)
    }

    fn take(&self, bytes: usize) -> bool {
        self.free_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(bytes)).is_ok()
    }

    pub fn code_count(&self) -> usize {
        self.state.lock().values.code_count()
    }

    /// Undoes [`Self::encode`], after which the dictionary had `code_count` codes.
    pub fn decode(&self, mut codes: Vec<u32>, mut own: Dictionary, code_count: usize) -> TextColumn {
        let shared = self.copy_of_at_least(code_count);
        if own.code_count() > 1 {
            let unused = FIRST_OWN_CODE - shared.values.code_count() as u32;
            codes = mapped(&codes, |code| if code >= FIRST_OWN_CODE { code.wrapping_sub(unused) } else { code });
        }
        own.shared = Some(shared);
        TextColumn { dictionary: own.into(), codes }
    }

    fn copy_of_at_least(&self, code_count: usize) -> Arc<SharedValues> {
        let State { values, copy, .. } = &mut *self.state.lock();
        copy.take_if(|copy| copy.values.code_count() < code_count);
        let new = || {
            let mut all = Dictionary::default();
            for code in 1..values.code_count() as u32 {
                all.push(values.value(code));
            }
            Arc::new(SharedValues { version: VERSIONS.fetch_add(1, Ordering::Relaxed), values: all })
        };
        copy.get_or_insert_with(new).clone()
    }
}

impl Drop for SharedDictionary {
    fn drop(&mut self) {
        self.free_bytes.fetch_add(self.state.get_mut().bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_keep_their_texts_whether_the_dictionary_has_room_or_not() {
        let mut random = fastrand::Rng::with_seed(1);
        for bytes in [0, 5000, 1 << 30] {
            let free_bytes = Arc::new(AtomicUsize::new(bytes));
            let shared = SharedDictionary { state: Mutex::default(), free_bytes: free_bytes.clone() };
            let mut cached = Vec::new();
            for _ in 0..10 {
                let text = |number: u32| if number.is_multiple_of(7) { String::new() } else { format!("/{number}") };
                let texts: Vec<String> = (0..7000).map(|_| text(random.u32(..200_000) >> random.u32(..2))).collect();
                let mut builder = DictionaryBuilder::default();
                let codes: Vec<u32> = texts.iter().map(|text| builder.code_of(text)).collect();
                let (codes, own) = shared.encode(&builder.column(codes.into_iter()));
                cached.push((texts, codes, own, shared.code_count()));
            }
            assert_eq!(shared.code_count() == FIRST_OWN_CODE as usize, bytes == 1 << 30);
            for (texts, codes, own, code_count) in cached {
                let column = shared.decode(codes, own, code_count);
                assert!(texts.iter().enumerate().all(|(position, text)| column.text(position) == text));
            }
            drop(shared);
            assert_eq!(free_bytes.load(Ordering::Relaxed), bytes);
        }
    }
}
