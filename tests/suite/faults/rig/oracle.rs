//! The test oracle. It records what clients sent and what was acknowledged, and so knows what a read may show.
//!
//! Events are sent in numbered cohorts. Each cohort has its own page, event name, article and counter label on
//! each site, so that a loss in one series cannot hide a double count in another.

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

/// The events of one site, kind and cohort, which hitmeter reports as one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub site: &'static str,
    pub kind: Kind,
    pub cohort: u32,
}

/// What is known about the figure of one series.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expectation {
    /// Events that were sent. A retry adds nothing.
    sent: u64,
    /// Sent events that no later read may show.
    removed: u64,
    /// Sent events that every later read must show.
    counted: u64,
    /// A purge or a restore may have removed any number of the events. The next audit finds out how many.
    in_doubt: bool,
    /// Tells whether a removal began during a read.
    removals_begun: u32,
}

impl Expectation {
    pub fn expected(&self) -> u64 {
        self.sent - self.removed
    }
}

#[derive(Default)]
pub struct Oracle {
    /// Events are dated from this, so that a run may cross midnight.
    pub opened_at: DateTime<Utc>,
    expectations: Mutex<BTreeMap<Series, Expectation>>,
    cohorts: AtomicU32,
    pub acknowledged: AtomicU64,
    pub queued: AtomicU64,
    /// Events that were sent again after they had been answered `counted`.
    pub resent: AtomicU64,
    /// Events that were sent during a removal, and so may rightly be kept or removed.
    pub unjudged: AtomicU64,
    pub lost: AtomicU64,
    pub doubled: AtomicU64,
    pub reads: AtomicU64,
}

impl Oracle {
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
        let mut expectations = self.expectations.lock();
        for site in SITES {
            for kind in Kind::ALL {
                expectations.insert(Series { site, kind, cohort }, Expectation { in_doubt, ..Expectation::default() });
            }
        }
        cohort
    }

    pub fn note_sent(&self, series: Series, events: u64) {
        self.expectations.lock().get_mut(&series).unwrap().sent += events;
    }

    pub fn note_acknowledged(&self, series: Series, events: u64, queued: u64) {
        self.expectations.lock().get_mut(&series).unwrap().counted += events - queued;
        self.acknowledged.fetch_add(events, SeqCst);
        self.queued.fetch_add(queued, SeqCst);
    }

    /// From now on, reads of the series that match may show fewer events.
    pub fn note_removal_begins(&self, is_removed: impl Fn(Series) -> bool) {
        for (_, expectation) in self.expectations.lock().iter_mut().filter(|(series, _)| is_removed(**series)) {
            *expectation =
                Expectation { in_doubt: true, removals_begun: expectation.removals_begun + 1, ..*expectation };
        }
    }

    /// A removal has ended. Every event of the series that match was answered before the removal began.
    pub fn note_removed(&self, is_removed: impl Fn(Series) -> bool) {
        for (_, expectation) in self.expectations.lock().iter_mut().filter(|(series, _)| is_removed(**series)) {
            *expectation = Expectation { removed: expectation.sent, counted: 0, in_doubt: false, ..*expectation };
        }
    }

    pub fn is_in_doubt(&self, series: Series) -> bool {
        self.expectations.lock()[&series].in_doubt
    }

    /// The series of one site and kind, oldest cohort first.
    pub fn expectations(&self, site: &str, kind: Kind) -> Vec<(Series, Expectation)> {
        let expectations = self.expectations.lock();
        let wanted = expectations.iter().filter(|(series, _)| series.site == site && series.kind == kind);
        wanted.map(|(series, expectation)| (*series, *expectation)).collect()
    }

    /// Checks a figure that was read while clients wrote. `before` is the expectation when the read began.
    pub fn check(&self, series: Series, before: Expectation, seen: u64) -> Result<(), String> {
        let after = self.expectations.lock()[&series];
        let least = if before.in_doubt || after.removals_begun != before.removals_begun { 0 } else { before.counted };
        check_bounds(&format!("{series:?}"), seen, least, after.sent - before.removed)
    }

    /// Checks a figure that was read while no client wrote. The figure becomes the expected one even if it is
    /// wrong, so that a mistake is reported only once.
    pub fn check_at_rest(&self, series: Series, seen: u64) -> Result<(), String> {
        let mut expectations = self.expectations.lock();
        let expectation = expectations.get_mut(&series).unwrap();
        let most = expectation.expected();
        let least = if expectation.in_doubt { 0 } else { most };
        self.unjudged.fetch_add(most - least, SeqCst);
        self.lost.fetch_add(least.saturating_sub(seen), SeqCst);
        self.doubled.fetch_add(seen.saturating_sub(most), SeqCst);
        let sent = expectation.sent.max(seen);
        *expectation = Expectation { sent, removed: sent - seen, counted: seen, in_doubt: false, ..*expectation };
        check_bounds(&format!("{series:?}"), seen, least, most)
    }
}

/// `scripts/faults` looks for "too high" and "too low" to tell a wrong figure from any other failure.
pub fn check_bounds(what: &str, seen: u64, least: u64, most: u64) -> Result<(), String> {
    match seen {
        _ if seen > most => Err(format!("too high: {what} shows {seen}, and at most {most} is right")),
        _ if seen < least => Err(format!("too low: {what} shows {seen}, and at least {least} is right")),
        _ => Ok(()),
    }
}
