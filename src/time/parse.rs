//! Parses the times, dates and zones in requests. The error for a time is worded to follow the name of its field.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::Zone;
use super::database::ZoneDatabase;
use super::local::{first_instant, offset_at};

/// The starts of these years, in Unix milliseconds.
const YEAR_1990: i64 = 631_152_000_000;
const YEAR_9999: i64 = 253_370_764_800_000;
/// A Unix time from this number on is in milliseconds. As seconds, it would be in the year 5138.
const FIRST_MILLISECONDS: f64 = 1e11;
const LOCAL_FORMATS: [&str; 2] = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"];
const OFFSET_FORMATS: [&str; 2] = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z"];

pub fn parse_zone(name: &str) -> Result<Zone, String> {
    ZoneDatabase::in_use()
        .zone(name.trim())
        .ok_or_else(|| format!("{name:?} is not an IANA time zone, such as Europe/Berlin or UTC"))
}

pub fn parse_date(text: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d").ok()
}

/// An instant in Unix seconds, rounded down.
pub fn parse_time(text: &str, zone: Zone) -> Result<i64, &'static str> {
    Ok(parse_milliseconds(text, zone)?.div_euclid(1000))
}

pub fn parse_milliseconds(text: &str, zone: Zone) -> Result<i64, &'static str> {
    let text = text.trim();
    let time = parse_unix(text).or_else(|| parse_calendar(text, zone)).ok_or(
        "is not a time or a day of the calendar: write it as 2026-03-08, 2026-03-08T14:30:00Z, or a Unix time",
    )?;
    match time {
        ..YEAR_1990 if time < YEAR_1990 - offset_at(YEAR_1990 / 1000, zone) * 1000 => {
            Err("is before 1990: a number is a Unix time, and a date is written 2026-03-08")
        }
        YEAR_9999.. => Err("is after the year 9998: Unix times are in seconds or milliseconds"),
        _ => Ok(time),
    }
}

fn parse_unix(text: &str) -> Option<i64> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(if number < FIRST_MILLISECONDS { milliseconds_of(number) } else { number as i64 })
}

pub fn milliseconds_of(seconds: f64) -> i64 {
    // A float such as 1.001 can be slightly too low, and would be rounded down by a whole millisecond.
    (seconds * 1000.0 + 0.001) as i64
}

/// Parses a date, or a date and a time. Without an offset, the time is in `zone`.
fn parse_calendar(text: &str, zone: Zone) -> Option<i64> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.timestamp_millis());
    }
    // A space may stand for the `T`.
    let text = text.to_ascii_uppercase().replacen(' ', "T", 1 - usize::from(text.contains(['T', 't'])));
    // An unescaped plus in a query string arrives as a space.
    let text = text.replace(" +", "+").replace(" -", "-").replace(' ', "+");
    if let Some(time) = OFFSET_FORMATS.iter().find_map(|format| DateTime::parse_from_str(&text, format).ok()) {
        return Some(time.timestamp_millis());
    }
    let local = LOCAL_FORMATS
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())
        .or_else(|| Some(parse_date(&text)?.and_time(NaiveTime::MIN)))?;
    let as_utc = local.and_utc();
    // Zone arithmetic overflows at the ends of chrono's range, which are refused anyway.
    if !(0..YEAR_9999).contains(&as_utc.timestamp_millis()) {
        return Some(as_utc.timestamp_millis());
    }
    Some(first_instant(local, zone) * 1000 + i64::from(as_utc.timestamp_subsec_millis()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(name: &str) -> Zone {
        parse_zone(name).unwrap()
    }

    #[test]
    fn every_spelling_of_a_time_gives_the_same_instant() {
        for text in [
            "2025-01-15T12:00:00Z",
            "2025-01-15t12:00:00.25z",
            "2025-01-15 13:00:00+01:00",
            "2025-01-15T13:00:00 01:00",
            "2025-01-15 13:00:00 +0100",
            "2025-01-15 07:00:00-05",
            "2025-01-15T12:00Z",
            "2025-01-15 13:00",
            "1736942400",
            "1736942400.5",
            "1736942400999",
        ] {
            assert_eq!(parse_time(text, zone("Europe/Stockholm")), Ok(1_736_942_400), "{text}");
        }
    }

    #[test]
    fn a_repeated_hour_means_the_first_and_a_skipped_one_its_end() {
        let utc = |text| parse_time(text, Zone::UTC);
        assert_eq!(parse_time("2025-10-26T02:30", zone("Europe/Stockholm")), utc("2025-10-26T00:30"));
        assert_eq!(parse_time("2025-03-30T02:30", zone("Europe/Stockholm")), utc("2025-03-30T01:00"));
    }

    #[test]
    fn the_year_1990_begins_in_utc_or_in_the_zone() {
        assert_eq!(parse_time("1990-01-01", zone("Asia/Tokyo")), Ok(631_119_600));
        assert_eq!(parse_time("1990-01-01T00:00Z", zone("America/Detroit")), Ok(631_152_000));
        assert!(parse_time("1989-12-31T23:59:59Z", Zone::UTC).is_err());
    }

    #[test]
    fn text_that_is_not_a_supported_time_is_refused() {
        for text in ["", "soon", "NaN", "inf", "0", "-5", "1e300", "1989-06-01", "+262142-12-31T23:59", "01/02/2025"] {
            assert!(parse_time(text, zone("America/Detroit")).is_err(), "{text}");
        }
    }
}
