//! A segment is one file of the spool. This is its index in memory: which batches of which writers it holds.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use foldhash::HashMap;

use super::frame::Frame;
use super::payload::Stream;
use super::{frame, payload};

/// The numbers of one writer's first and last batch in a segment, and the size of its batches there.
pub struct Span {
    pub first: i64,
    pub last: i64,
    pub bytes: u64,
}

pub struct Segment {
    pub path: PathBuf,
    pub bytes: u64,
    /// A stream is removed from this map once all of its batches in the segment are saved.
    pub spans: HashMap<Stream, Span>,
    pub is_damaged: bool,
}

impl Segment {
    pub fn new(path: PathBuf) -> Self {
        Self { path, bytes: frame::HEADER.len() as u64, spans: HashMap::default(), is_damaged: false }
    }

    /// Fails on a file of a later release, which must be left as it is.
    pub fn read(path: PathBuf) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(&path)?);
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        frame::read_header(&mut file).map_err(named)?;
        let mut segment = Self::new(path);
        loop {
            let position = |payload: Vec<u8>| Some((payload::position(&payload)?, payload.len() as u64));
            match frame::read(&mut file)?.and_then(position) {
                Frame::Whole(((stream, sequence), bytes)) => segment.add(stream, sequence, bytes),
                Frame::Damaged => segment.is_damaged = true,
                Frame::End => return Ok(Self { bytes: file.get_ref().metadata()?.len(), ..segment }),
            }
        }
    }

    pub fn add(&mut self, stream: Stream, sequence: i64, bytes: u64) {
        let span = self.spans.entry(stream).or_insert(Span { first: sequence, last: sequence, bytes: 0 });
        span.last = sequence;
        span.bytes += bytes;
        self.bytes += bytes;
    }
}
