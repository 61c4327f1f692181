//! The spool's payload in versions 3 to 5, and the parts that all versions share. Any change to a
//! type here is a new version. Version 4 only adds a channel and a status. `Count` is `u32` up to it,
//! and `i64` in version 5.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::entry::Entry;
use crate::engine::batch::Batch;
use crate::engine::journal::chunk;
use crate::engine::{Cap, Channel, Event, Mark, Overflow, RetryId, Series, Status, Touch};
use crate::time::Step;
use crate::turns::Caller;

/// A status or an overflow is stored as its position in its list.
const STATUSES: [Status; 13] = [
    Status::Counted,
    Status::Duplicate,
    Status::Bot,
    Status::ForeignHost,
    Status::Late,
    Status::Future,
    Status::OverLimit,
    Status::Rejected,
    Status::Queued,
    Status::Prefetch,
    Status::Ignored,
    Status::Conflict,
    Status::RateLimited,
];
const OVERFLOWS: [Overflow; 3] = [Overflow::CountAsOther, Overflow::RefuseEvent, Overflow::Undecided];

#[derive(Serialize, Deserialize)]
pub struct EntryV3<Count> {
    spooled_at: i64,
    batch: StoredBatch<EventV3<Count>>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredBatch<E> {
    site: i32,
    writer: Uuid,
    sequence: i64,
    pub received: i64,
    events: Vec<E>,
}

#[derive(Serialize, Deserialize)]
struct EventV3<Count> {
    channel: StoredChannel,
    day: i64,
    at: Option<i64>,
    status: u8,
    retry_id: Option<StoredRetryId>,
    visitor: u64,
    address: u64,
    touches: Vec<StoredTouch<Count>>,
    /// A chunk of the journal with one record.
    record: Option<Vec<u8>>,
    cap: Option<StoredCap>,
    /// `None` for a caller with a key.
    client: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub enum StoredChannel {
    Hits,
    Views,
    Counter(i16),
    Events,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRetryId {
    hash: [u8; 16],
    expires: i64,
}

#[derive(Serialize, Deserialize)]
pub struct StoredTouch<Count> {
    series: i16,
    step: u8,
    bucket: i64,
    key: String,
    count: Count,
}

#[derive(Serialize, Deserialize)]
pub struct StoredCap {
    day: i64,
    keys: u32,
    overflow: u8,
}

impl EntryV3<i64> {
    pub fn of(spooled_at: i64, batch: &Batch) -> Self {
        let Batch { site, mark, received, .. } = *batch;
        let events = batch.events.iter().map(EventV3::of).collect();
        Self { spooled_at, batch: StoredBatch { site, writer: mark.id, sequence: mark.sequence, received, events } }
    }
}

impl<Count: Into<i64>> EntryV3<Count> {
    pub fn into_entry(self) -> Option<Entry> {
        Some(Entry { spooled_at: self.spooled_at, batch: self.batch.into_batch(EventV3::into_event)? })
    }
}

impl<E> StoredBatch<E> {
    pub fn into_batch(self, into_event: impl Fn(E) -> Option<Event>) -> Option<Batch> {
        Some(Batch {
            site: self.site,
            mark: Mark { id: self.writer, sequence: self.sequence },
            received: self.received,
            events: self.events.into_iter().map(into_event).collect::<Option<_>>()?,
        })
    }
}

impl EventV3<i64> {
    fn of(event: &Event) -> Self {
        let touch = |touch: &Touch| StoredTouch {
            series: touch.series.id,
            step: touch.series.step.code() as u8,
            bucket: touch.bucket,
            key: touch.key.to_string(),
            count: touch.count,
        };
        let cap = |cap: Cap| StoredCap { day: cap.day, keys: cap.keys, overflow: position(&OVERFLOWS, cap.overflow) };
        Self {
            channel: match event.channel {
                Channel::Hits => StoredChannel::Hits,
                Channel::Views => StoredChannel::Views,
                Channel::Counter(number) => StoredChannel::Counter(number),
                Channel::Events => StoredChannel::Events,
            },
            day: event.day,
            at: event.at,
            status: position(&STATUSES, event.status),
            retry_id: event.retry_id.map(|RetryId { hash, expires, .. }| StoredRetryId { hash, expires }),
            visitor: event.visitor,
            address: event.address,
            touches: event.touches.iter().map(touch).collect(),
            record: chunk::encode(&event.record),
            cap: event.cap.map(cap),
            client: match event.caller {
                Caller::Keyed => None,
                Caller::Keyless(client) => Some(client),
            },
        }
    }
}

impl<Count: Into<i64>> EventV3<Count> {
    fn into_event(self) -> Option<Event> {
        let record = match &self.record {
            Some(chunk) => Some(chunk::decode(chunk).ok()?.pop()?.into_owned()),
            None => None,
        };
        let cap = match self.cap {
            Some(cap) => Some(cap.into_cap()?),
            None => None,
        };
        Some(Event {
            channel: self.channel.into(),
            day: self.day,
            at: self.at,
            status: status_of(self.status)?,
            retry_id: self.retry_id.map(RetryId::from),
            visitor: self.visitor,
            address: self.address,
            touches: self.touches.into_iter().map(StoredTouch::into_touch).collect::<Option<_>>()?,
            record,
            cap,
            caller: self.client.map_or(Caller::Keyed, Caller::Keyless),
        })
    }
}

impl From<StoredChannel> for Channel {
    fn from(channel: StoredChannel) -> Self {
        match channel {
            StoredChannel::Hits => Self::Hits,
            StoredChannel::Views => Self::Views,
            StoredChannel::Counter(number) => Self::Counter(number),
            StoredChannel::Events => Self::Events,
        }
    }
}

impl From<StoredRetryId> for RetryId {
    fn from(StoredRetryId { hash, expires }: StoredRetryId) -> Self {
        Self { hash, expires, content: None }
    }
}

impl<Count: Into<i64>> StoredTouch<Count> {
    pub fn into_touch(self) -> Option<Touch> {
        let series = Series { id: self.series, step: Step::from_code(self.step.into())? };
        Some(Touch { series, bucket: self.bucket, key: self.key.into(), count: self.count.into() })
    }
}

impl StoredCap {
    pub fn into_cap(self) -> Option<Cap> {
        Some(Cap { day: self.day, keys: self.keys, overflow: *OVERFLOWS.get(usize::from(self.overflow))? })
    }
}

pub fn status_of(code: u8) -> Option<Status> {
    STATUSES.get(usize::from(code)).copied()
}

fn position<T: PartialEq>(list: &[T], item: T) -> u8 {
    list.iter().position(|listed| *listed == item).expect("every variant is listed") as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::spool::entry;
    use crate::engine::spool::frame::{self, Frame};
    use crate::engine::{Dimension, MAX_COUNT, Record, Value};

    #[test]
    fn every_part_of_an_event_survives() {
        let event = |status| Event {
            at: Some(5),
            status,
            retry_id: Some(RetryId { hash: [7; 16], expires: 6, content: None }),
            visitor: u64::MAX,
            address: 8,
            record: Some(Record { values: vec![Value::new(Dimension::Page, "/a")], ..Record::default() }),
            cap: Some(Cap { day: 1, keys: 9, overflow: Overflow::Undecided }),
            caller: Caller::Keyless(10),
            ..Event::counted(
                Channel::Counter(3),
                1,
                vec![Touch { count: -MAX_COUNT, ..Touch::new(Series::ARTICLES, 2, "a") }],
            )
        };
        let batch = Batch { site: -4, mark: Mark::first(), received: 11, events: Status::ALL.map(event).into() };
        let bytes = postcard::to_stdvec(&EntryV3::of(12, &batch)).unwrap();
        let entry = postcard::from_bytes::<EntryV3<i64>>(&bytes).unwrap().into_entry().unwrap();
        assert_eq!((entry.spooled_at, entry.batch), (12, batch));
    }

    #[test]
    fn a_count_of_version_4_keeps_its_amount() {
        let none = None::<u8>;
        // Series, step, bucket, key and count.
        let touches = vec![(100_i16, 5_u8, 0_i64, "ann\u{1}", 999_999_999_u32)];
        // Channel, day, time, status, retry id, visitor, address, touches, record, cap and client.
        let count = ((2_u8, 0_i16), 0_i64, none, 0_u8, none, 0_u64, 0_u64, touches, none, none, none);
        let bytes = frame::encode(&(5_i64, 1_i32, Uuid::nil(), 1_i64, 9_i64, vec![count])).unwrap();
        let Frame::Whole(entry) = entry::read(&mut bytes.as_slice(), 4).unwrap() else { panic!("not read") };
        assert_eq!(entry.batch.events[0].touches[0].count, 999_999_999);
    }
}
