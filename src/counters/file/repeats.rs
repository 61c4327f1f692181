//! Which rows of a file have been counted before.
//!
//! A file leaves a digest of its rows of each day, and one of those without a time. A digest is a sum of the hashes of
//! rows as they were read, so neither their order nor their spelling matters. A later file repeats the rows of a
//! day as far as their running sum is such a digest. That also finds an earlier file within one that has grown.
//!
//! An edit changes the sum. So each day also leaves the digests of a few single rows, which give an edited file away.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use siphasher::sip128::SipHasher13;

use crate::counters::count::Count;
use crate::time::{Step, Zone};

const SAMPLED_ROWS: usize = 4;

pub struct RepeatDetector {
    counter: i16,
    zone: Zone,
    days: HashMap<Option<i64>, Day>,
}

#[derive(Default)]
struct Day {
    sum: u128,
    rows: u64,
    /// So many of its first rows have been counted.
    repeated: u64,
    /// By [`RepeatDetector::is_repeat`].
    asked: u64,
    /// The smallest hashes of the rows that count now.
    sample: BTreeSet<u128>,
}

/// A row that has a time or an id. Any other is often equal to one of another day's.
pub struct SingleRow {
    pub digest: String,
    day: Option<i64>,
    hash: u128,
}

/// A day's rows up to one of them.
pub struct Prefix {
    pub digest: String,
    day: Option<i64>,
    rows: u64,
}

impl RepeatDetector {
    pub fn new(counter: i16, zone: Zone) -> Self {
        Self { counter, zone, days: HashMap::default() }
    }

    /// The first reading gives it every row.
    pub fn add(&mut self, count: &Count) -> Prefix {
        let start = self.day_of(count);
        let day = self.days.entry(start).or_default();
        day.sum = day.sum.wrapping_add(hash(count));
        day.rows += 1;
        Prefix { digest: digest(self.counter, "rows", day.sum), day: start, rows: day.rows }
    }

    pub fn note_known(&mut self, prefixes: &[Prefix], known: &HashSet<String>) {
        for prefix in prefixes.iter().filter(|prefix| known.contains(&prefix.digest)) {
            self.days.entry(prefix.day).or_default().repeated = prefix.rows;
        }
    }

    /// Whether the file has no row but repeats.
    pub fn are_all_repeats(&self) -> bool {
        self.days.values().all(|day| day.repeated == day.rows)
    }

    /// The second reading asks this of the same rows, in the same order.
    pub fn is_repeat(&mut self, count: &Count) -> bool {
        let day = self.days.entry(self.day_of(count)).or_default();
        day.asked += 1;
        day.asked <= day.repeated
    }

    pub fn single(&self, count: &Count) -> Option<SingleRow> {
        let hash = (count.at.is_some() || count.id.is_some()).then(|| hash(count))?;
        Some(SingleRow { digest: digest(self.counter, "row", hash), day: self.day_of(count), hash })
    }

    pub fn note_counted(&mut self, row: &SingleRow) {
        let sample = &mut self.days.entry(row.day).or_default().sample;
        sample.insert(row.hash);
        if sample.len() > SAMPLED_ROWS {
            sample.pop_last();
        }
    }

    /// Each with the day on which its rows count.
    pub fn into_digests(self, now: i64) -> impl Iterator<Item = (i64, String)> {
        let (counter, today) = (self.counter, Step::Day.floor(now, self.zone));
        self.days.into_iter().flat_map(move |(start, day)| {
            let sample = day.sample.into_iter().map(move |hash| digest(counter, "row", hash));
            sample.chain([digest(counter, "rows", day.sum)]).map(move |digest| (start.unwrap_or(today), digest))
        })
    }

    fn day_of(&self, count: &Count) -> Option<i64> {
        count.at.map(|at| Step::Day.floor(at, self.zone))
    }
}

/// Digests are stored and exported, so it has no key and never changes.
fn hash(count: &Count) -> u128 {
    let row = postcard::to_stdvec(&(&count.key, count.amount, count.at, &count.id)).expect("plain values");
    SipHasher13::new().hash(&row).as_u128()
}

fn digest(counter: i16, kind: &str, hash: u128) -> String {
    format!("{counter}:{kind}:{hash:032x}")
}
