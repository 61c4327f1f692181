//! Turns an entry into the payload of a frame, and back.

use std::io;

use uuid::Uuid;

use super::{frame, stored};
use crate::ledger::log_entry::{Entry, EntryHeader};
use crate::ledger::{Batch, Registry, SiteId};

/// The batches of one writer, which are numbered and applied in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream {
    pub site: SiteId,
    pub writer: Uuid,
}

pub fn encode(header: EntryHeader, batch: &Batch) -> io::Result<Vec<u8>> {
    frame::encode(&stored::Payload::of(header, batch))
}

/// A payload's stream and batch number, which are near its start.
pub fn position(payload: &[u8]) -> Option<(Stream, i64)> {
    let (_fence, site, writer, sequence): (i64, i32, Uuid, i64) = postcard::from_bytes(payload).ok()?;
    Some((Stream { site, writer }, sequence))
}

pub fn decode(payload: &[u8], registry: Registry) -> Option<Entry> {
    postcard::from_bytes::<stored::Payload>(payload).ok()?.into_entry(registry)
}
