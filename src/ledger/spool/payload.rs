//! Turns an entry into the payload of a frame, and back.

use std::io;

use uuid::Uuid;

use super::entry::{Entry, Header};
use super::segment::Stream;
use super::{earlier, frame, stored};
use crate::ledger::{Batch, Registry};

pub fn encode(header: Header, batch: &Batch) -> io::Result<Vec<u8>> {
    frame::encode(&stored::Payload::of(header, batch))
}

/// A payload's stream and number, which every version has near its start.
pub fn place(payload: &[u8], version: u8) -> Option<(Stream, i64)> {
    let after_fence = if version == 1 { payload } else { postcard::take_from_bytes::<i64>(payload).ok()?.1 };
    let (site, writer, sequence): (i32, Uuid, i64) = postcard::from_bytes(after_fence).ok()?;
    Some((Stream { site, writer }, sequence))
}

pub fn decode(payload: &[u8], version: u8, registry: Registry) -> Option<Entry> {
    match version {
        1 => earlier::entry_of_version_1(postcard::from_bytes(payload).ok()?, registry),
        5 => earlier::entry_of_version_5(postcard::from_bytes(payload).ok()?, registry),
        _ => postcard::from_bytes::<stored::Payload>(payload).ok()?.into_entry(registry),
    }
}
