//! The spool's payload in versions 1 and 2, where a hit has a touch for each top list and no record.

use serde::Deserialize;

use super::entry::Entry;
use super::stored::{StoredBatch, StoredCap, StoredChannel, StoredRetryId, StoredTouch, status_of};
use crate::engine::names::current_name;
use crate::engine::{Dimension, Event, Record, RetryId, Value};

#[derive(Deserialize)]
pub struct EntryV2 {
    spooled_at: i64,
    batch: StoredBatch<EventV2>,
}

#[derive(Deserialize)]
struct EventV2 {
    channel: StoredChannel,
    day: i64,
    at: Option<i64>,
    outcome: Outcome,
}

#[derive(Deserialize)]
pub struct EventV1 {
    channel: StoredChannel,
    day: i64,
    outcome: Outcome,
}

/// The rest of an event. Postcard writes a struct as its fields alone, so the nesting does not show.
#[derive(Deserialize)]
struct Outcome {
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    touches: Vec<CappedTouch>,
}

#[derive(Deserialize)]
struct CappedTouch {
    touch: StoredTouch,
    cap: Option<StoredCap>,
}

pub fn entry_of_version_1(batch: StoredBatch<EventV1>) -> Option<Entry> {
    let event = |EventV1 { channel, day, outcome }| into_event(EventV2 { channel, day, at: None, outcome });
    Some(Entry { spooled_at: batch.received * 1_000_000, batch: batch.into_batch(event)? })
}

pub fn entry_of_version_2(entry: EntryV2) -> Option<Entry> {
    Some(Entry { spooled_at: entry.spooled_at, batch: entry.batch.into_batch(into_event)? })
}

/// These versions do not say who sent an event. It counts as sent with a key, so that no share refuses it.
fn into_event(EventV2 { channel, day, at, outcome }: EventV2) -> Option<Event> {
    let mut event = Event {
        at,
        retry_id: outcome.retry_id.map(RetryId::from),
        visitor: outcome.visitor,
        address: outcome.address,
        ..Event::uncounted(channel.into(), day, status_of(outcome.status)?)
    };
    let mut values = Vec::new();
    for CappedTouch { touch, cap } in outcome.touches {
        let mut touch = touch.into_touch()?;
        if let Some(name) = current_name(touch.series, &touch.key) {
            touch.key = name.into();
        }
        let Some(dimension) = Dimension::of(touch.series) else {
            event.touches.push(touch);
            continue;
        };
        // A value that had been refused lost its cap along with its name.
        values.push(Value { dimension, text: touch.key, is_other: dimension.is_capped() && cap.is_none() });
        if let Some(cap) = cap {
            event.cap = Some(cap.into_cap()?);
        }
    }
    if !values.is_empty() {
        // Version 1 has no time, and the latest of its buckets is the nearest to it.
        let at = at.or(event.touches.iter().map(|touch| touch.bucket).max()).unwrap_or(day);
        event.record = Some(Record { at_millis: at * 1000, day, visitor: event.visitor, values, ..Record::default() });
    }
    Some(event)
}
