//! The W3C extended format of IIS and CloudFront, whose columns a `#Fields:` line names.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::fields::{Meaning, Named, Names, Role, lacking};
use super::{Entry, Flaw};
use crate::time::Zone;

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    Names::of(&[
        (Role::Client, "c-ip"),
        (Role::Forwarded, "CF-Connecting-IP x-forwarded-for cs(X-Forwarded-For) X-Real-IP"),
        // CloudFront's `cs(Host)` is the name of the distribution.
        (Role::Host, "x-host-header cs-host"),
        (Role::Time, "time timestamp(ms) timestamp"),
        (Role::Method, "cs-method"),
        (Role::Target, "cs-uri-stem cs-uri"),
        (Role::Query, "cs-uri-query"),
        (Role::Status, "sc-status"),
        (Role::Referrer, "cs(Referer) cs(Referrer)"),
        (Role::UserAgent, "cs(User-Agent)"),
        (Role::ContentType, "sc-content-type"),
    ])
});
static BETWEEN_SPACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(?:[^"]|"")*"|[^ ]+"#).expect("a valid pattern"));
static BETWEEN_TABS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[^\t]+").expect("a valid pattern"));

#[derive(Clone)]
pub struct Columns {
    meanings: Vec<Option<Meaning>>,
    date: usize,
    is_cloudfronts: bool,
}

impl Columns {
    /// `names` is what follows `#Fields:`.
    pub fn new(names: &str) -> Result<Self, String> {
        let names: Vec<&str> = names.split_whitespace().collect();
        let meanings: Vec<Option<Meaning>> = names.iter().map(|name| NAMES.meaning(name)).collect();
        let refusal = |need: &str| format!("its #Fields line has no column for {need}");
        if let Some(need) = lacking(|role| meanings.iter().flatten().any(|meaning| meaning.role == role)) {
            return Err(refusal(need));
        }
        let date =
            names.iter().position(|name| name.eq_ignore_ascii_case("date")).ok_or_else(|| refusal("the date"))?;
        Ok(Self { meanings, date, is_cloudfronts: names.iter().any(|name| name.starts_with("x-edge-")) })
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, Flaw> {
        if line.starts_with(b"#") {
            return Err(Flaw::Directive);
        }
        let pattern = if line.contains(&b'\t') { &BETWEEN_TABS } else { &BETWEEN_SPACES };
        let cells: Vec<_> = pattern.find_iter(line).collect();
        if cells.len() != self.meanings.len() {
            return Err(if cells.len() < self.meanings.len() { Flaw::CutOff } else { Flaw::NotALogLine });
        }
        let date = String::from_utf8_lossy(cells[self.date].as_bytes());
        let mut fields = Named::default();
        for (meaning, cell) in self.meanings.iter().zip(&cells) {
            let Some(meaning) = *meaning else { continue };
            let cell = String::from_utf8_lossy(cell.as_bytes());
            let cell = cell.trim_matches('"');
            fields.set(meaning, decoded(meaning, cell, &date, self.is_cloudfronts).into());
        }
        let last = cells.len() - 1;
        let text = if self.meanings[last].is_none() && last != self.date { &line[..cells[last].start()] } else { line };
        fields.into_entry(line, text, Zone::UTC)
    }
}

/// CloudFront's JSON has the columns' names as its keys, and escapes its values as it does theirs.
pub fn of_cloudfronts_json<'a>(object: &Map<String, Value>, line: &'a [u8]) -> Result<Entry<'a>, Flaw> {
    let date = object.get("date").and_then(Value::as_str).unwrap_or_default();
    let mut fields = Named::default();
    for (key, value) in object {
        if let Some(meaning) = NAMES.meaning(key) {
            let cell = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            fields.set(meaning, decoded(meaning, &cell, date, true).into());
        }
    }
    if lacking(|role| fields.has(role)).is_some() {
        return Err(Flaw::NotALogLine);
    }
    fields.into_entry(line, line, Zone::UTC)
}

fn decoded(meaning: Meaning, cell: &str, date: &str, is_cloudfronts: bool) -> String {
    match (is_cloudfronts, meaning.role) {
        (_, Role::Time) if cell.contains(':') => format!("{date}T{cell}Z"),
        // CloudFront escapes the escapes of a URL once more, and older logs those of a user agent too.
        (true, Role::UserAgent) => percent_decode_str(&cell.replace("%25", "%")).decode_utf8_lossy().into_owned(),
        (true, _) => cell.replace("%25", "%"),
        (false, Role::UserAgent | Role::Forwarded) => cell.replace('+', " "),
        (false, _) => cell.to_owned(),
    }
}
