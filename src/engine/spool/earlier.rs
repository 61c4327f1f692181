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
    touch: StoredTouch<u32>,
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

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::engine::{Cap, Overflow, Series, Touch};

    #[test]
    fn a_hit_of_version_2_gets_a_record_in_place_of_its_top_lists_touches() {
        // Series, step, bucket, key, count, and a cap's day, keys and overflow.
        let touches = vec![
            (1_i16, 4_u8, 3600_i64, "", 1_u32, None),
            (10, 5, 0, "/a", 1, Some((0_i64, 7_u32, 0_u8))),
            (11, 5, 0, "(other)", 1, None),
            (15, 5, 0, "Chrome", 1, None),
        ];
        // Channel, day, time, status, retry id, visitor, address and touches.
        let hit = (0_u8, 0_i64, Some(3700_i64), 0_u8, None::<u8>, 8_u64, 9_u64, touches);
        let bytes = postcard::to_stdvec(&(5_i64, 1_i32, Uuid::nil(), 1_i64, 3700_i64, vec![hit])).unwrap();

        let event = entry_of_version_2(postcard::from_bytes(&bytes).unwrap()).unwrap().batch.events.remove(0);
        let values = vec![
            Value::new(Dimension::Page, "/a"),
            Value { is_other: true, ..Value::new(Dimension::Referrer, "(other)") },
            Value::new(Dimension::Browser, "Chrome"),
        ];
        assert_eq!(event.record, Some(Record { at_millis: 3_700_000, visitor: 8, values, ..Record::default() }));
        assert_eq!(event.touches, [Touch::new(Series::TRAFFIC, 3600, "")]);
        assert_eq!(event.cap, Some(Cap { day: 0, keys: 7, overflow: Overflow::CountAsOther }));
    }
}
