//! A segment is one file of the spool. This is its index in memory: which batches of which writers it holds.

use std::fs;
use std::io;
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
    /// Where its last whole frame ends.
    pub bytes: u64,
    /// The rest of the file: zeros, and after a crash perhaps a torn frame.
    pub padding: u64,
    /// A stream is removed from this map once all of its batches in the segment are saved.
    pub spans: HashMap<Stream, Span>,
    pub is_damaged: bool,
}

impl Segment {
    pub fn new(path: PathBuf) -> Self {
        Self { path, bytes: frame::HEADER.len() as u64, padding: 0, spans: HashMap::default(), is_damaged: false }
    }

    /// Fails on a file of a later release, which must be left as it is.
    pub fn read(path: PathBuf) -> io::Result<Self> {
        let whole = fs::read(&path)?;
        let mut rest = whole.as_slice();
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        frame::read_header(&mut rest).map_err(named)?;
        let (mut segment, mut end) = (Self::new(path), whole.len() - rest.len());
        loop {
            let start = whole.len() - rest.len();
            let position = |payload: Vec<u8>| Some((payload::position(&payload)?, payload.len() as u64));
            match frame::read(&mut rest)?.and_then(position) {
                Frame::Whole(((stream, sequence), bytes)) => {
                    segment.add(stream, sequence, bytes);
                    end = whole.len() - rest.len();
                }
                Frame::Damaged if frame::is_torn(&whole, start) => break,
                Frame::Damaged => segment.is_damaged = true,
                Frame::End => break,
            }
        }
        Ok(Self { bytes: end as u64, padding: (whole.len() - end) as u64, ..segment })
    }

    pub fn file_size(&self) -> u64 {
        self.bytes + self.padding
    }

    pub fn add(&mut self, stream: Stream, sequence: i64, bytes: u64) {
        let span = self.spans.entry(stream).or_insert(Span { first: sequence, last: sequence, bytes: 0 });
        span.last = sequence;
        span.bytes += bytes;
        self.bytes += bytes;
        self.padding = self.padding.saturating_sub(bytes);
    }
}
