//! The widths of time buckets, and where buckets start and end in local time.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};

use super::Zone;
use super::local::{clock_change, date_of, offset_at, start_of};

/// A width of bucket, finest first. The codes and their order are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    #[serde(rename = "1m")]
    Minute = 0,
    #[serde(rename = "5m")]
    FiveMinutes = 1,
    #[serde(rename = "15m")]
    QuarterHour = 2,
    #[serde(rename = "30m")]
    HalfHour = 3,
    Hour = 4,
    Day = 5,
    Month = 6,
    Year = 7,
    /// One bucket, which starts at 0.
    Lifetime = 8,
}

impl Step {
    const ALL: [Self; 9] = [
        Self::Minute,
        Self::FiveMinutes,
        Self::QuarterHour,
        Self::HalfHour,
        Self::Hour,
        Self::Day,
        Self::Month,
        Self::Year,
        Self::Lifetime,
    ];

    pub fn code(self) -> i16 {
        self as i16
    }

    pub fn from_code(code: i16) -> Option<Self> {
        Self::ALL.into_iter().find(|step| step.code() == code)
    }

    pub fn name(self) -> &'static str {
        ["1m", "5m", "15m", "30m", "hour", "day", "month", "year", "lifetime"][self as usize]
    }

    /// Finds the step with this name among `allowed`.
    pub fn named(name: &str, allowed: &[Self]) -> Result<Self, String> {
        allowed.iter().copied().find(|step| step.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!("must be one of {}", allowed.iter().map(|step| step.name()).collect::<Vec<_>>().join(", "))
        })
    }

    /// The start of the bucket that holds `time`. A change of the zone's offset always ends a bucket of an
    /// hour or less. The change can fall inside an hour, as on Lord Howe Island, whose clocks move by 30 minutes.
    pub fn floor(self, time: i64, zone: Zone) -> i64 {
        if let Some(width) = self.seconds() {
            let start = time - (time + offset_at(time, zone)).rem_euclid(width);
            return clock_change(start, time, zone).unwrap_or(start);
        }
        self.first_date(time, zone).map_or(0, |date| start_of(date, zone))
    }

    /// The end of the bucket that holds `time`.
    pub fn next(self, time: i64, zone: Zone) -> i64 {
        if let Some(width) = self.seconds() {
            let end = time + width - (time + offset_at(time, zone)).rem_euclid(width);
            return clock_change(time, end, zone).unwrap_or(end);
        }
        self.first_date(time, zone)
            .and_then(|date| match self {
                Self::Day => date.checked_add_days(Days::new(1)),
                Self::Month => date.checked_add_months(Months::new(1)),
                _ => date.checked_add_months(Months::new(12)),
            })
            .map_or(i64::MAX, |date| start_of(date, zone))
    }

    /// The first bucket boundary at or after `time`.
    pub fn ceil(self, time: i64, zone: Zone) -> i64 {
        if self.floor(time, zone) == time { time } else { self.next(time, zone) }
    }

    /// The width of a step of an hour or less. Longer steps vary in width.
    fn seconds(self) -> Option<i64> {
        [60, 300, 900, 1800, 3600].get(self as usize).copied()
    }

    fn first_date(self, time: i64, zone: Zone) -> Option<NaiveDate> {
        let date = date_of(time, zone);
        match self {
            Self::Day => Some(date),
            Self::Month => date.with_day(1),
            Self::Year => date.with_ordinal(1),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, parse_time, parse_zone};

    #[test]
    fn buckets_tile_time_and_nest_around_odd_clock_changes() {
        for (zone, date) in [
            ("Europe/Stockholm", "2025-10-26"),
            ("America/Santiago", "2025-09-07"),
            ("America/Havana", "2025-11-02"),
            ("Australia/Lord_Howe", "2025-10-05"),
            ("Australia/Lord_Howe", "2025-04-06"),
            ("Asia/Kathmandu", "2025-01-01"),
            ("America/St_Johns", "2006-10-29"),
            ("Pacific/Apia", "2011-12-30"),
        ] {
            let zone = parse_zone(zone).unwrap();
            let middle = parse_time(date, zone).unwrap();
            for time in (middle - DAY..middle + DAY).step_by(421) {
                for pair in Step::ALL[..8].windows(2) {
                    let (start, end) = (pair[0].floor(time, zone), pair[0].next(time, zone));
                    let case = format!("{zone} {time} {:?}", pair[0]);
                    assert!((start..end).contains(&time), "{case}");
                    assert_eq!(pair[0].floor(end - 1, zone), start, "{case}");
                    assert_eq!(pair[0].floor(end, zone), end, "{case}");
                    assert_eq!(pair[1].floor(start, zone), pair[1].floor(end - 1, zone), "{case}");
                }
            }
        }
    }
}
