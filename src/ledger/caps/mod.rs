//! Caps on the keys that a series takes in a day, and each caller's share of them.
//!
//! A key that is new that day claims a slot, which `write.lua` grants or refuses. Callers with an API key have one pool
//! of slots, and callers without have another. The first half of that second pool is open to any client, and the rest
//! only to clients that have not used up their small share. A key that is refused to several clients is probably real,
//! so it may then use a reserve, which grows with the number of those clients.

mod memory;

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

pub use self::memory::Caps;
use super::{Cap, Ledger, Series, SiteRef};
use crate::error::Result;
use crate::fair_semaphore::Caller;
use crate::time::Step;

/// A refused key may use the reserve once this many clients have asked for it.
const POPULAR_FROM: u32 = 5;
/// For each client that has asked, the reserve grows by the cap divided by this. At most 64 clients are told apart.
const RESERVE_PARTS: u64 = 256;

/// A series whose keys are capped.
#[derive(Clone, Copy)]
pub struct CappedList {
    pub series: Series,
    /// The name of the list in log messages.
    pub name: &'static str,
    pub rule: &'static CapRule,
}

pub struct CapRule {
    /// The site's setting that gives the cap.
    pub setting: &'static str,
    /// One client's share is the cap divided by this, and at least `least_share`.
    pub shares: u32,
    pub least_share: u32,
    /// If it is set, a long key from a caller without an API key takes one slot for each this many bytes.
    pub bytes_per_slot: Option<usize>,
}

/// A request for the slots that one new key takes.
#[derive(Clone, Copy)]
pub struct Claim {
    pub day: i64,
    /// A hash of the day, the series and the key.
    pub key_hash: u64,
    pub slots: u32,
    list: CappedList,
    cap: u32,
    caller: Caller,
    /// How many clients are known to have asked for this key.
    clients: u32,
}

/// Slots that keys can take. A field of the day's hash of caps has the number used.
pub struct Pool {
    pub field: String,
    pub limit: u32,
}

/// A claim that Redis has refused.
pub struct Refusal {
    pub claim: Claim,
    /// If not, only the client's own share was used up.
    pub pool_is_full: bool,
}

impl Claim {
    pub fn new(list: CappedList, key: &str, cap: Cap, caller: Caller) -> Self {
        let slots = match (caller, list.rule.bytes_per_slot) {
            (Caller::Keyless(_), Some(bytes)) => key.len().div_ceil(bytes) as u32,
            _ => 1,
        };
        Self {
            day: cap.day,
            key_hash: key_hash(list.series, key, cap.day),
            slots,
            list,
            cap: cap.keys,
            caller,
            clients: 0,
        }
    }

    pub fn pool(&self) -> Pool {
        Pool { field: pool_field(self.list.series, self.caller == Caller::Keyed), limit: self.cap }
    }

    /// The client's share of the pool. It applies once half of the pool is used.
    pub fn share(&self) -> Option<Pool> {
        let Caller::Keyless(client) = self.caller else { return None };
        let limit = (self.cap / self.list.rule.shares).max(self.list.rule.least_share);
        Some(Pool { field: format!("{}:client:{client}", self.list.series.id), limit })
    }

    /// The slots that a popular key may take when the pool or the share is full.
    pub fn reserve(&self) -> Option<Pool> {
        if self.clients < POPULAR_FROM {
            return None;
        }
        let limit = (u64::from(self.cap) * u64::from(self.clients)).div_ceil(RESERVE_PARTS) as u32;
        Some(Pool { field: format!("{}:reserve", self.list.series.id), limit })
    }
}

impl Ledger {
    /// For each series, how much of today's cap has been used by callers without a key, and by those with one.
    pub async fn caps_used(&self, site: SiteRef, capped: &[Series]) -> Result<Vec<[u64; 2]>> {
        let today = Step::Day.floor(self.clock.seconds(), site.zone);
        let pools = capped.iter().flat_map(|series| [false, true].map(|is_for_keys| pool_field(*series, is_for_keys)));
        let used = self.site_redis(site.id).slots_used(today, &pools.collect::<Vec<_>>()).await?;
        Ok(used.as_chunks().0.iter().map(|pair| pair.map(Option::unwrap_or_default)).collect())
    }
}

fn pool_field(series: Series, is_for_keys: bool) -> String {
    if is_for_keys { format!("{}:keyed", series.id) } else { series.id.to_string() }
}

/// Every replica must get the same hash, so the random hashers of maps will not do.
fn key_hash(series: Series, key: &str, day: i64) -> u64 {
    let mut hasher = SipHasher13::new_with_keys(day as u64, series.id as u64);
    hasher.write(key.as_bytes());
    hasher.finish()
}
