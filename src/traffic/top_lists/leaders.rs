//! Ranks a top list from the heads of its parts, with Fagin's threshold method.
//!
//! A key's count is at least what the heads and the unsaved tallies show. It is at most that, plus the highest count left
//! out of each head that lacks the key. Only keys that could lead by the upper bound are looked up.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::buckets::SKETCH_ROWS;
use super::counts::RankedKey;
use super::part::{Head, Part};
use crate::error::Result;
use crate::ledger::{Series, Snapshot};
use crate::normalize::Search;

/// All that is known of a list's counts without a lookup.
pub(super) struct Leaders {
    /// One for each part.
    heads: Vec<Arc<Head>>,
    unsaved: Vec<RankedKey>,
}

#[derive(Clone, Copy, Default)]
struct Known {
    count: i64,
    /// Whether `count` includes the settled part, and the recent one.
    has_part: [bool; 2],
}

impl Leaders {
    pub async fn read(
        snapshot: &mut Snapshot,
        series: Series,
        parts: &[Part],
        search: Option<&Search>,
    ) -> Result<Self> {
        let mut heads = Vec::new();
        for part in parts {
            heads.push(part.head(snapshot, search).await?);
        }
        let unsaved = snapshot.unsaved(series).filter(|tally| search.is_none_or(|search| search.matches(&tally.key)));
        Ok(Self {
            heads,
            unsaved: unsaved.map(|tally| RankedKey { key: tally.key.clone(), count: tally.count }).collect(),
        })
    }

    /// The first `wanted` keys of the list, by falling count and then by key. `None` if the heads are too short to tell.
    pub async fn first(
        &self,
        snapshot: &mut Snapshot,
        parts: &mut [Part],
        wanted: usize,
    ) -> Result<Option<Vec<RankedKey>>> {
        let cut = self.cut_heads();
        if cut.iter().any(|(part, _)| self.heads[*part].keys.len() < wanted) {
            return Ok(None);
        }
        let mut keys = self.known();
        if !cut.is_empty() {
            let threshold = keys.select_nth_unstable_by_key(wanted - 1, |(_, known)| Reverse(known.count)).1.1.count;
            let most = |known: &Known| {
                known.count + cut.iter().filter(|(part, _)| !known.has_part[*part]).map(|(_, most)| most).sum::<i64>()
            };
            // With only one head cut, a key that nothing shows ranks behind all of that head.
            if cut.len() > 1 && most(&Known::default()) >= threshold {
                return Ok(None);
            }
            keys.retain(|(_, known)| most(known) >= threshold);
        }
        for (part, _) in cut {
            complete(snapshot, &mut parts[part], part, &mut keys).await?;
        }
        let mut keys: Vec<(Reverse<i64>, &str)> =
            keys.iter().map(|(key, known)| (Reverse(known.count), *key)).collect();
        if keys.len() > wanted {
            keys.select_nth_unstable(wanted);
            keys.truncate(wanted);
        }
        keys.sort_unstable();
        Ok(Some(keys.into_iter().map(|(Reverse(count), key)| RankedKey { key: key.to_owned(), count }).collect()))
    }

    /// All keys of the list, in no order. `None` if a head is cut.
    pub fn all_keys(&self) -> Option<impl Iterator<Item = &str>> {
        self.cut_heads().is_empty().then(|| self.known().into_iter().map(|(key, _)| key))
    }

    /// The number of keys in the list. `None` if more than one head is cut.
    pub async fn key_count(&self, snapshot: &mut Snapshot, parts: &mut [Part]) -> Result<Option<usize>> {
        let mut keys = self.known();
        match self.cut_heads()[..] {
            [] => Ok(Some(keys.len())),
            [(part, _)] => {
                let unlisted = complete(snapshot, &mut parts[part], part, &mut keys).await?;
                Ok(Some(self.heads[part].all_keys + unlisted))
            }
            _ => Ok(None),
        }
    }

    /// The position of each part whose head lacks some keys, and the highest count that those can have.
    fn cut_heads(&self) -> Vec<(usize, i64)> {
        self.heads.iter().enumerate().filter_map(|(part, head)| Some((part, head.highest_left_out?))).collect()
    }

    fn known(&self) -> Vec<(&str, Known)> {
        let mut keys: HashMap<&str, Known> = HashMap::default();
        keys.reserve(self.heads.iter().map(|head| head.keys.len()).sum());
        for (part, head) in self.heads.iter().enumerate() {
            for RankedKey { key, count } in &head.keys {
                let known = keys.entry(key).or_default();
                known.count += count;
                known.has_part[part] = true;
            }
        }
        self.unsaved.iter().for_each(|RankedKey { key, count }| keys.entry(key).or_default().count += count);
        keys.into_iter().collect()
    }
}

/// Adds the counts that the keys have in a part, beyond its head. Gives the number of keys that the part lacks.
async fn complete(
    snapshot: &mut Snapshot,
    part: &mut Part,
    position: usize,
    keys: &mut [(&str, Known)],
) -> Result<usize> {
    let mut lacking: Vec<&mut (&str, Known)> = keys.iter_mut().filter(|(_, known)| !known.has_part[position]).collect();
    // In this order, neighbouring lookups share the pages of the index.
    lacking.sort_unstable_by_key(|(key, _)| *key);
    let mut unlisted = 0;
    for group in lacking.chunks_mut((SKETCH_ROWS / part.tallies_per_key()).max(1)) {
        let names: Vec<&str> = group.iter().map(|(key, _)| *key).collect();
        for ((_, known), saved) in group.iter_mut().zip(part.tallies(snapshot, &names).await?) {
            known.count += saved.count;
            unlisted += usize::from(!saved.is_listed);
        }
    }
    Ok(unlisted)
}
