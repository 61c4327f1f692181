//! What clients sent and were told, and so what a reader may see.
//!
//! Events come in numbered cohorts. A cohort has a page, an event, an article and a counter label of its own on
//! each site, so that a loss in one account cannot hide a double count in another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use chrono::{DateTime, Datelike, Utc};
use parking_lot::Mutex;

pub const SITES: [&str; 2] = ["default", "second"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hit,
    View,
    Count,
    Event,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Hit, Self::View, Self::Count, Self::Event];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub site: &'static str,
    pub kind: Kind,
    pub cohort: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Balance {
    /// Events that have left a client, each once however often it was sent.
    sent: u64,
    /// Those of them that no later read may show.
    removed: u64,
    /// Those of them that every later read must show.
    counted: u64,
    /// A purge or a restore may have taken any of them, and no audit has yet said how many it did.
    in_doubt: bool,
    /// How often it has come into doubt, which tells whether a read overlapped a removal.
    doubts: u32,
}

impl Balance {
    pub fn expected(&self) -> u64 {
        self.sent - self.removed
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Events are dated from this, so that a run may cross midnight.
    pub opened_at: DateTime<Utc>,
    balances: Mutex<BTreeMap<Account, Balance>>,
    cohorts: AtomicU32,
    pub acknowledged: AtomicU64,
    pub queued: AtomicU64,
    /// Events that were sent again after they had been answered `counted`.
    pub resent: AtomicU64,
    /// Events that were sent while a removal ran, which may keep them or not.
    pub unjudged: AtomicU64,
    pub lost: AtomicU64,
    pub doubled: AtomicU64,
    pub reads: AtomicU64,
}

impl Ledger {
    pub fn new() -> Self {
        Self { opened_at: Utc::now(), ..Self::default() }
    }

    /// A range that holds every event. It is whole years, since old counts are kept by month only.
    pub fn years(&self) -> String {
        let year = self.opened_at.year();
        format!("from={}-01-01&to={year}-12-31", year - 1)
    }

    pub fn open_cohort(&self, in_doubt: bool) -> u32 {
        let cohort = self.cohorts.fetch_add(1, SeqCst);
        let mut balances = self.balances.lock();
        for site in SITES {
            for kind in Kind::ALL {
                balances.insert(Account { site, kind, cohort }, Balance { in_doubt, ..Balance::default() });
            }
        }
        cohort
    }

    pub fn note_sent(&self, account: Account, events: u64) {
        self.balances.lock().get_mut(&account).unwrap().sent += events;
    }

    pub fn note_acknowledged(&self, account: Account, events: u64, queued: u64) {
        self.balances.lock().get_mut(&account).unwrap().counted += events - queued;
        self.acknowledged.fetch_add(events, SeqCst);
        self.queued.fetch_add(queued, SeqCst);
    }

    /// A removal is about to begin, so reads of these accounts may show less from now on.
    pub fn note_doubt(&self, accounts: impl Fn(Account) -> bool) {
        for (_, balance) in self.balances.lock().iter_mut().filter(|(account, _)| accounts(**account)) {
            *balance = Balance { in_doubt: true, doubts: balance.doubts + 1, ..*balance };
        }
    }

    /// A removal has ended, and all that these accounts were sent had been answered before it began.
    pub fn note_removed(&self, accounts: impl Fn(Account) -> bool) {
        for (_, balance) in self.balances.lock().iter_mut().filter(|(account, _)| accounts(**account)) {
            *balance = Balance { removed: balance.sent, counted: 0, in_doubt: false, ..*balance };
        }
    }

    pub fn is_in_doubt(&self, account: Account) -> bool {
        self.balances.lock()[&account].in_doubt
    }

    /// The accounts of one site and kind, oldest cohort first.
    pub fn balances(&self, site: &str, kind: Kind) -> Vec<(Account, Balance)> {
        let balances = self.balances.lock();
        let wanted = balances.iter().filter(|(account, _)| account.site == site && account.kind == kind);
        wanted.map(|(account, balance)| (*account, *balance)).collect()
    }

    /// Judges a number that was read while clients wrote. `before` is the balance when the read began.
    pub fn check(&self, account: Account, before: Balance, seen: u64) -> Result<(), String> {
        let after = self.balances.lock()[&account];
        let least = if before.in_doubt || after.doubts != before.doubts { 0 } else { before.counted };
        judge(&format!("{account:?}"), seen, least, after.sent - before.removed)
    }

    /// Judges a number that was read at rest. From now on the account must show it, right or wrong, so
    /// that a mistake is counted once.
    pub fn settle(&self, account: Account, seen: u64) -> Result<(), String> {
        let mut balances = self.balances.lock();
        let balance = balances.get_mut(&account).unwrap();
        let most = balance.expected();
        let least = if balance.in_doubt { 0 } else { most };
        self.unjudged.fetch_add(most - least, SeqCst);
        self.lost.fetch_add(least.saturating_sub(seen), SeqCst);
        self.doubled.fetch_add(seen.saturating_sub(most), SeqCst);
        let sent = balance.sent.max(seen);
        *balance = Balance { sent, removed: sent - seen, counted: seen, in_doubt: false, ..*balance };
        judge(&format!("{account:?}"), seen, least, most)
    }
}

/// By these words `scripts/faults` tells a wrong number from any other failure.
pub fn judge(what: &str, seen: u64, least: u64, most: u64) -> Result<(), String> {
    match seen {
        _ if seen > most => Err(format!("too high: {what} shows {seen}, and at most {most} is right")),
        _ if seen < least => Err(format!("too low: {what} shows {seen}, and at least {least} is right")),
        _ => Ok(()),
    }
}
