//! A time zone: a name, and its offset from UTC at any instant.

use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

/// The start of 2100. Later offsets are computed from the rules each time, which is slower.
const TABLE_END: i64 = 4_102_444_800;

/// An IANA time zone.
#[derive(Clone, Copy)]
pub struct Zone {
    pub(super) name: &'static str,
    pub(super) offsets: &'static Offsets,
}

impl Zone {
    pub const UTC: Self = Self { name: "UTC", offsets: &ALWAYS_ZERO };

    pub fn name(self) -> &'static str {
        self.name
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl Serialize for Zone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

/// A zone's offsets as a precomputed table, because every hit looks up several offsets.
pub(super) struct Offsets {
    /// From 1970 to [`TABLE_END`], in order.
    changes: Vec<Change>,
    /// The offset before the first change.
    before_changes: i32,
    rules: TimeZone,
}

struct Change {
    at: i64,
    offset: i32,
}

static ALWAYS_ZERO: Offsets = Offsets { changes: Vec::new(), before_changes: 0, rules: TimeZone::UTC };

impl Offsets {
    pub fn of(rules: &TimeZone) -> Self {
        let changes = rules
            .following(Timestamp::UNIX_EPOCH)
            .map(|change| Change { at: change.timestamp().as_second(), offset: change.offset().seconds() })
            .take_while(|change| change.at < TABLE_END)
            .collect();
        Self { changes, before_changes: rules.to_offset(Timestamp::UNIX_EPOCH).seconds(), rules: rules.clone() }
    }

    /// The offset at `time`, in seconds ahead of UTC.
    pub fn at(&self, time: i64) -> i32 {
        if time >= TABLE_END {
            return self.rules.to_offset(Timestamp::from_second(time).unwrap_or(Timestamp::MAX)).seconds();
        }
        match self.changes.partition_point(|change| change.at <= time) {
            0 => self.before_changes,
            passed => self.changes[passed - 1].offset,
        }
    }
}
