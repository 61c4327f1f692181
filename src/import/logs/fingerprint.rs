//! Recognises a log whose import is recorded only as a fingerprint and a number of requests, in the table `imports`.
//!
//! Early imports left only that record, with no line ids and no tallies in `series::LOGGED`. So their hours look as if
//! another source had counted them, and lines in those hours would be skipped. But the log may have grown since.
//! Recognising the log lets its new lines count, while its old lines are given ids and
//! [reattributed](crate::import::overlap::Overlap::reattribute).

use std::hash::Hasher;

use foldhash::HashMap;
use siphasher::sip128::{Hasher128, SipHasher13};
use sqlx::PgConnection;

use crate::catalog::Core;
use crate::ledger::SiteId;
use crate::time::Range;

const HASH_BYTES: usize = 16;

/// Identifies a log by its first two requests, and notes which hours it covers.
pub struct Fingerprint {
    hasher: SipHasher13,
    /// The hash of the first request, followed by the hash of the first two together.
    bytes: Vec<u8>,
    /// The number of the first request in each hour, by the hour's start.
    first_requests: HashMap<i64, u64>,
}

/// The start of a log that the table `imports` records as imported. It is usually empty.
pub struct ImportedPrefix {
    /// How many requests the prefix has.
    requests: u64,
    /// As in [`Fingerprint`], for the whole log.
    first_requests: HashMap<i64, u64>,
}

impl Fingerprint {
    pub fn new(core: &Core) -> Self {
        Self {
            hasher: core.installation.secret.hasher(&[b"log"]),
            bytes: Vec::new(),
            first_requests: HashMap::default(),
        }
    }

    /// Call this for every request. `number` is the request's position in the log, from 1.
    pub fn add(&mut self, request: &[u8], number: u64) {
        if number <= 2 {
            self.hasher.write(request);
            self.hasher.write(b"\n");
            self.bytes.extend(self.hasher.finish128().as_bytes());
        }
    }

    pub fn observe_hour(&mut self, hour: i64, number: u64) {
        self.first_requests.entry(hour).or_insert(number);
    }

    /// The range from the start of the log's first hour to the end of its last.
    pub fn hours(&self) -> Option<Range> {
        Some(Range { from: *self.first_requests.keys().min()?, to: self.first_requests.keys().max()? + 3600 })
    }

    /// Finds how many of this log's requests were imported. If this log or the recorded one has only one request, the
    /// first hash alone must match.
    pub async fn look_up(self, connection: &mut PgConnection, site: SiteId) -> sqlx::Result<ImportedPrefix> {
        let requests: i64 = sqlx::query_scalar(
            "SELECT coalesce(max(lines), 0) FROM imports
             WHERE site = $1 AND (fingerprint = $2 OR fingerprint BETWEEN $3 AND $4)",
        )
        .bind(site)
        .bind(&self.bytes[..HASH_BYTES])
        .bind(&self.bytes)
        .bind([&self.bytes[..], &[u8::MAX; HASH_BYTES]].concat())
        .fetch_one(connection)
        .await?;
        Ok(ImportedPrefix { requests: requests as u64, first_requests: self.first_requests })
    }
}

impl ImportedPrefix {
    pub fn contains(&self, number: u64) -> bool {
        number <= self.requests
    }

    /// Whether the prefix has a request in the hour that starts at `hour`.
    pub fn reaches_into(&self, hour: i64) -> bool {
        self.first_requests.get(&hour).is_some_and(|first| self.contains(*first))
    }
}
