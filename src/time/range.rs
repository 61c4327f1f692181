//! Ranges of time, and how the parameters `from`, `to` and `date` make one.

use super::parse::{parse_date, parse_milliseconds};
use super::{DAY, Step, Zone, date_of};
use crate::error::{Code, Error, Result};

const MAX_POINTS: usize = 10_000;
const MAX_YEARS: i64 = 100;

/// The instants from `from`, inclusive, to `to`, exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub from: i64,
    pub to: i64,
}

impl Range {
    pub const ALL: Self = Self { from: 0, to: 1 << 52 };

    /// The bucket that holds `time`.
    pub fn around(time: i64, step: Step, zone: Zone) -> Self {
        Self { from: step.floor(time, zone), to: step.next(time, zone).min(Self::ALL.to) }
    }

    pub fn contains(self, time: i64) -> bool {
        (self.from..self.to).contains(&time)
    }

    /// The start of every bucket that the range touches.
    pub fn buckets(self, step: Step, zone: Zone) -> impl Iterator<Item = i64> {
        std::iter::successors(Some(step.floor(self.from, zone)), move |start| Some(step.next(*start, zone)))
            .take_while(move |start| *start < self.to && self.from < self.to)
    }

    /// Like [`buckets`](Self::buckets), but fails if there are more than one answer may hold.
    pub fn points(self, step: Step, zone: Zone) -> Result<Vec<i64>> {
        let points: Vec<i64> = self.buckets(step, zone).take(MAX_POINTS + 1).collect();
        if points.len() > MAX_POINTS {
            return Err(Code::RangeTooLong.because(format!(
                "`from` to `to` makes more than {MAX_POINTS} points of step {}: ask for a shorter range or a coarser step",
                step.name()
            )));
        }
        Ok(points)
    }
}

/// A range as a caller wrote it.
#[derive(Clone, Copy, Debug)]
pub struct RangeRequest<'a> {
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    pub date: Option<&'a str>,
}

impl RangeRequest<'_> {
    pub fn is_empty(self) -> bool {
        self.from.or(self.to).or(self.date).is_none()
    }

    /// Dates stand for whole days; times are widened to whole buckets of `step`.
    pub fn resolve(self, step: Step, zone: Zone, now: i64) -> Result<Range> {
        let Range { from, to } = self.resolve_exactly(zone, now)?;
        let is_time = |text: Option<&str>| text.is_some_and(|text| parse_date(text).is_none());
        Ok(Range {
            from: if is_time(self.from) { step.floor(from, zone) } else { from },
            to: if is_time(self.to) { step.ceil(to, zone) } else { to },
        })
    }

    /// For data that is kept by the day. A time is refused unless it is the start of a day.
    pub fn whole_days(self, zone: Zone, now: i64) -> Result<Range> {
        for (field, text) in [("from", self.from), ("to", self.to), ("date", self.date)] {
            let Some(time) = text.map(|text| milliseconds(field, text, zone)).transpose()? else { continue };
            if time != Step::Day.floor(time / 1000, zone) * 1000 {
                return Err(Code::InvalidRange.because(format!(
                    "`{field}` is within a day of {}, and this takes whole days: give a date, such as {}",
                    zone.name(),
                    date_of(time / 1000, zone)
                )));
            }
        }
        self.resolve_exactly(zone, now)
    }

    /// Like [`resolve`](Self::resolve), with times widened to whole seconds only.
    pub fn resolve_exactly(self, zone: Zone, now: i64) -> Result<Range> {
        if let Some(date) = self.date {
            if self.from.or(self.to).is_some() {
                return Err(Error::field("date", "cannot be combined with `from` or `to`"));
            }
            return Ok(Range::around(milliseconds("date", date, zone)? / 1000, Step::Day, zone));
        }
        let from = self.from.map(|text| milliseconds("from", text, zone)).transpose()?;
        let to = match self.to {
            Some(text) if parse_date(text).is_some() => {
                Step::Day.next(milliseconds("to", text, zone)? / 1000, zone) * 1000
            }
            Some(text) => milliseconds("to", text, zone)?,
            None => Step::Day.next(now.max(from.unwrap_or(0) / 1000), zone) * 1000,
        };
        let from = from.unwrap_or_else(|| Step::Day.floor((to - 1) / 1000, zone) * 1000);
        if to <= from {
            return Err(Code::InvalidRange.because("`from` must come before `to`"));
        }
        let (from, to) = (from / 1000, (to + 999) / 1000);
        if to - from > MAX_YEARS * 366 * DAY {
            return Err(Code::RangeTooLong.because(format!("`from` and `to` are more than {MAX_YEARS} years apart")));
        }
        Ok(Range { from, to })
    }
}

fn milliseconds(field: &str, text: &str, zone: Zone) -> Result<i64> {
    parse_milliseconds(text, zone).map_err(|cause| Error::field(field, cause))
}
