//! What a scan remembers about people, whose rows are spread over days and devices.
//!
//! Entries are divided into buckets by the leading bits of the person. A bucket has all entries of its people, and
//! usually fits in the CPU's cache. A log that outgrows its memory goes on in a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};

use super::pass::{Pass, too_many_rows};
use crate::detail::Shard;
use crate::error::{Error, Result};

const BUCKETS: usize = 512;
/// Entries are divided into buckets once there are this many.
const ENTRIES_PER_BATCH: usize = 1 << 15;
const WRITE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, packed)]
pub struct LogEntry<T> {
    pub person: u64,
    pub value: T,
}

/// The log of one thread.
pub struct PersonLog<T> {
    /// The entries since the last batch.
    recent: Vec<LogEntry<T>>,
    batches: Vec<Batch<T>>,
    /// Has older entries than `batches`.
    spill: Option<Spill>,
    convert: Option<Conversion<T>>,
    pass: Pass,
}

type Conversion<T> = Box<dyn Fn(&mut [LogEntry<T>]) + Send + Sync>;

/// Entries in order of bucket.
struct Batch<T> {
    entries: Vec<LogEntry<T>>,
    /// Where each bucket starts, and then the number of entries.
    starts: Vec<u32>,
}

struct Spill {
    file: File,
    /// Where each piece starts, and then the file's length, in entries. Each spill adds a piece for each bucket.
    starts: Vec<u64>,
}

impl<T: Pod> Batch<T> {
    fn bucket(&self, bucket: usize) -> &[LogEntry<T>] {
        &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

impl<T: Pod> PersonLog<T> {
    pub fn new(pass: &Pass) -> Self {
        Self { recent: Vec::new(), batches: Vec::new(), spill: None, convert: None, pass: pass.clone() }
    }

    /// The person must be in the pass.
    #[inline]
    pub fn push(&mut self, person: u64, value: T) {
        self.recent.push(LogEntry { person, value });
    }

    /// Pushes each of `count` entries that comes with `true`. Branch-free, which is faster for an unpredictable condition.
    #[inline]
    pub fn push_where(&mut self, count: usize, mut entry_at: impl FnMut(usize) -> (bool, u64, T)) {
        let mut length = self.recent.len();
        self.recent.resize(length + count, LogEntry::zeroed());
        let recent = &mut self.recent[..];
        for position in 0..count {
            let (is_wanted, person, value) = entry_at(position);
            recent[length] = LogEntry { person, value };
            length += usize::from(is_wanted);
        }
        self.recent.truncate(length);
    }

    /// To be called after each partition, or more often. Breaks if the pass is over its budget.
    pub fn check_budget(&mut self) -> ControlFlow<()> {
        if self.recent.len() < ENTRIES_PER_BATCH {
            return self.pass.spend(0);
        }
        self.end_batch();
        let bytes: usize = self.batches.iter().map(|batch| size_of_val(&batch.entries[..])).sum();
        if bytes > self.pass.bytes_per_log()
            && let Err(error) = self.spill(bytes)
        {
            tracing::debug!(%error, "a query needs more passes, as it cannot use the disk");
            return self.pass.spend_all();
        }
        self.pass.spend(0)
    }

    pub fn count(&self) -> usize {
        let spilled = self.spill.as_ref().map_or(0, |spill| spill.starts[spill.starts.len() - 1] as usize);
        spilled + self.recent.len() + self.batches.iter().map(|batch| batch.entries.len()).sum::<usize>()
    }

    /// Changes each value as it is read.
    pub fn converted(self, convert: impl Fn(T) -> T + Send + Sync + 'static) -> Self {
        let all =
            move |entries: &mut [LogEntry<T>]| entries.iter_mut().for_each(|entry| entry.value = convert(entry.value));
        Self { convert: Some(Box::new(all)), ..self }
    }

    fn end_batch(&mut self) {
        let (entries, starts) = counting_sort(&self.recent, BUCKETS, bucket_within(self.pass.people));
        self.batches.push(Batch { entries, starts });
        self.recent.clear();
        self.recent.shrink_to(4 * ENTRIES_PER_BATCH);
    }

    fn spill(&mut self, bytes: usize) -> io::Result<()> {
        let folder = self.pass.take_disk_space(bytes).ok_or(io::ErrorKind::QuotaExceeded)?;
        let Spill { file, starts } = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill { file: tempfile::tempfile_in(folder)?, starts: vec![0] }),
        };
        let (mut writer, mut end) = (BufWriter::with_capacity(WRITE_BYTES, file), starts[starts.len() - 1]);
        for bucket in 0..BUCKETS {
            for entries in self.batches.iter().map(|batch| batch.bucket(bucket)) {
                writer.write_all(bytemuck::cast_slice(entries))?;
                end += entries.len() as u64;
            }
            starts.push(end);
        }
        self.batches.clear();
        writer.flush()
    }

