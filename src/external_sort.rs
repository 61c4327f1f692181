//! An external merge sort, for items that do not fit in memory.
//!
//! Items are sorted in memory in runs. Each full run is written to an unnamed temporary file, in compressed blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::vec;

use serde::Serialize;
use serde::de::DeserializeOwned;

const RUN_BYTES: usize = 16 << 20;
/// The merge keeps one block in memory for each run that it is partway through. For a log that is already in order of
/// time, that is one or two runs.
const BLOCK_BYTES: usize = 32 << 10;

/// Push all items, then pop them in ascending order.
pub struct ExternalSort<T> {
    file: Option<File>,
    runs: Vec<Run<T>>,
    /// The smallest remaining item of each run, with the run's index.
    heads: BinaryHeap<Reverse<(T, usize)>>,
    buffer: Vec<T>,
    buffer_bytes: usize,
    run_bytes: usize,
    pushed: u64,
}

struct Run<T> {
    /// The run's items that are in memory.
    items: vec::IntoIter<T>,
    /// The range of the file that holds the run's remaining blocks. Each block starts with its compressed and
    /// uncompressed lengths.
    start: u64,
    end: u64,
}

impl<T: Ord> Default for ExternalSort<T> {
    fn default() -> Self {
        Self::with_runs_of(RUN_BYTES)
    }
}

impl<T: Ord> ExternalSort<T> {
    /// Items are sorted in memory until they take `run_bytes`.
    pub fn with_runs_of(run_bytes: usize) -> Self {
        let (runs, heads, buffer) = Default::default();
        Self { file: None, runs, heads, buffer, buffer_bytes: 0, run_bytes, pushed: 0 }
    }
}

impl<T: Ord + Serialize + DeserializeOwned> ExternalSort<T> {
    /// `bytes` is the memory that the item takes.
    pub fn push(&mut self, bytes: usize, item: T) -> anyhow::Result<()> {
        self.buffer.push(item);
        self.buffer_bytes += bytes;
        self.pushed += 1;
        if self.buffer_bytes >= self.run_bytes { self.spill() } else { Ok(()) }
    }

    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    /// Removes the smallest remaining item.
    pub fn pop(&mut self) -> anyhow::Result<Option<T>> {
        if !self.buffer.is_empty() {
            let items = self.begin_run();
            self.runs.push(Run { items, start: 0, end: 0 });
        }
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let Reverse((least, index)) = &mut *head;
        let run = &mut self.runs[*index];
        if run.items.len() == 0 {
            run.items = match &self.file {
                Some(file) if run.start < run.end => read_block(file, &mut run.start)?.into_iter(),
                _ => vec::IntoIter::default(),
            };
        }
        Ok(Some(match run.items.next() {
            Some(next) => std::mem::replace(least, next),
            None => PeekMut::pop(head).0.0,
        }))
    }

    /// Sorts the buffer into a new run. Its smallest item goes into `heads`, and the rest are returned in order.
    fn begin_run(&mut self) -> vec::IntoIter<T> {
        self.buffer.sort_unstable();
        self.buffer_bytes = 0;
        let mut items = std::mem::take(&mut self.buffer).into_iter();
        self.heads.extend(items.next().map(|first| Reverse((first, self.runs.len()))));
        items
    }

    /// Writes the buffer to the file as a new run.
    fn spill(&mut self) -> anyhow::Result<()> {
        let mut items = self.begin_run();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        let (mut compressor, mut block) = (zstd::bulk::Compressor::new(1)?, Vec::new());
        while let Some(item) = items.next() {
            block = postcard::to_extend(&item, block)?;
            if block.len() >= BLOCK_BYTES || items.len() == 0 {
                let packed = compressor.compress(&block)?;
                let lengths = [packed.len(), block.len()].map(|length| (length as u32).to_le_bytes());
                file.write_all(&[lengths.as_flattened(), &packed].concat())?;
                block.clear();
            }
        }
        self.runs.push(Run { items: vec::IntoIter::default(), start, end: file.stream_position()? });
        Ok(())
    }
}

/// Reads the block at `start`, and moves `start` past it.
fn read_block<T: DeserializeOwned>(file: &File, start: &mut u64) -> anyhow::Result<Vec<T>> {
    let mut read = |bytes: &mut [u8]| -> io::Result<()> {
        file.read_exact_at(bytes, *start)?;
        *start += bytes.len() as u64;
        Ok(())
    };
    let mut lengths = [[0; 4]; 2];
    read(lengths.as_flattened_mut())?;
    let [packed, unpacked] = lengths.map(|length| u32::from_le_bytes(length) as usize);
    let mut packed = vec![0; packed];
    read(&mut packed)?;
    let block = zstd::bulk::decompress(&packed, unpacked)?;
    let (mut items, mut rest) = (Vec::new(), block.as_slice());
    while !rest.is_empty() {
        let (item, after) = postcard::take_from_bytes(rest)?;
        items.push(item);
        rest = after;
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_in_order_from_any_number_of_runs() {
        let mut random = fastrand::Rng::with_seed(3);
        for (count, per_run) in [(0, 1), (5, 1), (7, 100), (30_000, 10_000), (30_001, 7_000)] {
            let mut items: Vec<u64> = (0..count).map(|_| random.u64(..) >> random.u32(..64)).collect();
            let mut sorter = ExternalSort::default();
            items.iter().for_each(|item| sorter.push(RUN_BYTES.div_ceil(per_run), *item).unwrap());
            items.sort_unstable();
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| sorter.pop().unwrap())), items);
        }
    }
}
