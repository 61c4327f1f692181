//! What a frame of the spool holds.

use std::io::{self, Read};

use super::frame::{self, Frame};
use super::{earlier, stored};
use crate::engine::batch::Batch;

pub struct Entry {
    /// By the machine's clock, in Unix microseconds. It tells the batches from before a purge from those after it.
    pub spooled_at: i64,
    pub batch: Batch,
}

pub fn encode(spooled_at: i64, batch: &Batch) -> io::Result<Vec<u8>> {
    frame::encode(&stored::EntryV3::of(spooled_at, batch))
}

pub fn read(file: &mut impl Read, version: u8) -> io::Result<Frame<Entry>> {
    Ok(match version {
        1 => frame::read(file)?.and_then(earlier::entry_of_version_1),
        2 => frame::read(file)?.and_then(earlier::entry_of_version_2),
        3 | 4 => frame::read(file)?.and_then(stored::EntryV3::<u32>::into_entry),
        _ => frame::read(file)?.and_then(stored::EntryV3::<i64>::into_entry),
    })
}
