//! Which claims a batch must make, and what follows from the answers.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use quick_cache::sync::Cache;

use super::{Claim, Refusal, member};
use crate::fair_semaphore::{Caller, ClientTag};
use crate::ledger::{Event, Feature, Series, SiteId, SiteNames};

const ADMITTED_KEYS: usize = 100_000;
const REFUSED_KEYS: usize = 50_000;
const LOGGED_ROOMS: usize = 10_000;
/// Claims are made again now and then, in case Redis has lost them.
const ADMITTED_FOR: Duration = Duration::from_secs(600);

/// What this process remembers of claims, by site and member.
pub struct Caps {
    /// Keys that are within their cap, and need no claim.
    admitted: Cache<(SiteId, u64), Instant>,
    /// A bit for each client that has asked for a refused key.
    askers: Cache<(SiteId, u64), u64>,
    logged: Cache<LoggedRoom, ()>,
    names: SiteNames,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct LoggedRoom {
    site: SiteId,
    day: i64,
    series: Series,
    is_for_keys: bool,
    room_is_full: bool,
}

impl Caps {
    pub fn new(names: SiteNames) -> Self {
        Self {
            admitted: Cache::new(ADMITTED_KEYS),
            askers: Cache::new(REFUSED_KEYS),
            logged: Cache::new(LOGGED_ROOMS),
            names,
        }
    }

    /// The distinct claims that these events must make.
    pub fn claims(&self, site: SiteId, events: &[Event], features: &[Box<dyn Feature>]) -> Vec<Claim> {
        let now = Instant::now();
        let (mut claims, mut seen) = (Vec::new(), HashSet::default());
        let mut add = |mut claim: Claim| {
            let admitted_at = self.admitted.get(&(site, claim.member));
            if admitted_at.is_some_and(|at| now - at < ADMITTED_FOR) || !seen.insert((claim.member, claim.caller)) {
                return;
            }
            if let Caller::Keyless(client) = claim.caller {
                claim.clients = self.askers_with(site, claim.member, client).count_ones();
            }
            claims.push(claim);
        };
        for event in events.iter().filter(|event| event.is_counted()) {
            let Some(cap) = event.binding_cap() else { continue };
            for feature in features {
                feature.for_each_capped_key(event, &mut |list, key| add(Claim::new(list, key, cap, event.caller)));
            }
        }
        claims
    }

    pub fn admit(&self, site: SiteId, claims: &[Claim]) {
        for claim in claims {
            self.admitted.insert((site, claim.member), Instant::now());
        }
    }

    /// Has the features take the refused keys out of the events.
    pub fn refuse(&self, site: SiteId, refusals: &[Refusal], events: &mut [Event], features: &[Box<dyn Feature>]) {
        for refusal in refusals {
            if let Caller::Keyless(client) = refusal.claim.caller {
                let member = refusal.claim.member;
                self.askers.insert((site, member), self.askers_with(site, member, client));
            }
            self.log_once(site, refusal);
        }
        let refused: HashSet<(u64, Caller)> =
            refusals.iter().map(|refusal| (refusal.claim.member, refusal.claim.caller)).collect();
        for event in events.iter_mut().filter(|event| event.is_counted()) {
            let Some(cap) = event.binding_cap() else { continue };
            let caller = event.caller;
            let is_refused = |series: Series, key: &str| refused.contains(&(member(series, key, cap.day), caller));
            features.iter().for_each(|feature| feature.refuse_keys(event, &is_refused));
        }
    }

    fn askers_with(&self, site: SiteId, member: u64, client: ClientTag) -> u64 {
        self.askers.get(&(site, member)).unwrap_or(0) | 1 << (u32::from(client) % u64::BITS)
    }

    fn log_once(&self, site: SiteId, &Refusal { claim, room_is_full }: &Refusal) {
        let is_for_keys = claim.caller == Caller::Keyed;
        let room = LoggedRoom { site, day: claim.day, series: claim.list.series, is_for_keys, room_is_full };
        if self.logged.get(&room).is_some() {
            return;
        }
        self.logged.insert(room, ());
        let (list, setting) = (claim.list.name, claim.list.rule.setting);
        let site = self.names.of(site);
        if room_is_full {
            tracing::warn!(site, list, setting, is_for_keys, "a day's cap is full");
        } else {
            tracing::warn!(site, list, setting, "a client without a key has spent its share of a day's cap");
        }
    }
}
