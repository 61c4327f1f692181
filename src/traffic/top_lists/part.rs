//! The settled or the recent days of a top list, read through the cache: their leading keys, and any key's tallies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::buckets::{BucketSet, SKETCH_ROWS, daily_readers};
use super::counts::{Counts, RankedKey};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{CachedRange, Figures, HeapSize, Series, Snapshot, Tally};
use crate::normalize::Search;
use crate::series;

/// The keys that a head holds: as many as two days have under the default cap, and some more.
const HEAD_KEYS: usize = 25_000;
/// A head also ends once its keys take this much.
const HEAD_BYTES: usize = 2 << 20;

pub(super) struct Part {
    series: Series,
    cached: CachedRange,
    /// Whether a key's days must stay apart. That is so for recent articles: a day's readers may be partly unsaved.
    keeps_days: bool,
    /// Read when the cache first lacks a key.
    sketch_buckets: Option<BucketSet>,
}

/// The keys that rank first, by falling count and then by key. They are kept in no order.
pub(super) struct Head {
    pub keys: Vec<RankedKey>,
    /// The highest count of a key outside the head, if there is one.
    pub highest_left_out: Option<i64>,
    /// The number of keys that the part has in all.
    pub all_keys: usize,
}

#[derive(Default)]
struct HeadBuilder {
    /// The key that ranks last is on top.
    keys: BinaryHeap<(Reverse<i64>, String)>,
    bytes: usize,
    highest_left_out: Option<i64>,
    all_keys: usize,
}

/// What a part has of one key.
#[derive(Default)]
pub(super) struct KeyTallies {
    pub count: i64,
    /// The readers of an article's days that are not in `tallies`.
    pub readers: i64,
    pub tallies: Vec<Tally>,
    /// Imported keys may have a count of 0.
    pub is_listed: bool,
}

impl HeadBuilder {
    /// Keys must come in order, so that each ranks behind all earlier ones of its count.
    fn add(&mut self, RankedKey { key, count }: RankedKey) {
        self.all_keys += 1;
        if Some(count) <= self.highest_left_out {
            return;
        }
        self.bytes += key.len();
        self.keys.push((Reverse(count), key));
        while (self.keys.len() > HEAD_KEYS || self.bytes > HEAD_BYTES)
            && let Some((Reverse(count), key)) = self.keys.pop()
        {
            self.bytes -= key.len();
            self.highest_left_out = Some(count);
        }
    }

    fn finish(self) -> Head {
        let mut keys = Vec::from_iter(self.keys.into_iter().map(|(Reverse(count), key)| RankedKey { key, count }));
        keys.shrink_to_fit();
        Head { keys, highest_left_out: self.highest_left_out, all_keys: self.all_keys }
    }
}

impl HeapSize for Head {
    fn heap_size(&self) -> usize {
        self.keys.capacity() * size_of::<RankedKey>() + self.keys.iter().map(|row| row.key.capacity()).sum::<usize>()
    }
}

impl HeapSize for KeyTallies {
    fn heap_size(&self) -> usize {
        self.tallies.heap_size()
    }
}

impl Part {
    pub fn new(snapshot: &Snapshot, series: Series, cached: CachedRange) -> Self {
        let keeps_days = series == series::ARTICLES && cached.range.to > snapshot.first_recent_day(series);
        Self { series, cached, keeps_days, sketch_buckets: None }
    }

    /// The most tallies that [`tallies`](Self::tallies) gives for a key.
    pub fn tallies_per_key(&self) -> usize {
        if self.keeps_days { self.cached.days } else { 1 }
    }

    pub async fn head(&self, snapshot: &mut Snapshot, search: Option<&Search>) -> Result<Arc<Head>> {
        let load = async {
            let matches = |key: &str| search.is_none_or(|search| search.matches(key));
            let counts = Counts::saved(snapshot, self.series, self.cached.range, &matches).await?;
            let mut head = HeadBuilder::default();
            counts.for_each(snapshot, |sum| head.add(sum)).await?;
            Ok(head.finish())
        };
        self.cached.get_or_load(search.map(Search::pattern), load).await
    }

    /// An entry for each key, in their order. Missing keys are read in groups, so that few sketches are in memory at once.
    pub async fn tallies(&mut self, snapshot: &mut Snapshot, keys: &[&str]) -> Result<Vec<Arc<KeyTallies>>> {
        // Where days stay apart depends on what is unsaved, so it is part of the name.
        let (series, keeps_days) = (self.series, self.keeps_days);
        let mut found: Vec<Option<Arc<KeyTallies>>> =
            keys.iter().map(|key| self.cached.get((key, keeps_days))).collect();
        let missing: Vec<usize> = (0..keys.len()).filter(|position| found[*position].is_none()).collect();
        if !missing.is_empty() {
            let buckets = match &mut self.sketch_buckets {
                Some(buckets) => buckets,
                unread => unread.insert(BucketSet::with_sketches(snapshot, series, self.cached.range).await?),
            };
            for group in missing.chunks((SKETCH_ROWS / buckets.buckets.len().max(1)).max(1)) {
                let names: Vec<&str> = group.iter().map(|position| keys[*position]).collect();
                let mut by_key = buckets.tallies(snapshot, &names).await?;
                let read: Vec<Vec<Tally>> = names.iter().map(|key| by_key.remove(*key).unwrap_or_default()).collect();
                let merge = move || -> Result<Vec<KeyTallies>> {
                    read.into_iter().map(|tallies| KeyTallies::of(series, tallies, keeps_days)).collect()
                };
                for (&position, merged) in group.iter().zip(run_blocking(merge).await?) {
                    found[position] = Some(self.cached.insert((keys[position], keeps_days), merged));
                }
            }
        }
        Ok(found.into_iter().flatten().collect())
    }
}

impl KeyTallies {
    fn of(series: Series, mut tallies: Vec<Tally>, keeps_days: bool) -> Result<Self> {
        let (count, is_listed) = (tallies.iter().map(|tally| tally.count).sum(), !tallies.is_empty());
        let mut readers = 0;
        if series == series::ARTICLES && !keeps_days {
            readers = daily_readers(&std::mem::take(&mut tallies))?;
        } else if tallies.len() > 1 && !keeps_days {
            tallies = vec![Figures::of(&tallies)?.pack(0)];
        }
        tallies.shrink_to_fit();
        Ok(Self { count, readers, tallies, is_listed })
    }
}
