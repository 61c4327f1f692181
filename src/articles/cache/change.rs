//! The entries of a site's change log, in the postcard encoding, and the reply that brings them to a replica.

use redis::{FromRedisValue, ParsingError, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::ledger::{Register, Subtotals};

#[derive(Serialize, Deserialize)]
pub enum Change<'a> {
    /// One batch's views of one name on one day. `readers` has their [registers](Register::to_bytes).
    Views { name: &'a str, day: i64, count: i64, readers: &'a [u8] },
    /// The total of this name has changed in some other way, and must be loaded again.
    Forget { name: &'a str },
}

/// How far a replica has read a site's log.
#[derive(Clone, Default)]
pub struct Cursor {
    /// New each time the replica drops the site's totals. Redis sends it back, which shows a reply that is out of date.
    pub version: u64,
    /// Empty if the site has no log.
    pub log: String,
    pub position: u64,
}

/// The part of a log that follows a cursor.
pub struct Tail {
    /// The log's end, with the version of the cursor that was sent.
    pub end: Cursor,
    /// `None` if Redis does not have them all.
    pub changes: Option<Vec<u8>>,
}

impl Change<'_> {
    pub fn encode_views(views: &Subtotals) -> Vec<u8> {
        views.iter().fold(Vec::with_capacity(64 * views.len()), |changes, ((day, name), subtotal)| {
            let readers: SmallVec<[[u8; 3]; 4]> =
                subtotal.hashes[0].iter().map(|hash| Register::of(*hash).to_bytes()).collect();
            Change::Views { name, day: *day, count: subtotal.count, readers: readers.as_flattened() }.append_to(changes)
        })
    }

    pub fn encode_forget(names: &[&str]) -> Vec<u8> {
        names.iter().fold(Vec::new(), |changes, name| Change::Forget { name }.append_to(changes))
    }

    /// Ends with `None` if the bytes are damaged.
    pub fn decode(mut changes: &[u8]) -> impl Iterator<Item = Option<Change<'_>>> {
        std::iter::from_fn(move || {
            let bytes = std::mem::take(&mut changes);
            (!bytes.is_empty()).then(|| {
                let change;
                (change, changes) = postcard::take_from_bytes(bytes).ok()?;
                Some(change)
            })
        })
    }

    fn append_to(&self, changes: Vec<u8>) -> Vec<u8> {
        postcard::to_extend(self, changes).expect("memory takes any change")
    }
}

impl Cursor {
    pub fn into_arguments(self) -> [Vec<u8>; 3] {
        [self.version.to_string(), self.log, self.position.to_string()].map(String::into_bytes)
    }
}

impl FromRedisValue for Tail {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (version, log, position, changes) = FromRedisValue::from_redis_value(value)?;
        Ok(Self { end: Cursor { version, log, position }, changes })
    }
}
