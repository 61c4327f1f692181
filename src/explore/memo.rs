//! Remembers what a question has worked out for each value of a shared dictionary, since its next table mostly has the
//! same one.

use std::any::Any;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;

use crate::detail::Dictionary;

/// A dictionary that is still growing has many versions, of which only the last is met again.
const MAX_MEMO_BYTES: usize = 8 << 20;
const MAX_CODE_SPACES: usize = 8;
const UNKNOWN: u32 = u32::MAX;

/// Shared by a question's threads.
#[derive(Default)]
pub struct Memo {
    hasher: RandomState,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    lists: HashMap<u64, Arc<dyn Any + Send + Sync>>,
    bytes: usize,
}

/// The codes of one column.
#[derive(Clone, Copy)]
pub struct CodeSpace {
    /// In all columns with the same key, the codes below `shared_count` mean the same.
    pub key: u64,
    pub shared_count: usize,
    pub count: usize,
}

/// The ids that one thread has given the codes of one dimension, such as the ids of their groups.
#[derive(Default)]
pub struct CodeIds(HashMap<u64, Vec<u32>>);

/// The ids of one column's codes.
pub struct Ids<'a>(&'a mut [u32]);

impl Memo {
    /// What `of_text` gives for each code's value. `key` must tell that function from all others of the question.
    pub fn by_code<T>(&self, key: impl Hash, dictionary: &Dictionary, of_text: impl Fn(&str) -> T) -> Arc<Vec<T>>
    where
        T: Copy + Send + Sync + 'static,
    {
        let Some(shared) = dictionary.shared() else { return Arc::new(dictionary.values().map(of_text).collect()) };
        let key = self.hasher.hash_one((key, shared.version, std::any::TypeId::of::<T>()));
        let known = self.known.lock().lists.get(&key).and_then(|list| list.clone().downcast().ok());
        let of_shared: Arc<Vec<T>> =
            known.unwrap_or_else(|| self.keep(key, shared.values.values().map(&of_text).collect()));
        if of_shared.len() == dictionary.code_count() {
            return of_shared;
        }
        Arc::new(of_shared.iter().copied().chain(dictionary.own_values().map(of_text)).collect())
    }

    fn keep<T: Send + Sync + 'static>(&self, key: u64, list: Vec<T>) -> Arc<Vec<T>> {
        let (mut known, list) = (self.known.lock(), Arc::new(list));
        if known.bytes > MAX_MEMO_BYTES {
            *known = Known::default();
        }
        known.bytes += size_of_val(&list[..]);
        known.lists.insert(key, list.clone());
        list
    }
}

impl CodeIds {
    pub fn of(&mut self, codes: CodeSpace) -> Ids<'_> {
        if self.0.len() > MAX_CODE_SPACES {
            self.0.clear();
        }
        let ids = self.0.entry(codes.key).or_default();
        ids.truncate(codes.shared_count);
        ids.resize(codes.count, UNKNOWN);
        Ids(ids)
    }
}

impl Ids<'_> {
    /// Calls `new` only if the code has no id yet.
    #[inline]
    pub fn get(&mut self, code: u32, new: impl FnOnce() -> u32) -> u32 {
        let id = &mut self.0[code as usize];
        if *id == UNKNOWN {
            std::hint::cold_path();
            *id = new();
        }
        *id
    }
}
