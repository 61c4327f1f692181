//! A day's caps on the values of top lists and on new articles, and each caller's share of them.
//!
//! A key that is new that day must claim room, which `write.lua` grants or refuses. Callers with a
//! key have a room of their own. Those without share one. Its first half is open to anybody, and the second
//! only to clients that have not yet used their small share. What several clients ask for in vain may then use a reserve, which grows with their number.

#[path = "../../detail/allowance.rs"]
mod allowance;
mod memory;

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

pub use self::allowance::Allowances;
pub use self::memory::Caps;
use super::{Cap, Dimension, Ledger, Series, SiteRef};
use crate::error::Result;
use crate::time::Step;
use crate::fair_semaphore::Caller;

const SHARE_OF_VALUES: Share = Share { parts: 50, least: 20 };
const SHARE_OF_ARTICLES: Share = Share { parts: 20, least: 10 };
/// Without a key, a value takes one place for each this many bytes.
const BYTES_PER_PLACE: usize = 128;
/// A refused key may use the reserve once this many clients have asked for it.
const POPULAR_FROM: u32 = 5;
/// Each client that has asked opens this fraction of the cap. At most 64 are told apart.
const RESERVE_PARTS: u64 = 256;

/// One client's part of a cap.
struct Share {
    parts: u32,
    least: u32,
}

/// A request for room for one key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Claim {
    pub day: i64,
    /// A hash of the day, the series and the key.
    pub member: u64,
    pub places: u32,
    series: Series,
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

/// A cap that has no room left today.
pub struct FullCap {
    pub list: &'static str,
    pub setting: &'static str,
    pub is_for_keys: bool,
}

impl Claim {
    pub fn new(series: Series, key: &str, cap: Cap, caller: Caller) -> Self {
        let places = match caller {
            Caller::Keyless(_) if series != Series::ARTICLES => key.len().div_ceil(BYTES_PER_PLACE) as u32,
            _ => 1,
        };
        Self { day: cap.day, member: member(series, key, cap.day), places, series, cap: cap.keys, caller, clients: 0 }
    }

    pub fn room(&self) -> Room {
        Room { field: room_field(self.series, self.caller == Caller::Keyed), limit: self.cap }
    }

    /// The client's part of the room, which must have space too once half of the room is used.
    pub fn share(&self) -> Option<Room> {
        let Caller::Keyless(client) = self.caller else { return None };
        let share = if self.series == Series::ARTICLES { SHARE_OF_ARTICLES } else { SHARE_OF_VALUES };
        let limit = (self.cap / share.parts).max(share.least);
        Some(Room { field: format!("{}:client:{client}", self.series.id), limit })
    }

    /// Where it may go if the room or the share is full.
    pub fn reserve(&self) -> Option<Room> {
        if self.clients < POPULAR_FROM {
            return None;
        }
        let limit = (u64::from(self.cap) * u64::from(self.clients)).div_ceil(RESERVE_PARTS) as u32;
        Some(Room { field: format!("{}:reserve", self.series.id), limit })
    }
}

impl FullCap {
    fn of(series: Series, is_for_keys: bool) -> Self {
        match Dimension::of(series) {
            Some(dimension) => Self { list: dimension.name(), setting: "max_values_per_day", is_for_keys },
            None => Self { list: "article", setting: "max_new_articles_per_day", is_for_keys },
        }
    }
}

impl Ledger {
    /// The caps that are full today, for a site that allows so many values and new articles.
    pub async fn full_caps(&self, site: SiteRef, values: u32, articles: u32) -> Result<Vec<FullCap>> {
        let room = |series: Series, is_for_keys: bool, limit: u32| {
            (FullCap::of(series, is_for_keys), Room { field: room_field(series, is_for_keys), limit })
        };
        let mut rooms = vec![room(Series::ARTICLES, false, articles)];
        for dimension in Dimension::CAPPED {
            rooms.extend([false, true].map(|is_for_keys| room(dimension.series(), is_for_keys, values)));
        }
        let today = Step::Day.floor(self.clock.seconds(), site.zone);
        let fields: Vec<&str> = rooms.iter().map(|(_, room)| room.field.as_str()).collect();
        let used = self.site_redis(site.id).places_used(today, &fields).await?;
        let mut full = Vec::new();
        for ((cap, room), used) in rooms.into_iter().zip(used) {
            if used.is_some_and(|used| used >= room.limit.into()) {
                full.push(cap);
            }
        }
        Ok(full)
    }
}

/// The room of callers without a key has the name that release 0.1.0 gives to its only one.
fn room_field(series: Series, is_for_keys: bool) -> String {
    if is_for_keys { format!("{}:keyed", series.id) } else { series.id.to_string() }
}

/// It is the same on every replica, unlike the hashers of maps.
fn member(series: Series, key: &str, day: i64) -> u64 {
    let mut hasher = SipHasher13::new_with_keys(day as u64, series.id as u64);
    hasher.write(key.as_bytes());
    hasher.finish()
}