    /// Adds the bucket's entries to `entries`, oldest first.
    fn read(&self, bucket: usize, entries: &mut Vec<LogEntry<T>>) -> Result<()> {
        let (first, entry_bytes) = (entries.len(), size_of::<LogEntry<T>>());
        if let Some(Spill { file, starts }) = &self.spill {
            for piece in starts.array_windows().skip(bucket).step_by(BUCKETS).map(|[start, end]| *start..*end) {
                let (before, length) = (entries.len(), (piece.end - piece.start) as usize);
                if (before + length) * entry_bytes > self.pass.budget {
                    return Err(too_many_rows());
                }
                entries.resize(before + length, LogEntry::zeroed());
                let into = bytemuck::cast_slice_mut(&mut entries[before..]);
                file.read_exact_at(into, piece.start * entry_bytes as u64).map_err(Error::internal)?;
            }
        }
        self.batches.iter().for_each(|batch| entries.extend_from_slice(batch.bucket(bucket)));
        self.convert.iter().for_each(|convert| convert(&mut entries[first..]));
        Ok(())
    }
}

fn bucket_within(shard: Shard) -> impl Fn(u64) -> usize {
    let shift = u64::BITS - (shard.last() - shard.first()).leading_zeros() - BUCKETS.ilog2();
    move |person| (person >> shift) as usize % BUCKETS
}

/// A stable sort by a number below `count`. Also gives where each number's entries start, and then how many there are.
#[inline]
fn counting_sort<T: Pod>(
    entries: &[LogEntry<T>],
    count: usize,
    number_of: impl Fn(u64) -> usize,
) -> (Vec<LogEntry<T>>, Vec<u32>) {
    let (mut starts, mut sum) = (vec![0u32; count + 1], 0);
    entries.iter().for_each(|entry| starts[number_of(entry.person) + 1] += 1);
    // Each number's start stands one place later, where placing its entries turns it into the next number's start.
    for start in &mut starts {
        (*start, sum) = (sum, sum + *start);
    }
    let mut sorted = entries.to_vec();
    for entry in entries {
        let position = &mut starts[number_of(entry.person) + 1];
        sorted[*position as usize] = *entry;
        *position += 1;
    }
    (sorted, starts)
}

/// Passes each person's entries to `consume`, in rising order of people. They are in a stable order of `key`.
#[inline]
pub fn by_person<T: Pod, K: Ord>(
    entries: &[LogEntry<T>],
    key: impl Fn(T) -> K,
    mut consume: impl FnMut(u64, &[LogEntry<T>]),
) {
    // Pseudonyms are spread evenly, so their leading bits nearly sort them.
    let widen =
        |(least, greatest): (u64, u64), entry: &LogEntry<T>| (least.min(entry.person), greatest.max(entry.person));
    let (least, greatest) = entries.iter().fold((u64::MAX, 0), widen);
    let count = (entries.len() + 1).next_power_of_two();
    let shift = (u64::BITS - greatest.saturating_sub(least).leading_zeros()).saturating_sub(count.ilog2());
    let slot_of = |person: u64| ((person - least) >> shift) as usize;
    let (mut sorted, _) = counting_sort(entries, count, slot_of);
    for near in sorted.chunk_by_mut(|a, b| slot_of(a.person) == slot_of(b.person)) {
        near.sort_by_key(|entry| (entry.person, key(entry.value)));
        near.chunk_by(|a, b| a.person == b.person).for_each(|own| consume(own[0].person, own));
    }
}

