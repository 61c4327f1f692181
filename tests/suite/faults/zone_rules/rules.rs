//! Made-up rules for one zone, compiled by `zic` as an operator would.

use std::fs;
use std::path::Path;
use std::process::Command;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Timelike, Utc};

pub const ZONE: &str = "America/Vancouver";

/// A zone that moves its clocks once, by `shift`. Offsets are in seconds.
#[derive(Clone, Copy)]
pub struct Rules {
    offset: i64,
    change: i64,
    shift: i64,
}

impl Rules {
    /// Clocks that never move, and that show about noon now, so that no test runs across a midnight.
    pub fn stable_answers() -> Self {
        Self { offset: (12 - i64::from(Utc::now().hour())) * 3600, change: 0, shift: 0 }
    }

    pub fn shifted_on(self, date: NaiveDate, minutes: i64) -> Self {
        Self { change: self.instant(date, 5 * 60), shift: minutes * 60, ..self }
    }

    fn offset_at(self, time: i64) -> i64 {
        if time < self.change { self.offset } else { self.offset + self.shift }
    }

    /// When the wall clock shows this minute of the day.
    pub fn instant(self, date: NaiveDate, minute: i64) -> i64 {
        let wall = date.and_time(NaiveTime::MIN).and_utc().timestamp() + minute * 60;
        wall - self.offset_at(wall - self.offset)
    }

    pub fn date_of(self, time: i64) -> NaiveDate {
        DateTime::from_timestamp(time + self.offset_at(time), 0).unwrap().date_naive()
    }

    pub fn hour_of(self, time: i64) -> i64 {
        time - (time + self.offset_at(time)).rem_euclid(3600)
    }

    /// Replaces the database in `folder`.
    pub fn install(self, folder: &Path, version: &str) {
        let offset = |seconds: i64| {
            let sign = if seconds < 0 { "-" } else { "" };
            format!("{sign}{}:{:02}", seconds.abs() / 3600, seconds.abs() % 3600 / 60)
        };
        let change = DateTime::from_timestamp(self.change, 0).unwrap().format("%Y %b %-d %H:%Mu");
        let (before, after) = (offset(self.offset), offset(self.offset + self.shift));
        let source = folder.join("tzdata.zi");
        fs::write(&source, format!("# version {version}\nZone {ZONE} {before} - AAA {change}\n{after} - BBB\n"))
            .unwrap();
        let zic = Command::new("/usr/sbin/zic").arg("-d").arg(folder).arg(source).output().unwrap();
        assert!(zic.status.success(), "{zic:?}");
    }
}

/// The days around the start of a year that is well past, where days, months and years all begin.
pub fn new_year(days_after: i64) -> NaiveDate {
    let past = Rules::stable_answers().date_of(Utc::now().timestamp()) - TimeDelta::days(45);
    past.with_ordinal(1).unwrap() + TimeDelta::days(days_after)
}
