//! Reads the batches that a replay wants, a bounded part at a time.

use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use foldhash::HashMap;

use super::frame::Frame;
use super::payload::Stream;
use super::{frame, payload};
use crate::ledger::Registry;
use crate::ledger::log_entry::Entry;

/// A replay takes one transaction for each site in a part, so parts are large.
const EVENTS_AT_ONCE: usize = 20_000;
const BYTES_AT_ONCE: usize = 4 << 20;

pub struct Reader {
    /// The numbers of the batches to read, by stream. A stream that is removed from the map is read no further.
    pub wanted: HashMap<Stream, RangeInclusive<i64>>,
    /// The files to read, each with its length when the replay began.
    files: std::vec::IntoIter<(PathBuf, u64)>,
    open: Option<Take<BufReader<File>>>,
    /// Each stream's latest frame, which the next one may replace.
    latest: HashMap<Stream, Entry>,
    /// The files in which some frame could not be read.
    pub damaged: Vec<PathBuf>,
    /// The path of the open file.
    path: PathBuf,
    registry: Registry,
}

impl Reader {
    pub fn new(wanted: HashMap<Stream, RangeInclusive<i64>>, files: Vec<(PathBuf, u64)>, registry: Registry) -> Self {
        let (files, latest) = (files.into_iter(), HashMap::default());
        Self { wanted, files, open: None, latest, damaged: Vec::new(), path: PathBuf::new(), registry }
    }

    /// The next part, with each stream's batches in order. It is empty at the end.
    pub fn next_entries(&mut self) -> io::Result<Vec<Entry>> {
        let (mut entries, mut events, mut bytes) = (Vec::new(), 0, 0);
        while entries.is_empty() || (events < EVENTS_AT_ONCE && bytes < BYTES_AT_ONCE) {
            let Some((stream, entry, length)) = self.next_frame()? else {
                entries.extend(self.latest.drain().map(|(_, entry)| entry));
                break;
            };
            (events, bytes) = (events + entry.batch.events.len().max(1), bytes + length);
            let mark = entry.batch.mark;
            entries.extend(self.latest.insert(stream, entry).filter(|before| before.batch.mark != mark));
        }
        Ok(entries)
    }

    fn next_frame(&mut self) -> io::Result<Option<(Stream, Entry, usize)>> {
        while !self.wanted.is_empty() {
            let Some(file) = &mut self.open else {
                let Some((path, length)) = self.files.next() else { break };
                self.open(path, length)?;
                continue;
            };
            let wanted = |payload: Vec<u8>| {
                let (stream, sequence) = payload::position(&payload)?;
                if !self.wanted.get(&stream).is_some_and(|wanted| wanted.contains(&sequence)) {
                    return Some(None);
                }
                Some(Some((stream, payload::decode(&payload, self.registry)?, payload.len())))
            };
            match frame::read(file)?.and_then(wanted) {
                Frame::Whole(None) => {}
                Frame::Whole(frame) => return Ok(frame),
                Frame::Damaged => self.damaged.push(self.path.clone()),
                Frame::End => self.open = None,
            }
        }
        Ok(None)
    }

    fn open(&mut self, path: PathBuf, length: u64) -> io::Result<()> {
        let mut file = match File::open(&path) {
            // The segment has been saved and deleted since the replay began.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            file => BufReader::new(file?).take(length),
        };
        frame::read_header(&mut file)?;
        (self.open, self.path) = (Some(file), path);
        Ok(())
    }
}
