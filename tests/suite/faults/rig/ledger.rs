//! What clients sent and were told, and so what a reader may see.
//!
//! Events come in numbered cohorts. A cohort has a page, an event, an article and a counter label of its own on
//! each site, so that a loss in one account cannot hide a double count in another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

pub const SITES: [&str; 2] = ["default", "second"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hit,
    View,
    Count,
    Event,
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
    pub sent: u64,
    /// Those of them that every later read must show.
    pub counted: u64,
    /// Redis may lose these events before they are saved, and no audit has yet said how many it did.
    pub at_risk: bool,
}

pub struct Ledger {
    /// Events are dated from this, so that a run may cross midnight.
    pub opened_at: DateTime<Utc>,
    /// Release 0.1.0 has neither detail nor events, so a rig with it goes without them.
    pub has_detail: bool,
    balances: Mutex<BTreeMap<Account, Balance>>,
    cohorts: AtomicU32,
    pub acknowledged: AtomicU64,
    pub queued: AtomicU64,
    pub lost: AtomicU64,
    pub reads: AtomicU64,
}

impl Ledger {
    pub fn new(has_detail: bool) -> Self {
        Self {
            has_detail,
            opened_at: Utc::now(),
            balances: Mutex::default(),
            cohorts: AtomicU32::default(),
            acknowledged: AtomicU64::default(),
            queued: AtomicU64::default(),
            lost: AtomicU64::default(),
            reads: AtomicU64::default(),
        }
    }

    pub fn kinds(&self) -> Vec<Kind> {
        [Kind::Hit, Kind::View, Kind::Count].into_iter().chain(self.has_detail.then_some(Kind::Event)).collect()
    }

    pub fn open_cohort(&self, at_risk: bool) -> u32 {
        let cohort = self.cohorts.fetch_add(1, SeqCst);
        let mut balances = self.balances.lock();
        for site in SITES {
            for kind in self.kinds() {
                balances.insert(Account { site, kind, cohort }, Balance { at_risk, ..Balance::default() });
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

    /// The accounts of one site and kind, oldest cohort first.
    pub fn balances(&self, site: &str, kind: Kind) -> Vec<(Account, Balance)> {
        let balances = self.balances.lock();
        let wanted = balances.iter().filter(|(account, _)| account.site == site && account.kind == kind);
        wanted.map(|(account, balance)| (*account, *balance)).collect()
    }

    /// Judges a number that was read while clients wrote. `before` is the balance when the read began.
    pub fn check(&self, account: Account, before: Balance, seen: u64) {
        let sent = self.balances.lock()[&account].sent;
        assert!(seen <= sent, "too high: {account:?} shows {seen} of {sent} sent");
        assert!(
            before.at_risk || seen >= before.counted,
            "too low: {account:?} shows {seen} of {} counted",
            before.counted
        );
    }

    /// Judges a number that was read at rest. From now on the account must always show it.
    pub fn settle(&self, account: Account, seen: u64) {
        let mut balances = self.balances.lock();
        let balance = balances.get_mut(&account).unwrap();
        let sent = balance.sent;
        assert!(seen <= sent, "too high: {account:?} shows {seen} of {sent} acknowledged");
        assert!(balance.at_risk || seen == sent, "too low: {account:?} shows {seen} of {sent} acknowledged");
        self.lost.fetch_add(sent - seen, SeqCst);
        *balance = Balance { sent: seen, counted: seen, at_risk: false };
    }
}
