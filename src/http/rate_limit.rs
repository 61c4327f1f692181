//! A token bucket for each client, in a table of fixed size.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, Utc};
use quick_cache::sync::Cache;

use super::network_of;

const MINUTE: i64 = 60_000_000;
/// The table keeps its busiest clients, and one that is dropped starts afresh.
const CLIENTS: usize = 50_000;

pub struct RateLimit {
    /// Microseconds that one request takes to earn back.
    cost: i64,
    /// When each client's bucket will be full again.
    full_at: Cache<Ipv6Addr, Arc<AtomicI64>>,
}

impl RateLimit {
    /// `None` for a limit of 0.
    pub fn per_minute(requests: u32) -> Option<Self> {
        Some(Self { cost: MINUTE.checked_div(requests.into())?, full_at: Cache::new(CLIENTS) })
    }

    /// Takes a token, or gives the seconds until there is one.
    pub fn take(&self, client: IpAddr, now: DateTime<Utc>) -> Result<(), u32> {
        let now = now.timestamp_micros();
        let Ok(bucket) =
            self.full_at.get_or_insert_with(&network_of(client), || Ok::<_, std::convert::Infallible>(Arc::default()));
        let take = |full_at| Some(self.after_one_more(full_at, now)).filter(|full_at| *full_at <= now + MINUTE);
        match bucket.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            Ok(_) => Ok(()),
            Err(full_at) => Err(((self.after_one_more(full_at, now) - now - MINUTE) as u32).div_ceil(1_000_000)),
        }
    }

    pub fn is_exhausted(&self, client: IpAddr, now: DateTime<Utc>) -> bool {
        let now = now.timestamp_micros();
        let bucket = self.full_at.get(&network_of(client));
        bucket.is_some_and(|bucket| self.after_one_more(bucket.load(Ordering::Relaxed), now) > now + MINUTE)
    }

    fn after_one_more(&self, full_at: i64, now: i64) -> i64 {
        // Far ahead only if the clock was set back, which must not lock a client out.
        if (now..=now + 2 * MINUTE).contains(&full_at) { full_at + self.cost } else { now + self.cost }
    }
}
