//! The payload of the spool's frames. Any change to a type here is a new version of the format.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fair_semaphore::Caller;
use crate::ledger::log_entry::{Entry, EntryHeader};
use crate::ledger::{Batch, Cap, Channel, Event, Increment, Mark, Overflow, Registry, RetryId, Status};
use crate::record::{Record, chunk};
use crate::time::Step;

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
pub struct Payload<'a> {
    fence: i64,
    #[serde(borrow)]
    batch: StoredBatch<'a>,
    sent_to: Option<Uuid>,
    written_at: i64,
    /// A chunk of the journal, with the records of the events that have one.
    #[serde(serialize_with = "as_bytes")]
    records: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct StoredBatch<'a> {
    site: i32,
    writer: Uuid,
    sequence: i64,
    received: i64,
    #[serde(borrow)]
    events: Vec<StoredEvent<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredEvent<'a> {
    channel: StoredChannel,
    day: i64,
    at: Option<i64>,
    status: u8,
    retry_id: Option<(StoredRetryId, Option<[u8; 8]>)>,
    visitor: [u8; 8],
    address: [u8; 8],
    #[serde(borrow)]
    increments: Vec<StoredIncrement<'a>>,
    has_record: bool,
    cap: Option<StoredCap>,
    /// `None` for a caller with a key.
    client: Option<u16>,
}

#[derive(Serialize, Deserialize)]
struct StoredChannel {
    code: u8,
    number: Option<i16>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRetryId {
    hash: [u8; 16],
    expires: i64,
}

#[derive(Serialize, Deserialize)]
pub struct StoredIncrement<'a> {
    pub series: i16,
    pub step: u8,
    pub bucket: i64,
    pub key: &'a str,
    pub count: i64,
}

#[derive(Serialize, Deserialize)]
pub struct StoredCap {
    day: i64,
    keys: u32,
    overflow: u8,
}

impl<'a> Payload<'a> {
    pub fn of(EntryHeader { fence, sent_to, written_at }: EntryHeader, batch: &'a Batch) -> Self {
        let Batch { site, mark, received, .. } = *batch;
        let events = batch.events.iter().map(StoredEvent::of).collect();
        let records = chunk::encode(batch.events.iter().flat_map(|event| &event.record)).unwrap_or_default();
        let batch = StoredBatch { site, writer: mark.id, sequence: mark.sequence, received, events };
        Self { fence, batch, sent_to, written_at, records }
    }

    pub fn into_entry(self, registry: Registry) -> Option<Entry> {
        let records = if self.records.is_empty() { Vec::new() } else { chunk::decode(&self.records).ok()? };
        let mut records = records.into_iter().map(Record::into_owned);
        let StoredBatch { site, writer, sequence, received, events } = self.batch;
        let events = events.into_iter().map(|event| event.into_event(&mut records, registry)).collect::<Option<_>>()?;
        let batch = Batch { site, mark: Mark { id: writer, sequence }, received, events };
        Some(Entry {
            header: EntryHeader { fence: self.fence, sent_to: self.sent_to, written_at: self.written_at },
            batch,
        })
    }
}

/// Gives the same bytes as serde's default for a list, but copies them at once.
fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> StoredEvent<'a> {
    fn of(event: &'a Event) -> Self {
        let increment = |increment: &'a Increment| StoredIncrement {
            series: increment.series.id,
            step: increment.series.step.code() as u8,
            bucket: increment.bucket,
            key: &increment.key,
            count: increment.count,
        };
        let cap = |cap: Cap| StoredCap { day: cap.day, keys: cap.keys, overflow: position(&OVERFLOWS, cap.overflow) };
        Self {
            channel: StoredChannel { code: event.channel.kind.code, number: event.channel.number },
            day: event.day,
            at: event.at,
            status: position(&STATUSES, event.status),
            retry_id: event.retry_id.map(|RetryId { hash, expires, content }| {
                (StoredRetryId { hash, expires }, content.map(u64::to_le_bytes))
            }),
            visitor: event.visitor.to_le_bytes(),
            address: event.address.to_le_bytes(),
            increments: event.increments.iter().map(increment).collect(),
            has_record: event.record.is_some(),
            cap: event.cap.map(cap),
            client: match event.caller {
                Caller::Keyed => None,
                Caller::Keyless(client) => Some(client),
            },
        }
    }

    fn into_event(self, records: &mut impl Iterator<Item = Record<'static>>, registry: Registry) -> Option<Event> {
        let record = if self.has_record { Some(records.next()?) } else { None };
        let cap = match self.cap {
            Some(cap) => Some(cap.into_cap()?),
            None => None,
        };
        Some(Event {
            channel: self.channel.into_channel(registry)?,
            day: self.day,
            at: self.at,
            status: status_of(self.status)?,
            retry_id: self
                .retry_id
                .map(|(id, content)| RetryId { content: content.map(u64::from_le_bytes), ..id.into() }),
            visitor: u64::from_le_bytes(self.visitor),
            address: u64::from_le_bytes(self.address),
            increments: self
                .increments
                .into_iter()
                .map(|stored| stored.into_increment(registry))
                .collect::<Option<_>>()?,
            record,
            cap,
            caller: self.client.map_or(Caller::Keyed, Caller::Keyless),
        })
    }
}

impl StoredChannel {
    fn into_channel(self, registry: Registry) -> Option<Channel> {
        Some(Channel { number: self.number, ..(registry.channel)(self.code)? })
    }
}

impl From<StoredRetryId> for RetryId {
    fn from(StoredRetryId { hash, expires }: StoredRetryId) -> Self {
        Self { hash, expires, content: None }
    }
}

impl StoredIncrement<'_> {
    pub fn into_increment(self, registry: Registry) -> Option<Increment> {
        let series = (registry.series)(self.series, Step::from_code(self.step.into())?);
        Some(Increment { series, bucket: self.bucket, key: self.key.to_owned().into(), count: self.count })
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
    use crate::ledger::{ChannelKind, MAX_COUNT, Series};

    const CHANNEL: Channel = Channel::new(&ChannelKind { code: 9, name: "tests", intake_prefix: "test" });
    const REGISTRY: Registry =
        Registry { series: |_, step| Series::INTAKE.at(step), channel: |code| (code == 9).then_some(CHANNEL) };

    #[test]
    fn every_part_of_an_event_survives() {
        let event = |status| Event {
            at: Some(5),
            status,
            retry_id: Some(RetryId { hash: [7; 16], expires: 6, content: Some(u64::MAX) }),
            visitor: u64::MAX,
            address: 8,
            record: Some(Record { at_millis: 13, amount: Some(14), ..Record::default() }),
            cap: Some(Cap { day: 1, keys: 9, overflow: Overflow::Undecided }),
            caller: Caller::Keyless(10),
            ..Event::counted(
                Channel { number: Some(3), ..CHANNEL },
                1,
                vec![Increment { count: -MAX_COUNT, ..Increment::new(Series::INTAKE, 2, "a") }],
            )
        };
        let batch = Batch { site: -4, mark: Mark::first(), received: 11, events: Status::ALL.map(event).into() };
        let header = EntryHeader::now(12, Some(Uuid::max()));
        let bytes = postcard::to_stdvec(&Payload::of(header, &batch)).unwrap();
        let entry = postcard::from_bytes::<Payload>(&bytes).unwrap().into_entry(REGISTRY).unwrap();
        assert_eq!((entry.header, entry.batch), (header, batch));
    }
}
