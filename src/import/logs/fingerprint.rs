//! Logs that 0.1.0 or 0.2.0 imported: the table `imports`.
//!
//! Those releases noted no ids, only how many requests of a log they had read. So their hours pass for ones that
//! were counted another way, and take no line of any file. But such a log may have grown since, so it is
//! recognised, and its old lines claim the page views of their hours.

use std::hash::Hasher;

use foldhash::HashMap;
use siphasher::sip128::{Hasher128, SipHasher13};
use sqlx::PgConnection;

use crate::catalog::Core;
use crate::ledger::SiteId;
use crate::time::Range;

const HASH: usize = 16;

pub struct Fingerprint {
    hasher: SipHasher13,
    /// A hash of the first request, then one of the first two.
    bytes: Vec<u8>,
    /// The number of the first request in each hour.
    firsts: HashMap<i64, u64>,
}

/// The start of a log that an earlier release has read. For most logs it is empty.
pub struct Earlier {
    requests: u64,
    firsts: HashMap<i64, u64>,
}

impl Fingerprint {
    pub fn new(core: &Core) -> Self {
        Self { hasher: core.installation.secret.hasher(&[b"log"]), bytes: Vec::new(), firsts: HashMap::default() }
    }

    /// Requests are numbered from 1.
    pub fn add(&mut self, request: &[u8], number: u64) {
        if number <= 2 {
            self.hasher.write(request);
            self.hasher.write(b"\n");
            self.bytes.extend(self.hasher.finish128().as_bytes());
        }
    }

    pub fn note_hour(&mut self, hour: i64, number: u64) {
        self.firsts.entry(hour).or_insert(number);
    }

    /// From the first hour that was noted to the end of the last.
    pub fn hours(&self) -> Option<Range> {
        Some(Range { from: *self.firsts.keys().min()?, to: self.firsts.keys().max()? + 3600 })
    }

    /// Either log may have had only one request.
    pub async fn look_up(self, connection: &mut PgConnection, site: SiteId) -> sqlx::Result<Earlier> {
        let requests: i64 = sqlx::query_scalar(
            "SELECT coalesce(max(lines), 0) FROM imports
             WHERE site = $1 AND (fingerprint = $2 OR fingerprint BETWEEN $3 AND $4)",
        )
        .bind(site)
        .bind(&self.bytes[..HASH])
        .bind(&self.bytes)
        .bind([&self.bytes[..], &[u8::MAX; HASH]].concat())
        .fetch_one(connection)
        .await?;
        Ok(Earlier { requests: requests as u64, firsts: self.firsts })
    }
}

impl Earlier {
    pub fn has_read(&self, number: u64) -> bool {
        number <= self.requests
    }

    pub fn has_read_into(&self, hour: i64) -> bool {
        self.firsts.get(&hour).is_some_and(|first| self.has_read(*first))
    }
}
