//! What a frame of the spool holds.

use std::io;

use uuid::Uuid;

use super::segment::Stream;
use super::{earlier, frame, stored};
use crate::ledger::batch::Batch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// The removals with this fence or a later one came after the batch.
    pub fence: i64,
    /// The lineage to which it was sent, unless it was queued. If it was answered at all, then as it stands.
    pub sent_to: Option<Uuid>,
    /// By the machine's clock, in Unix microseconds.
    pub written_at: i64,
}

impl Header {
    pub fn now(fence: i64, sent_to: Option<Uuid>) -> Self {
        Self { fence, sent_to, written_at: chrono::Utc::now().timestamp_micros() }
    }

    pub fn is_queued(self) -> bool {
        self.sent_to.is_none()
    }
}

pub struct Entry {
    pub header: Header,
    pub batch: Batch,
}

pub fn encode(header: Header, batch: &Batch) -> io::Result<Vec<u8>> {
    frame::encode(&stored::Payload::of(header, batch))
}

/// A payload's stream and number, which every version has near its start.
pub fn place(payload: &[u8], version: u8) -> Option<(Stream, i64)> {
    let after_fence = if version == 1 { payload } else { postcard::take_from_bytes::<i64>(payload).ok()?.1 };
    let (site, writer, sequence): (i32, Uuid, i64) = postcard::from_bytes(after_fence).ok()?;
    Some((Stream { site, writer }, sequence))
}

pub fn decode(payload: &[u8], version: u8) -> Option<Entry> {
    match version {
        1 => earlier::entry_of_version_1(postcard::from_bytes(payload).ok()?),
        5 => earlier::entry_of_version_5(postcard::from_bytes(payload).ok()?),
        _ => postcard::from_bytes::<stored::Payload>(payload).ok()?.into_entry(),
    }
}