/// Calls `consume` with the entries of each bucket. A person's entries from one partition come in the order in which
/// they were pushed. Each thread has a state of its own. They are returned in order of people.
pub fn by_bucket<T, S>(
    mut logs: Vec<PersonLog<T>>,
    threads: usize,
    consume: impl Fn(&mut S, &[LogEntry<T>]) + Sync,
) -> Result<Vec<S>>
where
    T: Pod + Sync,
    S: Default + Send,
{
    logs.iter_mut().for_each(PersonLog::end_batch);
    let read = |buckets: Range<usize>| {
        let (mut state, mut entries) = (S::default(), Vec::new());
        for bucket in buckets {
            entries.clear();
            logs.iter().try_for_each(|log| log.read(bucket, &mut entries))?;
            if !entries.is_empty() {
                consume(&mut state, &entries);
            }
        }
        Ok(state)
    };
    let threads = threads.min(logs.iter().map(PersonLog::count).sum::<usize>() / ENTRIES_PER_BATCH + 1);
    let part = |thread: usize| BUCKETS * thread / threads..BUCKETS * (thread + 1) / threads;
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || read(part(thread)))).collect();
        let later = others.into_iter().map(|thread| thread.join().expect("a thread that does not panic"));
        [read(part(0))].into_iter().chain(later).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::detail::DiskSpace;

    fn pass(disk_bytes: u64) -> Pass {
        let disk = DiskSpace { folder: std::env::temp_dir(), bytes: disk_bytes };
        Pass::within(Shard::ALL, 2, 1 << 20, Some(disk))
    }

    #[test]
    fn each_person_has_their_entries_in_order_however_many_were_on_the_disk() {
        let (mut random, pass) = (fastrand::Rng::with_seed(1), pass(1 << 30));
        let (mut logs, mut expected) = (Vec::new(), BTreeMap::<u64, Vec<u32>>::new());
        for count in [0, 10, 150_000] {
            let mut log = PersonLog::new(&pass).converted(|value| value + 1);
            for _ in 0..count {
                let (person, value) = (fastrand::Rng::with_seed(random.u64(..40_000)).u64(..), random.u32(..1000));
                log.push(person, value);
                expected.entry(person).or_default().push(value + 1);
                assert!(log.check_budget().is_continue());
            }
            logs.push(log);
        }
        assert!(logs[2].spill.as_ref().is_some_and(|spill| spill.starts.len() > 2 * BUCKETS));
        let add = |found: &mut Vec<(u64, Vec<u32>)>, entries: &[LogEntry<u32>]| {
            by_person(
                entries,
                |_| (),
                |person, own| found.push((person, own.iter().map(|entry| entry.value).collect())),
            );
        };
        assert!(by_bucket(logs, 2, add).unwrap().concat() == Vec::from_iter(expected));
    }

    #[test]
    fn a_log_stops_without_disk_space_and_one_huge_person_is_refused() {
        let fill = |log: &mut PersonLog<u32>| {
            (0..150_000).try_for_each(|value| {
                log.push(7, value);
                log.check_budget()
            })
        };
        assert!(fill(&mut PersonLog::new(&pass(1 << 20))).is_break());
        let mut log = PersonLog::new(&pass(1 << 30));
        assert!(fill(&mut log).is_continue());
        assert!(by_bucket(vec![log], 1, |(), _| {}).is_err_and(|error| error.code == too_many_rows().code));
    }
}
