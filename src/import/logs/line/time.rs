//! Parses the timestamps in log lines.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

use crate::time::{Zone, milliseconds_of, parse_milliseconds};

/// Parses a time in any notation that a custom format may use. A time without an offset is read in `zone`.
pub fn parse_any_time(text: &str, zone: Zone) -> Option<DateTime<Utc>> {
    if let Ok(number) = text.parse() {
        return unix_time(number);
    }
    let text = text.trim_matches(['[', ']']);
    parse_log_time(text.as_bytes()).or_else(|| DateTime::from_timestamp_millis(parse_milliseconds(text, zone).ok()?))
}

/// Reads a Unix time in seconds, milliseconds, microseconds or nanoseconds, telling the unit from the magnitude.
pub fn unix_time(number: f64) -> Option<DateTime<Utc>> {
    let seconds = match number {
        nanoseconds @ 1e17.. => nanoseconds / 1e9,
        microseconds @ 1e14.. => microseconds / 1e6,
        milliseconds @ 1e11.. => milliseconds / 1e3,
        seconds => seconds,
    };
    DateTime::from_timestamp_millis(milliseconds_of(seconds))
}

/// Parses a time in the common log format or in RFC 3339.
pub fn parse_log_time(text: &[u8]) -> Option<DateTime<Utc>> {
    common_log_time(text).or_else(|| {
        let text = str::from_utf8(text).ok()?;
        DateTime::parse_from_str(text, "%d/%b/%Y:%H:%M:%S%.f %z")
            .or_else(|_| text.parse())
            .ok()
            .map(|time| time.to_utc())
    })
}

/// Parses `17/May/2015:10:05:03 +0200` by position, because chrono's parser would take longer than the rest of the line
/// does.
fn common_log_time(text: &[u8]) -> Option<DateTime<Utc>> {
    let text: &[u8; 26] = text.try_into().ok()?;
    let field = |start: usize, length: usize| parse_digits(&text[start..start + length]);
    let month = b"JanFebMarAprMayJunJulAugSepOctNovDec".chunks(3).position(|name| name == &text[3..6])?;
    let local = NaiveDate::from_ymd_opt(field(7, 4)? as i32, month as u32 + 1, field(0, 2)?)?
        .and_hms_opt(field(12, 2)?, field(15, 2)?, field(18, 2)?)?
        .and_utc();
    let offset = TimeDelta::minutes((field(22, 2)? * 60 + field(24, 2)?).into());
    match text[21] {
        b'+' => Some(local - offset),
        b'-' => Some(local + offset),
        _ => None,
    }
}

pub fn parse_digits(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + char::from(digit).to_digit(10)?))
}
