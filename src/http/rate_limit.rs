//! Limits requests with a token bucket for each client. The table of clients has a bounded size.

use std::net::{IpAddr, Ipv6Addr};

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::network_of;

/// In microseconds, like all times in this file.
const MINUTE: i64 = 60_000_000;
/// A sweep keeps at most this many clients, the busiest. An evicted client gets a full bucket again.
const MAX_CLIENTS: usize = 50_000;
/// A smaller table is not worth a sweep.
const MIN_CLIENTS_TO_SWEEP: usize = 1000;

pub struct RateLimit {
    /// How long a bucket takes to regain one token.
    token_interval: i64,
    buckets: Mutex<Buckets>,
}

/// A full bucket needs no entry. Most buckets refill within a second, so the table fits in the CPU cache.
#[derive(Default)]
struct Buckets {
    /// When each client's bucket will be full again.
    full_at: HashMap<Ipv6Addr, i64>,
    size_after_sweep: usize,
}

impl RateLimit {
    /// Returns `None` for 0, which means no limit.
    pub fn per_minute(requests: u32) -> Option<Self> {
        Some(Self { token_interval: MINUTE.checked_div(requests.into())?, buckets: Mutex::default() })
    }

    /// Takes a token, or returns the seconds until a token is available.
    pub fn take(&self, client: IpAddr, now: DateTime<Utc>) -> Result<(), u32> {
        let now = now.timestamp_micros();
        let mut buckets = self.buckets.lock();
        buckets.sweep_if_doubled(now);
        let full_at = buckets.full_at.entry(network_of(client)).or_insert(now);
        let refill_time = time_until_full(*full_at, now) + self.token_interval;
        if refill_time > MINUTE {
            return Err(((refill_time - MINUTE) as u32).div_ceil(1_000_000));
        }
        *full_at = now + refill_time;
        Ok(())
    }

    /// Whether [`take`](Self::take) would fail. This takes no token.
    pub fn is_exhausted(&self, client: IpAddr, now: DateTime<Utc>) -> bool {
        let full_at = self.buckets.lock().full_at.get(&network_of(client)).copied();
        full_at.is_some_and(|full_at| time_until_full(full_at, now.timestamp_micros()) + self.token_interval > MINUTE)
    }
}

impl Buckets {
    /// Evicts full buckets whenever the table has doubled, so that a request costs constant time on average.
    fn sweep_if_doubled(&mut self, now: i64) {
        if self.full_at.len() < 2 * self.size_after_sweep.max(MIN_CLIENTS_TO_SWEEP) {
            return;
        }
        self.full_at.retain(|_, full_at| time_until_full(*full_at, now) > 0);
        if self.full_at.len() > MAX_CLIENTS {
            let mut times: Vec<i64> = self.full_at.values().copied().collect();
            let (_, &mut latest_evicted, _) = times.select_nth_unstable(self.full_at.len() - MAX_CLIENTS - 1);
            self.full_at.retain(|_, full_at| *full_at > latest_evicted);
        }
        self.size_after_sweep = self.full_at.len();
        self.full_at.shrink_to(4 * self.size_after_sweep.max(MIN_CLIENTS_TO_SWEEP));
    }
}

fn time_until_full(full_at: i64, now: i64) -> i64 {
    // `full_at` is far in the future only if the clock was set back, which must not lock a client out.
    if (now..=now + 2 * MINUTE).contains(&full_at) { full_at - now } else { 0 }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn many_clients_neither_reset_a_busy_client_nor_grow_the_table_without_bound() {
        let (limit, now) = (RateLimit::per_minute(2).unwrap(), DateTime::UNIX_EPOCH);
        let client = |number: u32| IpAddr::from(Ipv4Addr::from(number));
        assert_eq!([(); 3].map(|()| limit.take(client(0), now)), [Ok(()), Ok(()), Err(30)]);
        for number in 1..300_000 {
            assert_eq!(limit.take(client(number), now), Ok(()));
        }
        assert_eq!(limit.take(client(0), now), Err(30));
        assert!(limit.buckets.lock().full_at.len() <= 2 * MAX_CLIENTS);
    }
}
