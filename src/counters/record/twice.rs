//! One part of a count that two fields give, such as `n` and `quantity`.

use chrono::DateTime;

use super::{Flaw, Given, Role};
use crate::spreadsheet::read_time;

const MIDNIGHT: &str = "T00:00:00";

/// The value that both fields stand for. Fields that disagree are refused.
pub fn settle<'a>(role: Role, first: Given<'a>, second: Given<'a>) -> Result<Given<'a>, Flaw> {
    // A body comes before its query string, and wins over it.
    if first.name == second.name || first.text == second.text {
        return Ok(first);
    }
    match role {
        Role::Amount if first.number().is_some() && first.number() == second.number() => Ok(first),
        // A document's `_id` may stand beside the id that its sender chose.
        Role::Id if first.name == "id" => Ok(first),
        Role::Id if second.name == "id" => Ok(second),
        Role::Time if is_within(&first, &second) => Ok(first),
        Role::Time if is_within(&second, &first) => Ok(second),
        Role::Time => joined(&first, &second).or_else(|| joined(&second, &first)).ok_or_else(|| clash(&first, &second)),
        _ => Err(clash(&first, &second)),
    }
}

fn clash(first: &Given, second: &Given) -> Flaw {
    second.as_stray(&format!("but {:?} holds {:?}; make them agree", first.name, first.shown()))
}

/// Whether `other` is the same time as `time`, or just its date.
fn is_within(time: &Given, other: &Given) -> bool {
    let (Some(time), Some(other)) = (respelled(time), respelled(other)) else {
        return false;
    };
    let is_same_instant = match (DateTime::parse_from_rfc3339(&time), DateTime::parse_from_rfc3339(&other)) {
        (Ok(time), Ok(other)) => time == other,
        _ => time == other,
    };
    is_same_instant || other.strip_suffix(MIDNIGHT).is_some_and(|date| time.starts_with(date))
}

/// As RFC 3339, with an offset only if the sender gave one or a Unix time.
fn respelled(time: &Given) -> Option<String> {
    let seconds = match time.number() {
        Some(milliseconds @ 1e11..) => milliseconds / 1e3,
        Some(seconds) => seconds,
        None => return read_time(time.text.trim(), None).ok(),
    };
    Some(DateTime::from_timestamp(seconds as i64, 0)?.to_rfc3339())
}

/// A date in one field and the time of day in another, as spreadsheets keep them.
fn joined<'a>(date: &Given<'a>, clock: &Given) -> Option<Given<'a>> {
    let is_clock = clock.text.contains(':') && read_time(&format!("2000-01-01 {}", clock.text.trim()), None).is_ok();
    let is_date = !date.text.contains(':') && date.number().is_none();
    let text = format!("{} {}", date.text.trim(), clock.text.trim());
    (is_clock && is_date).then(|| Given { name: date.name, text: text.into() })
}
