//! The spool's payload in version 1 (release 0.1.0) and version 5 (release 0.2.0). Both held only queued batches,
//! and placed them against removals by the clock, in the Unix microseconds that a fence also starts from.

use serde::Deserialize;
use uuid::Uuid;

use crate::fair_semaphore::Caller;
use crate::ledger::spool_payload::{StoredCap, StoredIncrement, StoredRetryId, status_of};
use crate::ledger::{Batch, Channel, Entry, EntryHeader, Event, Increment, Mark, Registry, RetryId};
use crate::record::{Record, Value};
use crate::upgrade::journal;
use crate::upgrade::spelling::current_name;
use crate::{channel, series};

#[derive(Deserialize)]
struct OldBatch<E> {
    site: i32,
    writer: Uuid,
    sequence: i64,
    received: i64,
    events: Vec<E>,
}

#[derive(Deserialize)]
enum EarlierChannel {
    Hits,
    Views,
    Counter(i16),
    Events,
}

impl From<EarlierChannel> for Channel {
    fn from(earlier: EarlierChannel) -> Self {
        match earlier {
            EarlierChannel::Hits => channel::HITS,
            EarlierChannel::Views => channel::VIEWS,
            EarlierChannel::Counter(number) => channel::counter(number),
            EarlierChannel::Events => channel::EVENTS,
        }
    }
}

#[derive(Deserialize)]
struct EventV5<'a> {
    channel: EarlierChannel,
    day: i64,
    at: Option<i64>,
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    #[serde(borrow)]
    increments: Vec<StoredIncrement<'a>>,
    /// A chunk of the journal with one record.
    record: Option<&'a [u8]>,
    cap: Option<StoredCap>,
    /// `None` for a caller with a key.
    client: Option<u16>,
}

/// A hit has an increment for each top list, and no record.
#[derive(Deserialize)]
struct EventV1<'a> {
    channel: EarlierChannel,
    day: i64,
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    #[serde(borrow)]
    increments: Vec<IncrementV1<'a>>,
}

#[derive(Deserialize)]
struct IncrementV1<'a> {
    series: i16,
    step: u8,
    bucket: i64,
    key: &'a str,
    count: u32,
    cap: Option<StoredCap>,
}

pub fn decode_version_5(payload: &[u8]) -> Option<Entry> {
    let (spooled_at, batch): (i64, OldBatch<EventV5>) = postcard::from_bytes(payload).ok()?;
    entry(spooled_at, batch, event_of_version_5)
}

pub fn decode_version_1(payload: &[u8]) -> Option<Entry> {
    let batch: OldBatch<EventV1> = postcard::from_bytes(payload).ok()?;
    entry(batch.received * 1_000_000, batch, event_of_version_1)
}

fn entry<E>(spooled_at: i64, batch: OldBatch<E>, convert: impl Fn(E) -> Option<Event>) -> Option<Entry> {
    let OldBatch { site, writer, sequence, received, events } = batch;
    let events = events.into_iter().map(convert).collect::<Option<_>>()?;
    Some(Entry {
        header: EntryHeader { fence: spooled_at, sent_to: None, written_at: spooled_at },
        batch: Batch { site, mark: Mark { id: writer, sequence }, received, events },
    })
}

fn under_current_name(stored: StoredIncrement) -> Option<Increment> {
    let mut increment = stored.into_increment(Registry { series: series::stored, channel: channel::stored })?;
    if let Some(name) = current_name(increment.series, &increment.key) {
        increment.key = name.into();
    }
    Some(increment)
}

fn event_of_version_5(stored: EventV5) -> Option<Event> {
    let mut event = Event {
        at: stored.at,
        retry_id: stored.retry_id.map(RetryId::from),
        visitor: stored.visitor,
        address: stored.address,
        increments: stored.increments.into_iter().map(under_current_name).collect::<Option<_>>()?,
        caller: stored.client.map_or(Caller::Keyed, Caller::Keyless),
        ..Event::uncounted(stored.channel.into(), stored.day, status_of(stored.status)?)
    };
    if let Some(chunk) = stored.record {
        event.record = Some(journal::decode(chunk)?.pop()?.into_owned());
    }
    if let Some(cap) = stored.cap {
        event.cap = Some(cap.into_cap()?);
    }
    Some(event)
}

/// Version 1 does not say who sent an event. That counts as sent with a key, so that no share refuses it.
fn event_of_version_1(
    EventV1 { channel, day, status, retry_id, visitor, address, increments }: EventV1,
) -> Option<Event> {
    let mut event = Event {
        retry_id: retry_id.map(RetryId::from),
        visitor,
        address,
        ..Event::uncounted(channel.into(), day, status_of(status)?)
    };
    let mut values = Vec::new();
    for IncrementV1 { series, step, bucket, key, count, cap } in increments {
        let increment = under_current_name(StoredIncrement { series, step, bucket, key, count: count.into() })?;
        let Some(dimension) = series::dimension_of(increment.series) else {
            event.increments.push(increment);
            continue;
        };
        // A value that had been refused lost its cap along with its name.
        values.push(Value { dimension, text: increment.key, is_other: dimension.is_capped() && cap.is_none() });
        if let Some(cap) = cap {
            event.cap = Some(cap.into_cap()?);
        }
    }
    if !values.is_empty() {
        // It has no time, and the latest of its buckets is the nearest to it.
        let at = event.increments.iter().map(|increment| increment.bucket).max().unwrap_or(day);
        event.record = Some(Record { at_millis: at * 1000, day, visitor: event.visitor, values, ..Record::default() });
    }
    Some(event)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Cap, Overflow};
    use crate::record::Dimension;

    #[test]
    fn a_hit_of_version_1_gets_a_record_in_place_of_its_top_lists_increments() {
        // Series, step, bucket, key, count, and a cap's day, keys and overflow.
        let increments = vec![
            (1_i16, 4_u8, 3600_i64, "", 1_u32, None),
            (10, 5, 0, "/a", 1, Some((0_i64, 7_u32, 0_u8))),
            (11, 5, 0, "(other)", 1, None),
            (15, 5, 0, "Chrome", 1, None),
        ];
        // Channel, day, status, retry id, visitor, address and increments.
        let hit = (0_u8, 0_i64, 0_u8, None::<u8>, 8_u64, 9_u64, increments);
        let bytes = postcard::to_stdvec(&(1_i32, Uuid::nil(), 1_i64, 3700_i64, vec![hit])).unwrap();

        let event = decode_version_1(&bytes).unwrap().batch.events.remove(0);
        let values = vec![
            Value::new(Dimension::Page, "/a"),
            Value { is_other: true, ..Value::new(Dimension::Referrer, "(other)") },
            Value::new(Dimension::Browser, "Chrome"),
        ];
        assert_eq!(event.record, Some(Record { at_millis: 3_600_000, visitor: 8, values, ..Record::default() }));
        assert_eq!(event.increments, [Increment::new(series::TRAFFIC, 3600, "")]);
        assert_eq!(event.cap, Some(Cap { day: 0, keys: 7, overflow: Overflow::CountAsOther }));
    }
}
