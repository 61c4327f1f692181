//! Converts dates and times, as people and spreadsheets write them, to the format of the API.

use std::sync::LazyLock;

use chrono::{Month, NaiveDate, NaiveTime};
use regex::{Captures, Regex};

/// Which comes first in a date such as 01/02/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

static DATE_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)^
        (?: (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* [.,]? \s+ )?
        (?<first>[0-9]{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<mark>[-/.,\s年]+)
        (?<second>[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s月]+
        (?<third>[0-9]{1,4}) 日?
        (?: (?:[t:]|,?\s+(?:at\s+)?) (?<hour>[0-9]{1,2}) [:.] (?<minute>[0-9]{2})
            (?: [:.] (?<seconds>[0-9]{2}) (?:[.,][0-9]+)? )?
            \s* (?: (?<meridiem>[ap]) \.?m\.? )?
            \s* (?<utc>z|utc|gmt)? (?: (?<offset>[-+][0-9]{2}) :? (?<offset_minutes>[0-9]{2})? )?
        )? $",
    )
    .expect("the pattern is valid")
});

impl DateOrder {
    /// The order of a date that is valid in only one order, such as 25/03/2026.
    pub fn shown_by(text: &str) -> Option<Self> {
        let parts = DATE_TIME.captures(text)?;
        match (date(&parts, Self::Dmy), date(&parts, Self::Mdy)) {
            (Some(_), None) => Some(Self::Dmy),
            (None, Some(_)) => Some(Self::Mdy),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeError {
    #[error("{0:?} may have the day or the month first; say which with --date-order dmy or mdy")]
    Ambiguous(String),
    #[error("{0:?} is not a time; write it like 2026-03-08 14:05:00")]
    Unreadable(String),
}

/// Returns RFC 3339, with an offset only if `text` has one. A Unix time is left as it is.
pub fn read_time(text: &str, order: Option<DateOrder>) -> Result<String, TimeError> {
    if text.parse::<f64>().is_ok() {
        return Ok(text.to_owned());
    }
    let unreadable = || TimeError::Unreadable(text.to_owned());
    let parts = DATE_TIME.captures(text).ok_or_else(unreadable)?;
    // Nobody writes the month first with dots.
    let date = match order.or((&parts["mark"] == ".").then_some(DateOrder::Dmy)) {
        Some(order) => date(&parts, order),
        None => match (date(&parts, DateOrder::Dmy), date(&parts, DateOrder::Mdy)) {
            (Some(one), Some(other)) if one != other => return Err(TimeError::Ambiguous(text.to_owned())),
            (one, other) => one.or(other),
        },
    };
    let (date, time) = date.zip(time_of_day(&parts)).ok_or_else(unreadable)?;
    Ok(match (parts.name("offset"), parts.name("utc")) {
        (Some(hours), _) => {
            let minutes = parts.name("offset_minutes").map_or("00", |minutes| minutes.as_str());
            format!("{date}T{time}{}:{minutes}", hours.as_str())
        }
        (None, Some(_)) => format!("{date}T{time}Z"),
        (None, None) => format!("{date}T{time}"),
    })
}

/// Whether `text` is a date with no time of day. [`read_time`] reads it as midnight.
pub fn is_date_only(text: &str) -> bool {
    DATE_TIME.captures(text).is_some_and(|parts| parts.name("hour").is_none())
}

fn date(parts: &Captures, order: DateOrder) -> Option<NaiveDate> {
    let (first, second, third) = (&parts["first"], &parts["second"], &parts["third"]);
    let is_word = |part: &str| part.starts_with(char::is_alphabetic);
    let (year, month, day) = if is_word(first) {
        (third, first, second)
    } else if first.len() == 4 {
        (first, second, third)
    } else if is_word(second) || order == DateOrder::Dmy {
        (third, second, first)
    } else {
        (third, first, second)
    };
    let year = match (year.len(), year.parse().ok()?) {
        (2, year @ ..90) => 2000 + year,
        (2, year) => 1900 + year,
        (4, year) => year,
        _ => return None,
    };
    let month = match month.parse() {
        Ok(number) => number,
        Err(_) => month.get(..3)?.parse::<Month>().ok()?.number_from_month(),
    };
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
}

fn time_of_day(parts: &Captures) -> Option<NaiveTime> {
    let number = |name: &str| parts.name(name).map_or(Some(0), |part| part.as_str().parse().ok());
    let hour = match (number("hour")?, parts.name("meridiem").map(|meridiem| meridiem.as_str())) {
        (hour, None) => hour,
        (hour @ 1..=12, Some("a" | "A")) => hour % 12,
        (hour @ 1..=12, Some(_)) => hour % 12 + 12,
        _ => return None,
    };
    NaiveTime::from_hms_opt(hour, number("minute")?, number("seconds")?)
}
