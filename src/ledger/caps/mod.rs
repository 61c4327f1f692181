//! Caps on the keys that a series takes in a day, and each caller's share of them.
//!
//! A key that is new that day must claim room, which `write.lua` grants or refuses. Callers with a
//! key have a room of their own. Those without share one. Its first half is open to anybody, and the second
//! only to clients that have not yet used their small share. What several clients ask for in vain may then use a reserve, which grows with their number.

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
/// Each client that has asked opens this fraction of the cap. At most 64 are told apart.
const RESERVE_PARTS: u64 = 256;

/// A series whose keys are capped.
#[derive(Clone, Copy)]
pub struct CappedList {
    pub series: Series,
    /// What messages call it.
    pub name: &'static str,
    pub rule: &'static CapRule,
}

pub struct CapRule {
    /// The site's setting that gives the cap.
    pub setting: &'static str,
    /// One client's share is the cap divided by this, and at least `least_share`.
    pub shares: u32,
    pub least_share: u32,
    /// If it is set, a key from a caller without a key takes one place for each this many bytes.
    pub bytes_per_place: Option<usize>,
}

/// A request for room for one key.
#[derive(Clone, Copy)]
pub struct Claim {
    pub day: i64,
    /// A hash of the day, the series and the key.
    pub member: u64,
    pub places: u32,
    list: CappedList,
    cap: u32,
    caller: Caller,
    /// How many clients are known to have asked for this key.
    clients: u32,
}

/// A counter in the day's hash of caps. It admits keys while it is below its limit.
pub struct Room {
    pub field: String,
    pub limit: u32,
}

/// A claim that found no room.
pub struct Refusal {
    pub claim: Claim,
    /// Otherwise it was only the client's own share that was spent.
    pub room_is_full: bool,
}

impl Claim {
    pub fn new(list: CappedList, key: &str, cap: Cap, caller: Caller) -> Self {
        let places = match (caller, list.rule.bytes_per_place) {
            (Caller::Keyless(_), Some(bytes)) => key.len().div_ceil(bytes) as u32,
            _ => 1,
        };
        Self {
            day: cap.day,
            member: member(list.series, key, cap.day),
            places,
            list,
            cap: cap.keys,
            caller,
            clients: 0,
        }
    }

    pub fn room(&self) -> Room {
        Room { field: room_field(self.list.series, self.caller == Caller::Keyed), limit: self.cap }
    }

    /// The client's part of the room, which must have space too once half of the room is used.
    pub fn share(&self) -> Option<Room> {
        let Caller::Keyless(client) = self.caller else { return None };
        let limit = (self.cap / self.list.rule.shares).max(self.list.rule.least_share);
        Some(Room { field: format!("{}:client:{client}", self.list.series.id), limit })
    }

    /// Where it may go if the room or the share is full.
    pub fn reserve(&self) -> Option<Room> {
        if self.clients < POPULAR_FROM {
            return None;
        }
        let limit = (u64::from(self.cap) * u64::from(self.clients)).div_ceil(RESERVE_PARTS) as u32;
        Some(Room { field: format!("{}:reserve", self.list.series.id), limit })
    }
}

impl Ledger {
    /// For each series, how much of today's cap has been used by callers without a key, and by those with one.
    pub async fn caps_used(&self, site: SiteRef, capped: &[Series]) -> Result<Vec<[u64; 2]>> {
        let today = Step::Day.floor(self.clock.seconds(), site.zone);
        let rooms = capped.iter().flat_map(|series| [false, true].map(|is_for_keys| room_field(*series, is_for_keys)));
        let used = self.site_redis(site.id).cap_counters(today, &rooms.collect::<Vec<_>>()).await?;
        Ok(used.as_chunks().0.iter().map(|pair| pair.map(Option::unwrap_or_default)).collect())
    }
}

fn room_field(series: Series, is_for_keys: bool) -> String {
    if is_for_keys { format!("{}:keyed", series.id) } else { series.id.to_string() }
}

/// It is the same on every replica, unlike the hashers of maps.
fn member(series: Series, key: &str, day: i64) -> u64 {
    let mut hasher = SipHasher13::new_with_keys(day as u64, series.id as u64);
    hasher.write(key.as_bytes());
    hasher.finish()
}
