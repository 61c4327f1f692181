//! What a frame of the spool holds, in each version.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::frame::{self, Frame};
use crate::engine::batch::Batch;
use crate::engine::names::current_name;
use crate::engine::{Channel, Event, Mark, RetryId, SiteId, Status, Touch};

/// Version 2. `B` is a batch, or for writing a reference to one.
#[derive(Serialize, Deserialize)]
pub struct Entry<B = Batch> {
    /// By the machine's clock, in Unix microseconds. It tells the batches from before a purge from those after it.
    pub spooled_at: i64,
    pub batch: B,
}

#[derive(Deserialize)]
struct BatchOfVersion1 {
    site: SiteId,
    mark: Mark,
    received: i64,
    events: Vec<EventOfVersion1>,
}

#[derive(Deserialize)]
struct EventOfVersion1 {
    channel: Channel,
    day: i64,
    status: Status,
    retry_id: Option<RetryId>,
    visitor: u64,
    address: u64,
    touches: Vec<Touch>,
}

pub fn read(file: &mut impl Read, version: u8) -> io::Result<Frame<Entry>> {
    match version {
        1 => Ok(frame::read::<BatchOfVersion1>(file)?.map(Entry::from)),
        _ => frame::read(file),
    }
}

impl From<BatchOfVersion1> for Entry {
    fn from(BatchOfVersion1 { site, mark, received, events }: BatchOfVersion1) -> Self {
        let events = events.into_iter().map(Event::from).collect();
        Self { spooled_at: received * 1_000_000, batch: Batch { site, mark, received, events } }
    }
}

impl From<EventOfVersion1> for Event {
    fn from(event: EventOfVersion1) -> Self {
        let EventOfVersion1 { channel, day, status, retry_id, visitor, address, mut touches } = event;
        for touch in &mut touches {
            if let Some(name) = current_name(touch.series, &touch.key) {
                touch.key = name.into();
            }
        }
        Self { channel, day, at: None, status, retry_id, visitor, address, touches }
    }
}
