//! Parses the W3C extended format of IIS and CloudFront, in which a `#Fields:` line names the columns.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::fields::{Field, FieldMapping, FieldNames, FieldValues, missing_field};
use super::{Entry, ParseError};
use crate::time::Zone;

static NAMES: LazyLock<FieldNames> = LazyLock::new(|| {
    FieldNames::of(&[
        (Field::Client, "c-ip"),
        (Field::Forwarded, "CF-Connecting-IP x-forwarded-for cs(X-Forwarded-For) X-Real-IP"),
        // `cs(Host)` is left out, because CloudFront puts the distribution's name there instead of the site's.
        (Field::Host, "x-host-header cs-host"),
        (Field::Time, "time timestamp(ms) timestamp"),
        (Field::Method, "cs-method"),
        (Field::Target, "cs-uri-stem cs-uri"),
        (Field::Query, "cs-uri-query"),
        (Field::Status, "sc-status"),
        (Field::Referrer, "cs(Referer) cs(Referrer)"),
        (Field::UserAgent, "cs(User-Agent)"),
        (Field::ContentType, "sc-content-type"),
    ])
});
static BETWEEN_SPACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(?:[^"]|"")*"|[^ ]+"#).expect("a valid pattern"));
static BETWEEN_TABS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[^\t]+").expect("a valid pattern"));

/// The columns that a `#Fields:` line names.
#[derive(Clone)]
pub struct Columns {
    /// The field in each column, or `None` for a column that is not used.
    mappings: Vec<Option<FieldMapping>>,
    /// The position of the column `date`. The time of day is in a separate column.
    date: usize,
    is_cloudfront: bool,
}

impl Columns {
    /// `names` is what follows `#Fields:`.
    pub fn new(names: &str) -> Result<Self, String> {
        let names: Vec<&str> = names.split_whitespace().collect();
        let mappings: Vec<Option<FieldMapping>> = names.iter().map(|name| NAMES.look_up(name)).collect();
        let refusal = |missing: &str| format!("its #Fields line has no column for {missing}");
        if let Some(missing) = missing_field(|field| mappings.iter().flatten().any(|mapping| mapping.field == field)) {
            return Err(refusal(missing));
        }
        let date =
            names.iter().position(|name| name.eq_ignore_ascii_case("date")).ok_or_else(|| refusal("the date"))?;
        Ok(Self { mappings, date, is_cloudfront: names.iter().any(|name| name.starts_with("x-edge-")) })
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, ParseError> {
        if line.starts_with(b"#") {
            return Err(ParseError::Directive);
        }
        let pattern = if line.contains(&b'\t') { &BETWEEN_TABS } else { &BETWEEN_SPACES };
        let cells: Vec<_> = pattern.find_iter(line).collect();
        if cells.len() != self.mappings.len() {
            return Err(if cells.len() < self.mappings.len() { ParseError::CutOff } else { ParseError::NotALogLine });
        }
        let date = String::from_utf8_lossy(cells[self.date].as_bytes());
        let mut fields = FieldValues::default();
        for (mapping, cell) in self.mappings.iter().zip(&cells) {
            let Some(mapping) = *mapping else { continue };
            let cell = String::from_utf8_lossy(cell.as_bytes());
            let cell = cell.trim_matches('"');
            fields.set(mapping, decoded(mapping, cell, &date, self.is_cloudfront).into());
        }
        // An unused last column may be half written, so it is left out of `Entry::text`.
        let last = cells.len() - 1;
        let text = if self.mappings[last].is_none() && last != self.date { &line[..cells[last].start()] } else { line };
        fields.into_entry(line, text, Zone::UTC)
    }
}

/// Parses CloudFront's JSON, which has the same names and escapes as its W3C columns.
pub fn parse_cloudfront_json<'a>(object: &Map<String, Value>, line: &'a [u8]) -> Result<Entry<'a>, ParseError> {
    let date = object.get("date").and_then(Value::as_str).unwrap_or_default();
    let mut fields = FieldValues::default();
    for (key, value) in object {
        if let Some(mapping) = NAMES.look_up(key) {
            let cell = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            fields.set(mapping, decoded(mapping, &cell, date, true).into());
        }
    }
    if !fields.is_complete() {
        return Err(ParseError::NotALogLine);
    }
    fields.into_entry(line, line, Zone::UTC)
}

/// Undoes the format's escapes in a cell, and joins a time of day to `date`.
fn decoded(mapping: FieldMapping, cell: &str, date: &str, is_cloudfront: bool) -> String {
    match (is_cloudfront, mapping.field) {
        (_, Field::Time) if cell.contains(':') => format!("{date}T{cell}Z"),
        // CloudFront percent-encodes URLs a second time. Its older logs do the same to user agents.
        (true, Field::UserAgent) => percent_decode_str(&cell.replace("%25", "%")).decode_utf8_lossy().into_owned(),
        (true, _) => cell.replace("%25", "%"),
        (false, Field::UserAgent | Field::Forwarded) => cell.replace('+', " "),
        (false, _) => cell.to_owned(),
    }
}
