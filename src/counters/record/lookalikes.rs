//! Fields that may be the amount or the time, under a name that does not say so for certain:
//! `amount` may be a price, and `created_at` the day on which the user signed up.

use std::net::IpAddr;
use std::sync::LazyLock;

use chrono::Month;
use regex::Regex;

use crate::spreadsheet::{TimeError, read_time};
use crate::text::{is_within_a_slip, words};

/// Any one of these makes a name that of an amount, as in `usage_minutes`.
const AMOUNT_WORDS: &[&str] = &["amount", "amt", "quantity", "qty", "units", "usage", "count", "counts", "cnt"];
/// These do so only among themselves, as in `total_tokens`.
const LOOSE_AMOUNT_WORDS: &[&str] = &[
    "n",
    "num",
    "number",
    "of",
    "total",
    "sum",
    "value",
    "delta",
    "increment",
    "incr",
    "inc",
    "by",
    "volume",
    "used",
    "consumed",
    "calls",
    "requests",
    "hits",
    "events",
    "tokens",
    "credits",
];
/// A name that ends in one of these is that of a time, whatever it holds.
const CALENDAR_WORDS: &[&str] = &["date", "day", "week", "month", "quarter", "year", "when"];
/// A name with one of these is that of a time if it holds one, which `response_time` does not.
const TIME_WORDS: &[&str] = &[
    "at",
    "on",
    "time",
    "timestamp",
    "datetime",
    "date",
    "ts",
    "epoch",
    "hour",
    "period",
    "created",
    "createdat",
    "occurred",
    "recorded",
    "logged",
    "start",
    "started",
    "begin",
    "end",
    "from",
];
/// A name with one of these is about something other than the event.
const UNRELATED_WORDS: &[&str] = &[
    "id",
    "per",
    "price",
    "limit",
    "max",
    "remaining",
    "retry",
    "attempt",
    "cpu",
    "memory",
    "birth",
    "signup",
    "due",
    "expires",
    "expiry",
    "expiration",
];
/// Smaller numbers are not taken for Unix times.
const YEAR_2001: f64 = 1e9;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"'? [-+(−]? \p{Sc}? \s? -?
        (?: \.? [0-9]+ | [0-9]{1,3} (?: [,.\s'’_] [0-9]{2,3} )* [,.\s'’_] [0-9]{3} )
        (?: [.,] [0-9]+ )? (?: e [-+]? [0-9]+ )?
        (?: \s? [\p{Sc}%] | [kmgt]i?b? | ms | [sh] | \s [a-z]{1,10} )? \)?",
    )
});

/// A stretch of days: `2026-03`, `03/2026`, `March 2026`, `Mar-26`, `Q1 2026`, `2026-W10`.
static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
    let year = "(?:199[0-9]|20[0-9]{2})";
    // German, French and Spanish names mostly start as the English ones do.
    let name = "(?: (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* | märz? | mrz | mai | okt(?:ober)?
        | dez(?:ember)? | février | avril | juin | juillet | août | décembre | enero | abril | agosto | diciembre )";
    let part = format!("(?: {name} | q[1-4] | w[0-9]{{1,2}} )");
    let month = "(?:0?[1-9]|1[0-2])";
    pattern(&format!(
        r"{year} [-/\s]? {part} | {part} [-/.,\s]* {year} | {name} [-\s] [0-9]{{2}}
        | {year} [-/年] {month} 月? | {month} [-/] {year}"
    ))
});

/// What is a time only under the name of one: `2026`, `202603`, `20260308`, or a text
/// that has a year in it.
static PART_OF_A_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:199[0-9]|20[0-9]{2}) (?:[01][0-9] (?:[0-3][0-9].*)?)? | .*[-/.\s]20[0-9]{2}\b.* | 20[0-9]{2}[-/].*")
});

pub fn may_be_amount(name: &str, value: &str) -> bool {
    // Leaving out a 1 changes nothing.
    value != "1" && looks_like_number(value) && names_an_amount(name)
}

fn names_an_amount(name: &str) -> bool {
    let words = words(name);
    let is_loose = |word: &String| LOOSE_AMOUNT_WORDS.contains(&word.as_str());
    let is_named = has_any(&words, AMOUNT_WORDS)
        || words.iter().any(|word| is_mistyped_amount(word))
        || (!words.is_empty() && words.iter().all(is_loose));
    is_named && !has_any(&words, UNRELATED_WORDS)
}

pub fn may_be_time(name: &str, value: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last().filter(|_| !has_any(&words, UNRELATED_WORDS)) else {
        return false;
    };
    // A duration of 2026 milliseconds is no year, but a period of 2026 is.
    let is_partial = || PART_OF_A_TIME.is_match(value) && (value.len() > 4 || last == "period");
    let holds_time = || looks_like_time(value) || is_partial() || value.parse::<Month>().is_ok();
    CALENDAR_WORDS.contains(&last.as_str()) || (has_any(&words, TIME_WORDS) && holds_time())
}

/// Whole or not, in any grouping, and with or without a sign, a currency or a unit.
pub fn looks_like_number(value: &str) -> bool {
    NUMBER.is_match(value) && value.parse::<IpAddr>().is_err()
}

pub fn looks_like_time(value: &str) -> bool {
    match value.parse::<f64>() {
        Ok(number) => number.is_finite() && number >= YEAR_2001,
        Err(_) => PERIOD.is_match(value) || !matches!(read_time(value, None), Err(TimeError::Unreadable(_))),
    }
}

/// The other words for an amount are so short that one slip makes other words of them.
fn is_mistyped_amount(word: &str) -> bool {
    word != "mount" && ["amount", "quantity"].iter().any(|meant| is_within_a_slip(word, meant))
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

fn pattern(whole: &str) -> Regex {
    Regex::new(&format!("(?ix)^(?:{whole})$")).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_known_in_any_spelling() {
        for value in ["7", "2.5", "2,5", ".5", "-3", "(3)", "1,200.50", "1 200", "$4", "4 €", "12k", "40 GB", "1e3"] {
            assert!(looks_like_number(value), "{value}");
        }
        for value in ["", "v2", "1.2.3", "203.100.113.107", "12ab34", "2026-03-08", "555-0100", "none"] {
            assert!(!looks_like_number(value), "{value}");
        }
    }

    #[test]
    fn a_time_is_known_in_any_spelling() {
        for value in [
            "2026-03",
            "03/2026",
            "March 2026",
            "Mar-26",
            "Q1 2026",
            "2026-W10",
            "2026年3月",
            "01/02/2026",
            "März 2026",
        ] {
            assert!(looks_like_time(value), "{value}");
        }
        for value in ["", "2026", "inf", "1.2.3", "2026-1234", "monthly"] {
            assert!(!looks_like_time(value), "{value}");
        }
    }
}
