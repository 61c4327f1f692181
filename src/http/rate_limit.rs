//! A token bucket for each client, in a table of bounded size.

use std::net::{IpAddr, Ipv6Addr};

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::network_of;

const MINUTE: i64 = 60_000_000;
/// A sweep leaves at most so many, the busiest. One that is dropped starts afresh.
const CLIENTS: usize = 50_000;
/// A smaller table is not worth a sweep.
const FEW_CLIENTS: usize = 1000;

pub struct RateLimit {
    /// Microseconds that one request takes to earn back.
    cost: i64,
    buckets: Mutex<Buckets>,
}

/// A full bucket needs no entry. Most refill within a second, so the table stays in the processor's cache.
#[derive(Default)]
struct Buckets {
    /// When each client's bucket will be full again.
    full_at: HashMap<Ipv6Addr, i64>,
    left_by_last_sweep: usize,
}

impl RateLimit {
    /// `None` for a limit of 0.
    pub fn per_minute(requests: u32) -> Option<Self> {
        Some(Self { cost: MINUTE.checked_div(requests.into())?, buckets: Mutex::default() })
    }

    /// Takes a token, or gives the seconds until there is one.
    pub fn take(&self, client: IpAddr, now: DateTime<Utc>) -> Result<(), u32> {
        let now = now.timestamp_micros();
        let mut buckets = self.buckets.lock();
        buckets.sweep_if_doubled(now);
        let full_at = buckets.full_at.entry(network_of(client)).or_insert(now);
        let lacking = time_until_full(*full_at, now) + self.cost;
        if lacking > MINUTE {
            return Err(((lacking - MINUTE) as u32).div_ceil(1_000_000));
        }
        *full_at = now + lacking;
        Ok(())
    }

    pub fn is_exhausted(&self, client: IpAddr, now: DateTime<Utc>) -> bool {
        let full_at = self.buckets.lock().full_at.get(&network_of(client)).copied();
        full_at.is_some_and(|full_at| time_until_full(full_at, now.timestamp_micros()) + self.cost > MINUTE)
    }
}

impl Buckets {
    fn sweep_if_doubled(&mut self, now: i64) {
        if self.full_at.len() < 2 * self.left_by_last_sweep.max(FEW_CLIENTS) {
            return;
        }
        self.full_at.retain(|_, full_at| time_until_full(*full_at, now) > 0);
        if self.full_at.len() > CLIENTS {
            let mut times: Vec<i64> = self.full_at.values().copied().collect();
            let (_, &mut latest_dropped, _) = times.select_nth_unstable(self.full_at.len() - CLIENTS - 1);
            self.full_at.retain(|_, full_at| *full_at > latest_dropped);
        }
        self.left_by_last_sweep = self.full_at.len();
        self.full_at.shrink_to(4 * self.left_by_last_sweep.max(FEW_CLIENTS));
    }
}

fn time_until_full(full_at: i64, now: i64) -> i64 {
    // Far ahead only if the clock was set back, which must not lock a client out.
    if (now..=now + 2 * MINUTE).contains(&full_at) { full_at - now } else { 0 }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_crowd_neither_frees_a_busy_client_nor_grows_the_table_without_end() {
        let (limit, now) = (RateLimit::per_minute(2).unwrap(), DateTime::UNIX_EPOCH);
        let client = |number: u32| IpAddr::from(Ipv4Addr::from(number));
        assert_eq!([(); 3].map(|()| limit.take(client(0), now)), [Ok(()), Ok(()), Err(30)]);
        for number in 1..300_000 {
            assert_eq!(limit.take(client(number), now), Ok(()));
        }
        assert_eq!(limit.take(client(0), now), Err(30));
        assert!(limit.buckets.lock().full_at.len() <= 2 * CLIENTS);
    }
}
