//! What the ledger counts.

use std::borrow::Cow;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Record, Series};
use crate::time::{Step, Zone};
use crate::fair_semaphore::Caller;

/// The value under which a full dimension counts new ones.
pub const OTHER: &str = "(other)";
/// The most that one touch adds or takes away.
pub const MAX_COUNT: i64 = 1_000_000_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub channel: Channel,
    /// The day under which the intake files it.
    pub day: i64,
    /// The time from which `day` and the buckets come, if they may have to be cut again.
    pub at: Option<i64>,
    /// Unless it is `Counted`, only its touches of the intake are applied.
    pub status: Status,
    pub retry_id: Option<RetryId>,
    /// Keyed hashes, for the series that have sketches.
    pub visitor: u64,
    pub address: u64,
    pub increments: Vec<Increment>,
    /// What a hit or a named event adds to the journal, and through that to the top lists and to detail.
    pub record: Option<Record<'static>>,
    /// It bounds the values of a hit's record, or the article of a view.
    pub cap: Option<Cap>,
    /// Whose share of the cap it uses.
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

    /// Stands for so many of those, which is at least one.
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

    /// Whether it is a page view or a named event, and yet gets no row.
    pub fn lacks_detail(&self) -> bool {
        let has_detail = self.record.as_ref().is_some_and(|record| record.has_detail);
        self.is_counted() && matches!(self.channel, Channel::Hits | Channel::Events) && !has_detail
    }

    /// Its cap, unless no store could tell whether that applies.
    pub fn binding_cap(&self) -> Option<Cap> {
        self.cap.filter(|cap| cap.overflow != Overflow::Undecided)
    }

    /// The article of which it is a view.
    pub fn article(&self) -> Option<&str> {
        self.increments.iter().find(|increment| increment.series == Series::ARTICLES).map(|increment| &*increment.key)
    }

    /// Files it by the days and hours of `zone`. `received` is when it arrived.
    pub fn cut_in(&mut self, zone: Zone, received: i64) {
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

    /// Roughly the number of Redis commands that it can cause, and one for each KiB of its properties.
    pub fn weight(&self) -> usize {
        let increments: usize = self.increments.iter().map(|increment| 1 + increment.series.sketches()).sum();
        let claims = match &self.record {
            Some(record) => record.values_needing_room().count(),
            None => usize::from(self.cap.is_some()),
        };
        let properties = self.record.iter().flat_map(|record| &record.properties);
        let text_bytes: usize = properties.map(|property| property.name.len() + property.text.len()).sum();
        (increments + claims + usize::from(self.retry_id.is_some()) + text_bytes / 1024).max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Hits,
    Views,
    Counter(i16),
    /// Named events, such as a sign-up.
    Events,
}

impl Channel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hits => "hits",
            Self::Views => "views",
            Self::Counter(_) => "counters",
            Self::Events => "events",
        }
    }

    /// The key of a tally in [`Series::INTAKE`].
    pub fn intake_key(self, status: Status) -> String {
        match self {
            Self::Counter(number) => format!("counter{number}:{}", status.name()),
            _ => [self.name(), ":", status.name()].concat(),
        }
    }
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Counted,
    Duplicate,
    Bot,
    ForeignHost,
    Late,
    Future,
    OverLimit,
    /// Malformed. The caller gets an error instead of this status.
    Rejected,
    /// On disk, waiting for Redis. The intake shows what became of it afterwards.
    Queued,
    /// Fetched by a browser ahead of time, for a page that nobody has seen yet.
    Prefetch,
    /// From an address or on a page that the site's settings leave out.
    Ignored,
    /// Its id is known, with other content.
    Conflict,
    /// A beacon that the rate limit refused. The caller gets 429 instead of this status.
    RateLimited,
}

impl Status {
    pub const ALL: [Self; 13] = [
        Self::Counted,
        Self::Duplicate,
        Self::Bot,
        Self::ForeignHost,
        Self::Late,
        Self::Future,
        Self::OverLimit,
        Self::Rejected,
        Self::Queued,
        Self::Prefetch,
        Self::Ignored,
        Self::Conflict,
        Self::RateLimited,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Counted => "counted",
            Self::Duplicate => "duplicate",
            Self::Bot => "bot",
            Self::ForeignHost => "foreign_host",
            Self::Late => "late",
            Self::Future => "future",
            Self::OverLimit => "over_limit",
            Self::Rejected => "rejected",
            Self::Queued => "queued",
            Self::Prefetch => "prefetch",
            Self::Ignored => "ignored",
            Self::Conflict => "conflict",
            Self::RateLimited => "rate_limited",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryId {
    /// A keyed hash of the caller's id and its scope.
    pub hash: [u8; 16],
    /// Until when a repeat is a duplicate.
    pub expires: i64,
    /// A hash of what a caller with a key sent. Such an id goes to Postgres, and other content under it is a conflict.
    pub content: Option<u64>,
}

/// An event's addition to one tally.
#[derive(Clone, Debug, PartialEq)]
pub struct Increment {
    pub series: Series,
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
    pub keys: u32,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overflow {
    CountAsOther,
    RefuseEvent,
    /// No store could tell whether the key is new. Redis takes it as it is, and a replay asks again.
    Undecided,
}
