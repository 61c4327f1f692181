//! The file that holds the cache's large values.
//!
//! It has no name, so it ends with the process, and no backup or later release ever meets it. The system's page cache
//! keeps as much of it in memory as nothing else needs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

pub const PAGE_BYTES: usize = 16 << 10;

pub struct CacheFile {
    file: File,
    max_pages: u32,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    /// The file has this many.
    count: u32,
    /// The lowest are used first, which keeps most values in one piece.
    free: BTreeSet<u32>,
}

/// Some bytes in the file. Their pages are free again once this is dropped.
pub struct Extent {
    file: Arc<CacheFile>,
    pages: Box<[u32]>,
}

impl CacheFile {
    pub fn create(folder: &Path, max_bytes: u64) -> io::Result<Arc<Self>> {
        let max_pages = u32::try_from(max_bytes / PAGE_BYTES as u64).unwrap_or(u32::MAX);
        Ok(Arc::new(Self { file: tempfile::tempfile_in(folder)?, max_pages, pages: Mutex::default() }))
    }

    /// `None` if the file or the disk is full.
    pub fn write(self: &Arc<Self>, bytes: &[u8]) -> Option<Extent> {
        let extent = Extent { file: self.clone(), pages: self.allocate(bytes.len().div_ceil(PAGE_BYTES))? };
        extent.pieces(0..bytes.len()).try_for_each(|(at, piece)| self.file.write_all_at(&bytes[piece], at)).ok()?;
        Some(extent)
    }

    fn allocate(&self, wanted: usize) -> Option<Box<[u32]>> {
        let Pages { count, free } = &mut *self.pages.lock();
        if wanted > free.len() + (self.max_pages - *count) as usize {
            return None;
        }
        let new = *count..*count + wanted.saturating_sub(free.len()) as u32;
        *count = new.end;
        Some(std::iter::from_fn(|| free.pop_first()).chain(new).take(wanted).collect())
    }
}

impl Extent {
    pub fn bytes(&self) -> usize {
        self.pages.len() * PAGE_BYTES
    }

    /// Fills `into` with the bytes from `start` on.
    pub fn read(&self, start: usize, into: &mut [u8]) -> io::Result<()> {
        let mut pieces = self.pieces(start..start + into.len());
        pieces.try_for_each(|(at, piece)| {
            self.file.file.read_exact_at(&mut into[piece.start - start..piece.end - start], at)
        })
    }

    /// Divides some of the bytes into pieces that are consecutive in the file, and gives each with its offset there.
    fn pieces(&self, wanted: Range<usize>) -> impl Iterator<Item = (u64, Range<usize>)> {
        let mut end = 0;
        self.pages.chunk_by(|page, next| page + 1 == *next).filter_map(move |pages| {
            let start = end;
            end += pages.len() * PAGE_BYTES;
            let piece = start.max(wanted.start)..end.min(wanted.end);
            (!piece.is_empty()).then(|| (u64::from(pages[0]) * PAGE_BYTES as u64 + (piece.start - start) as u64, piece))
        })
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.file.pages.lock().free.extend(&self.pages);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_bytes_while_others_come_and_go() {
        const PAGES: usize = 20;
        let file = CacheFile::create(&std::env::temp_dir(), (PAGES * PAGE_BYTES) as u64).unwrap();
        let (mut random, mut held, mut refusals) = (fastrand::Rng::with_seed(1), Vec::<(Extent, Vec<u8>)>::new(), 0);
        for _ in 0..200 {
            let mut bytes = vec![0; random.usize(1..5 * PAGE_BYTES)];
            random.fill(&mut bytes);
            let used: usize = held.iter().map(|(extent, _)| extent.bytes()).sum();
            let extent = file.write(&bytes);
            assert_eq!(extent.is_some(), used + bytes.len() <= PAGES * PAGE_BYTES);
            match extent {
                Some(extent) => held.push((extent, bytes)),
                None => {
                    refusals += 1;
                    held.swap_remove(random.usize(..held.len()));
                }
            }
            for (extent, bytes) in &held {
                let start = random.usize(..bytes.len());
                let mut read = vec![0; random.usize(..=bytes.len() - start)];
                extent.read(start, &mut read).unwrap();
                assert!(read == bytes[start..start + read.len()]);
            }
        }
        assert!(refusals > 0);
        assert!(file.file.metadata().unwrap().len() <= (PAGES * PAGE_BYTES) as u64);
    }
}
