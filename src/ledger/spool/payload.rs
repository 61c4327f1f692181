//! Turns an entry into the payload of a frame, and back.

use std::io;

use uuid::Uuid;

use super::segment::Stream;
use super::{frame, stored};
use crate::ledger::log_entry::{Entry, Header};
use crate::ledger::{Batch, Registry};

pub fn encode(header: Header, batch: &Batch) -> io::Result<Vec<u8>> {
    frame::encode(&stored::Payload::of(header, batch))
}

/// A payload's stream and batch number, which are near its start.
pub fn place(payload: &[u8]) -> Option<(Stream, i64)> {
    let (_fence, site, writer, sequence): (i64, i32, Uuid, i64) = postcard::from_bytes(payload).ok()?;
    Some((Stream { site, writer }, sequence))
}

pub fn decode(payload: &[u8], registry: Registry) -> Option<Entry> {
    postcard::from_bytes::<stored::Payload>(payload).ok()?.into_entry(registry)
}
