//! Groups days into weeks or months for a curve. Periods are not stored, so unlike [`Step`]s they include weeks.

use chrono::{Datelike, NaiveDate, Weekday};

use super::{Range, Step, Zone, date_of};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Day,
    /// Starts on Monday.
    Week,
    Month,
}

impl Period {
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "day" => Some(Self::Day),
            "week" => Some(Self::Week),
            "month" => Some(Self::Month),
            _ => None,
        }
    }

    /// The first date of the period that holds `date`.
    pub fn first_date(self, date: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => date,
            Self::Week => date.week(Weekday::Mon).first_day(),
            Self::Month => date.with_day(1).expect("every month has a first day"),
        }
    }

    /// Splits a range of whole days at the start of each period.
    pub fn spans(self, range: Range, zone: Zone) -> Result<Vec<Range>> {
        // Only days can be too many for an answer: the longest range has some 5,000 weeks.
        let days = match self {
            Self::Day => range.points(Step::Day, zone)?,
            Self::Week | Self::Month => range.buckets(Step::Day, zone).collect(),
        };
        let period_of = |day: &i64| self.first_date(date_of(*day, zone));
        let span = |days: &[i64]| Range { from: days[0], to: Step::Day.next(days[days.len() - 1], zone) };
        Ok(days.chunk_by(|a, b| period_of(a) == period_of(b)).map(span).collect())
    }
}
