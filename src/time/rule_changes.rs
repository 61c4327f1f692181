//! Maps stored buckets to current buckets after a zone's rules have changed.
//!
//! A bucket is stored as the instant of its local start. So a day that was counted under other
//! rules starts a little before or after midnight by the current rules, and one date may be stored under several
//! starts. A day, a month or a year keeps its date: it belongs to the nearest boundary. A finer
//! bucket keeps its instant: it belongs to the bucket that holds its start.

use super::{DAY, Range, Step, Zone};

/// No change of rules moves a midnight this far, and every day is longer than this.
const HALF_DAY: i64 = DAY / 2;

impl Step {
    /// How long before its boundary a stored bucket may start.
    pub fn max_drift(self) -> i64 {
        if self >= Self::Day { HALF_DAY } else { 0 }
    }

    /// The start of the bucket to which a stored bucket of this step belongs.
    pub fn current_start(self, stored: i64, zone: Zone) -> i64 {
        self.floor(stored + self.max_drift(), zone)
    }
}

impl Range {
    /// The stored starts whose [current starts](Step::current_start) are in this range.
    pub fn stored_starts(self, step: Step, zone: Zone) -> Self {
        let edge = |time| if time >= Self::ALL.to { time } else { step.ceil(time, zone) - step.max_drift() };
        Self { from: edge(self.from), to: edge(self.to) }
    }

    /// The range of all starts that a day may be stored under, given one of those starts.
    pub fn same_day(start: i64) -> Self {
        Self { from: start - HALF_DAY, to: start + HALF_DAY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{parse_time, parse_zone};

    #[test]
    fn a_start_that_has_moved_either_way_keeps_its_date() {
        let zone = parse_zone("America/Vancouver").unwrap();
        let new_year = parse_time("2027-01-01", zone).unwrap();
        for step in [Step::Day, Step::Month, Step::Year] {
            for minutes in [-180, -60, -30, 0, 30, 60, 180] {
                let stored = new_year + minutes * 60;
                assert_eq!(step.current_start(stored, zone), new_year, "{step:?} {minutes}");
                assert!(Range::same_day(stored).contains(new_year), "{minutes}");
            }
        }
    }

    #[test]
    fn a_range_holds_a_stored_start_exactly_if_it_holds_its_current_start() {
        let zone = parse_zone("Australia/Lord_Howe").unwrap();
        let middle = parse_time("2025-04-01", zone).unwrap();
        let mut random = fastrand::Rng::with_seed(9);
        let mut near = || middle + random.i64(-400..400) * 1800;
        for _ in 0..5000 {
            let (range, stored) = (Range { from: near(), to: near() }, near());
            for step in [Step::FiveMinutes, Step::Hour, Step::Day, Step::Month, Step::Year] {
                let is_inside = range.contains(step.current_start(stored, zone));
                assert_eq!(range.stored_starts(step, zone).contains(stored), is_inside, "{step:?} {range:?} {stored}");
            }
        }
        assert!(Range::ALL.stored_starts(Step::Lifetime, zone).contains(0));
    }
}
