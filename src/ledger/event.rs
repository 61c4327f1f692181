//! An event is one thing to count. It lists what it adds to which tallies, so the ledger need not know what it means.

use std::borrow::Cow;

use super::{Channel, Series, Status};
use crate::fair_semaphore::Caller;
use crate::record::Record;
use crate::time::{Step, Zone};

/// The most that one increment adds or takes away.
pub const MAX_COUNT: i64 = 1_000_000_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub channel: Channel,
    /// The start of the day under which the [intake](Series::INTAKE) counts the event.
    pub day: i64,
    /// When the event happened, in Unix seconds. If this is set, `day` and the buckets are worked out again when the
    /// site's time zone changes.
    pub at: Option<i64>,
    /// An event that is not `Counted` adds to the intake only.
    pub status: Status,
    pub retry_id: Option<RetryId>,
    /// The hashes that the event adds to the sketches of visitors and of addresses.
    pub visitor: u64,
    pub address: u64,
    pub increments: Vec<Increment>,
    /// What the event adds to the journal. Features read the journal during a save.
    pub record: Option<Record<'static>>,
    /// The daily limit on the event's [capped keys](super::Feature::for_each_capped_key).
    pub cap: Option<Cap>,
    /// Who sent it. Each caller has a share of the cap.
    pub caller: Caller,
}

impl Event {
    /// An event that adds to no figure but the intake.
    pub fn uncounted(channel: Channel, day: i64, status: Status) -> Self {
        Self {
            channel,
            day,
            at: None,
            status,
            retry_id: None,
            visitor: 0,
            address: 0,
            increments: Vec::new(),
            record: None,
            cap: None,
            caller: Caller::Keyed,
        }
    }

    /// One event that stands for `number` uncounted ones. `number` is at least 1.
    pub fn many_uncounted(channel: Channel, day: i64, status: Status, number: i64) -> Self {
        let others = Increment { count: number - 1, ..Increment::new(Series::INTAKE, day, channel.intake_key(status)) };
        Self { increments: vec![others], ..Self::uncounted(channel, day, status) }
    }

    pub fn counted(channel: Channel, day: i64, increments: Vec<Increment>) -> Self {
        Self { increments, ..Self::uncounted(channel, day, Status::Counted) }
    }

    pub fn is_counted(&self) -> bool {
        self.status == Status::Counted
    }

    /// The cap to enforce now, if any.
    pub fn binding_cap(&self) -> Option<Cap> {
        self.cap.filter(|cap| cap.overflow != Overflow::Undecided)
    }

    /// The key of the event's first increment in the series, if there is one.
    pub fn key_in(&self, series: Series) -> Option<&str> {
        self.increments.iter().find(|increment| increment.series == series).map(|increment| &*increment.key)
    }

    /// Works out the event's day and buckets again, in another time zone. `received` is when the event arrived.
    pub fn rebucket(&mut self, zone: Zone, received: i64) {
        let Some(at) = self.at else { return };
        self.day = Step::Day.floor(at, zone);
        for increment in &mut self.increments {
            increment.bucket = increment.series.step.floor(at, zone);
        }
        if let Some(record) = &mut self.record {
            record.day = self.day;
        }
        if let Some(cap) = &mut self.cap {
            cap.day = match cap.overflow {
                Overflow::CountAsOther => self.day,
                Overflow::RefuseEvent | Overflow::Undecided => Step::Day.floor(received, zone),
            };
        }
    }

    /// Roughly the number of Redis commands that it can cause. Batches are bounded by this.
    pub fn weight(&self) -> usize {
        let increments: usize = self.increments.iter().map(|increment| 1 + increment.series.sketches()).sum();
        let rest = self.record.as_ref().map_or(usize::from(self.cap.is_some()), Record::weight);
        (increments + rest + usize::from(self.retry_id.is_some())).max(1)
    }
}

/// Identifies an event across a caller's retries, so that the event counts once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryId {
    /// A hash of the `id` that the caller gave, and of the scope within which that `id` is unique.
    pub hash: [u8; 16],
    /// Until when a repeat is a duplicate, in Unix seconds.
    pub expires: i64,
    /// A hash of the event's content, if the caller has an API key. An id with this hash is also saved to Postgres, and
    /// an event with the same id and other content is a conflict.
    pub content: Option<u64>,
}

/// An event's addition to one tally.
#[derive(Clone, Debug, PartialEq)]
pub struct Increment {
    pub series: Series,
    /// The start of the time bucket, in Unix seconds.
    pub bucket: i64,
    pub key: Cow<'static, str>,
    /// Within [`MAX_COUNT`] of zero.
    pub count: i64,
}

impl Increment {
    pub fn new(series: Series, bucket: i64, key: impl Into<Cow<'static, str>>) -> Self {
        Self { series, bucket, key: key.into(), count: 1 }
    }
}

/// A bound on the keys that a series takes in one day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cap {
    pub day: i64,
    /// The number of distinct keys allowed.
    pub keys: u32,
    pub overflow: Overflow,
}

/// What happens to an event with a new key once the cap is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overflow {
    CountAsOther,
    RefuseEvent,
    /// No store could tell whether the key is new. The cap is not enforced now; if the event is queued, its replay asks
    /// again.
    Undecided,
}

impl RetryId {
    /// The status of an event with this id, when an earlier event with the same hash has counted. `first` is the
    /// earlier event's id.
    pub fn after(&self, first: &Self) -> Status {
        match (self.content, first.content) {
            (Some(own), Some(known)) if own != known => Status::Conflict,
            _ => Status::Duplicate,
        }
    }
}
