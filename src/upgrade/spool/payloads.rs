//! The spool's payload in version 1 (release 0.1.0) and version 5 (release 0.2.0). Both held only queued batches,
//! and placed them against removals by the clock, in the Unix microseconds that a fence also starts from.

use serde::Deserialize;

use super::entry::{Entry, Header};
use super::stored::{StoredBatch, StoredCap, StoredIncrement, StoredRetryId, status_of};
use crate::fair_semaphore::Caller;
use crate::ledger::{Channel, Event, Registry, RetryId};
use crate::record::{Record, Value, chunk};
use crate::upgrade::current_name;
use crate::{channel, series};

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
pub struct EventV5<'a> {
    channel: EarlierChannel,
    day: i64,
    at: Option<i64>,
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    #[serde(borrow)]
    increments: Vec<StoredIncrement<'a, i64>>,
    /// A chunk of the journal with one record.
    record: Option<&'a [u8]>,
    cap: Option<StoredCap>,
    /// `None` for a caller with a key.
    client: Option<u16>,
}

/// A hit has a touch for each top list, and no record.
#[derive(Deserialize)]
pub struct EventV1<'a> {
    channel: EarlierChannel,
    day: i64,
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    #[serde(borrow)]
    increments: Vec<(StoredIncrement<'a, u32>, Option<StoredCap>)>,
}

pub fn entry_of_version_5((spooled_at, batch): (i64, StoredBatch<EventV5>), registry: Registry) -> Option<Entry> {
    Some(Entry { header: header(spooled_at), batch: batch.into_batch(|event| event_of_version_5(event, registry))? })
}

pub fn entry_of_version_1(batch: StoredBatch<EventV1>, registry: Registry) -> Option<Entry> {
    let header = header(batch.received * 1_000_000);
    Some(Entry { header, batch: batch.into_batch(|event| event_of_version_1(event, registry))? })
}

fn header(spooled_at: i64) -> Header {
    Header { fence: spooled_at, sent_to: None, written_at: spooled_at }
}

fn event_of_version_5(stored: EventV5, registry: Registry) -> Option<Event> {
    let mut event = Event {
        at: stored.at,
        retry_id: stored.retry_id.map(RetryId::from),
        visitor: stored.visitor,
        address: stored.address,
        increments: stored
            .increments
            .into_iter()
            .map(|stored| stored.into_increment(registry))
            .collect::<Option<_>>()?,
        caller: stored.client.map_or(Caller::Keyed, Caller::Keyless),
        ..Event::uncounted(stored.channel.into(), stored.day, status_of(stored.status)?)
    };
    if let Some(chunk) = stored.record {
        event.record = Some(chunk::decode(chunk).ok()?.pop()?.into_owned());
    }
    if let Some(cap) = stored.cap {
        event.cap = Some(cap.into_cap()?);
    }
    Some(event)
}

/// It does not say who sent an event. That counts as sent with a key, so that no share refuses it.
fn event_of_version_1(
    EventV1 { channel, day, status, retry_id, visitor, address, increments }: EventV1,
    registry: Registry,
) -> Option<Event> {
    let mut event = Event {
        retry_id: retry_id.map(RetryId::from),
        visitor,
        address,
        ..Event::uncounted(channel.into(), day, status_of(status)?)
    };
    let mut values = Vec::new();
    for (increment, cap) in increments {
        let mut increment = increment.into_increment(registry)?;
        if let Some(name) = current_name(increment.series, &increment.key) {
            increment.key = name.into();
        }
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
    use uuid::Uuid;

    use super::*;
    use crate::ledger::{Cap, Increment, Overflow};
    use crate::record::Dimension;

    #[test]
    fn a_hit_of_version_1_gets_a_record_in_place_of_its_top_lists_touches() {
        // Series, step, bucket, key, count, and a cap's day, keys and overflow.
        let increments = vec![
            (1_i16, 4_u8, 3600_i64, "", 1_u32, None),
            (10, 5, 0, "/a", 1, Some((0_i64, 7_u32, 0_u8))),
            (11, 5, 0, "(other)", 1, None),
            (15, 5, 0, "Chrome", 1, None),
        ];
        // Channel, day, status, retry id, visitor, address and touches.
        let hit = (0_u8, 0_i64, 0_u8, None::<u8>, 8_u64, 9_u64, increments);
        let bytes = postcard::to_stdvec(&(1_i32, Uuid::nil(), 1_i64, 3700_i64, vec![hit])).unwrap();

        let event = entry_of_version_1(
            postcard::from_bytes(&bytes).unwrap(),
            Registry { series: series::stored, channel: channel::stored },
        )
        .unwrap()
        .batch
        .events
        .remove(0);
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
