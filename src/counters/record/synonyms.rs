//! Reconciles two fields that give the same part of a count, such as `n` and `quantity`.

use chrono::DateTime;

use super::{FieldValue, Role};
use crate::error::{Error, Result};
use crate::http::{given_twice, whole_number};
use crate::spreadsheet::read_time;
use crate::text::truncate;

const MIDNIGHT: &str = "T00:00:00";

/// The value that both fields stand for. Fields that disagree are refused.
pub fn reconcile<'a>(role: Role, first: FieldValue<'a>, second: FieldValue<'a>) -> Result<FieldValue<'a>> {
    match role {
        _ if first.text == second.text => Ok(first),
        Role::Amount if whole_number(&first.text).is_some_and(|n| whole_number(&second.text) == Some(n)) => Ok(first),
        Role::Time if agrees_with(&first, &second) => Ok(first),
        Role::Time if agrees_with(&second, &first) => Ok(second),
        Role::Time => join_date_and_time(&first, &second)
            .or_else(|| join_date_and_time(&second, &first))
            .ok_or_else(|| disagreement(&first, &second)),
        _ => Err(disagreement(&first, &second)),
    }
}

fn disagreement(first: &FieldValue, second: &FieldValue) -> Error {
    if first.name == second.name {
        return given_twice(first.name);
    }
    let [other_name, other, own] = [first.name, &first.text, &second.text].map(|text| truncate(text, 80));
    Error::field(
        second.name,
        format!("holds {own:?}, but `{other_name}` holds {other:?}: make them agree, or ignore one"),
    )
}

fn number(given: &FieldValue) -> Option<f64> {
    given.text.trim().parse().ok()
}

/// Whether `other` is the same time as `time`, or just its date.
fn agrees_with(time: &FieldValue, other: &FieldValue) -> bool {
    let (Some(time), Some(other)) = (normalized(time), normalized(other)) else {
        return false;
    };
    let is_same_instant = match (DateTime::parse_from_rfc3339(&time), DateTime::parse_from_rfc3339(&other)) {
        (Ok(time), Ok(other)) => time == other,
        _ => time == other,
    };
    is_same_instant || other.strip_suffix(MIDNIGHT).is_some_and(|date| time.starts_with(date))
}

/// The time in RFC 3339. It has an offset only if the sender gave an offset or a Unix time.
fn normalized(time: &FieldValue) -> Option<String> {
    let seconds = match number(time) {
        Some(milliseconds @ 1e11..) => milliseconds / 1e3,
        Some(seconds) => seconds,
        None => return read_time(time.text.trim(), None).ok(),
    };
    Some(DateTime::from_timestamp(seconds as i64, 0)?.to_rfc3339())
}

/// Joins a date and a time of day from two fields, as spreadsheets often have them.
fn join_date_and_time<'a>(date: &FieldValue<'a>, clock: &FieldValue) -> Option<FieldValue<'a>> {
    let is_clock = clock.text.contains(':') && read_time(&format!("2000-01-01 {}", clock.text.trim()), None).is_ok();
    let is_date = !date.text.contains(':') && number(date).is_none();
    let text = format!("{} {}", date.text.trim(), clock.text.trim());
    (is_clock && is_date).then(|| FieldValue { name: date.name, text: text.into() })
}
