//! Remembers which keys Redis has admitted or refused, so that a batch claims slots only for keys that are new.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use quick_cache::sync::Cache;

use super::{Claim, Refusal, key_hash};
use crate::fair_semaphore::{Caller, ClientTag};
use crate::ledger::{CappedList, Event, Series, SiteId, SiteNames};

const ADMITTED_KEYS: usize = 100_000;
const REFUSED_KEYS: usize = 50_000;
const LOGGED_POOLS: usize = 10_000;
/// Claims are made again now and then, in case Redis has lost them.
const ADMITTED_FOR: Duration = Duration::from_secs(600);

/// What one replica remembers of the caps. A key is known by its site and its hash.
pub struct Caps {
    /// Keys that are within their cap, and need no claim.
    admitted: Cache<(SiteId, u64), Instant>,
    /// A bit for each client that has asked for a refused key.
    requesters: Cache<(SiteId, u64), u64>,
    /// The pools and shares whose first refusal has been logged.
    logged: Cache<LoggedPool, ()>,
    names: SiteNames,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct LoggedPool {
    site: SiteId,
    day: i64,
    series: Series,
    is_for_keys: bool,
    pool_is_full: bool,
}

impl Caps {
    pub fn new(names: SiteNames) -> Self {
        Self {
            admitted: Cache::new(ADMITTED_KEYS),
            requesters: Cache::new(REFUSED_KEYS),
            logged: Cache::new(LOGGED_POOLS),
            names,
        }
    }

    /// The distinct claims that these events must make. `for_each_key` lists the capped keys of one event.
    pub fn claims(
        &self,
        site: SiteId,
        events: &[Event],
        for_each_key: impl Fn(&Event, &mut dyn FnMut(CappedList, &str)),
    ) -> Vec<Claim> {
        let now = Instant::now();
        let (mut claims, mut seen) = (Vec::new(), HashSet::default());
        let mut add = |mut claim: Claim| {
            let admitted_at = self.admitted.get(&(site, claim.key_hash));
            if admitted_at.is_some_and(|at| now - at < ADMITTED_FOR) || !seen.insert((claim.key_hash, claim.caller)) {
                return;
            }
            if let Caller::Keyless(client) = claim.caller {
                claim.clients = self.requesters_with(site, claim.key_hash, client).count_ones();
            }
            claims.push(claim);
        };
        for event in events.iter().filter(|event| event.is_counted()) {
            let Some(cap) = event.binding_cap() else { continue };
            for_each_key(event, &mut |list, key| add(Claim::new(list, key, cap, event.caller)));
        }
        claims
    }

    pub fn admit(&self, site: SiteId, claims: &[Claim]) {
        for claim in claims {
            self.admitted.insert((site, claim.key_hash), Instant::now());
        }
    }

    /// Remembers the refusals, and calls `remove_keys` with each capped event and a test for its refused keys.
    pub fn refuse(
        &self,
        site: SiteId,
        refusals: &[Refusal],
        events: &mut [Event],
        remove_keys: impl Fn(&mut Event, &dyn Fn(Series, &str) -> bool),
    ) {
        for refusal in refusals {
            if let Caller::Keyless(client) = refusal.claim.caller {
                let key_hash = refusal.claim.key_hash;
                self.requesters.insert((site, key_hash), self.requesters_with(site, key_hash, client));
            }
            self.log_once(site, refusal);
        }
        let refused: HashSet<(u64, Caller)> =
            refusals.iter().map(|refusal| (refusal.claim.key_hash, refusal.claim.caller)).collect();
        for event in events.iter_mut().filter(|event| event.is_counted()) {
            let Some(cap) = event.binding_cap() else { continue };
            let caller = event.caller;
            let is_refused = |series: Series, key: &str| refused.contains(&(key_hash(series, key, cap.day), caller));
            remove_keys(event, &is_refused);
        }
    }

    /// The bits of the clients that have asked for a refused key, with this client's bit added.
    fn requesters_with(&self, site: SiteId, key_hash: u64, client: ClientTag) -> u64 {
        self.requesters.get(&(site, key_hash)).unwrap_or(0) | 1 << (u32::from(client) % u64::BITS)
    }

    fn log_once(&self, site: SiteId, &Refusal { claim, pool_is_full }: &Refusal) {
        let is_for_keys = claim.caller == Caller::Keyed;
        let pool = LoggedPool { site, day: claim.day, series: claim.list.series, is_for_keys, pool_is_full };
        if self.logged.get(&pool).is_some() {
            return;
        }
        self.logged.insert(pool, ());
        let (list, setting) = (claim.list.name, claim.list.rule.setting);
        let site = self.names.of(site);
        if pool_is_full {
            tracing::warn!(site, list, setting, is_for_keys, "a day's cap is full");
        } else {
            tracing::warn!(site, list, setting, "a client without a key has spent its share of a day's cap");
        }
    }
}
