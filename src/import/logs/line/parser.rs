//! Detects a log's format, and parses its lines.
//!
//! Each line is tried in the format of the log's first request, and then in the other built-in formats, because logs in
//! several formats may have been concatenated.

use std::sync::LazyLock;

use super::w3c::Columns;
use super::{Entry, ParseError, Template, bunny, json};
use crate::time::Zone;

/// The formats of AWS's load balancers. Application Load Balancers start a line with its type, and Classic ones do not.
static LOAD_BALANCERS: LazyLock<[Template; 2]> = LazyLock::new(|| {
    let fields = r#"$time_iso8601 $elb $remote_addr:$remote_port $target $t1 $t2 $t3 $status $target_status $received $sent "$request" "$http_user_agent"$http_any_more"#;
    [format!("$type {fields}"), fields.to_owned()].map(|format| format.parse().expect("a valid format"))
});

#[derive(Clone)]
pub struct Parser {
    /// The format from `--format`. If given, this format parses the lines, and `detected` only decides which bytes
    /// identify a line.
    custom: Option<Template>,
    detected: Option<Format>,
    /// The time zone of times that have no offset.
    zone: Zone,
}

#[derive(Clone)]
enum Format {
    CommonOrCaddy,
    Json,
    Bunny,
    W3c(Columns),
    LoadBalancer(&'static Template),
}

impl Parser {
    pub fn new(format: Option<Template>, zone: Zone) -> Self {
        Self { custom: format, detected: None, zone }
    }

    pub fn has_custom_format(&self) -> bool {
        self.custom.is_some()
    }

    /// Learns the format from a line. Call this for every line, before [`Self::parse`]. Fails if a `#Fields:` header
    /// lacks a required column.
    pub fn detect_format(&mut self, line: &[u8]) -> Result<(), String> {
        // IIS names its columns again after each restart, and they may have changed.
        if let Some(names) = line.strip_prefix(b"#Fields:") {
            match Columns::new(&String::from_utf8_lossy(names)) {
                Ok(columns) => self.detected = Some(Format::W3c(columns)),
                Err(_) if self.has_custom_format() => {}
                Err(cause) => return Err(cause),
            }
        }
        if self.detected.is_none() {
            self.detected = built_in_formats().find(|format| format.parse(line, self.zone).is_ok());
        }
        Ok(())
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, ParseError> {
        let Some(format) = &self.custom else { return self.parse_built_in(line) };
        let entry = format.parse(line, self.zone)?;
        // The bytes that identify a line must not depend on `--format`, because the line may be imported again with
        // another format, or with none.
        let (text, server_text) = match self.parse_built_in(line) {
            Ok(known) => (known.text, known.server_text),
            Err(_) => {
                let text = without_last_field(line);
                (text, if entry.server_text.len() > text.len() { entry.server_text } else { text })
            }
        };
        Ok(Entry { text, rest: &line[text.len()..], server_text, ..entry })
    }

    fn parse_built_in<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, ParseError> {
        let mut error = match self.detected.as_ref().map(|format| format.parse(line, self.zone)) {
            Some(Ok(entry)) => return Ok(entry),
            _ if line.starts_with(b"#") => return Err(ParseError::Directive),
            Some(Err(error)) => error,
            None => ParseError::NotALogLine,
        };
        for format in built_in_formats() {
            match format.parse(line, self.zone) {
                Ok(entry) => return Ok(entry),
                Err(other) if error == ParseError::NotALogLine => error = other,
                Err(_) => {}
            }
        }
        Err(error)
    }
}

/// Drops the last field, which may be half written.
fn without_last_field(line: &[u8]) -> &[u8] {
    &line[..line.iter().rposition(|byte| b" \t|;,".contains(byte)).unwrap_or(line.len())]
}

fn built_in_formats() -> impl Iterator<Item = Format> {
    let load_balancers = (0..2).map(|kind| Format::LoadBalancer(&LOAD_BALANCERS[kind]));
    [Format::CommonOrCaddy, Format::Json, Format::Bunny].into_iter().chain(load_balancers)
}

impl Format {
    fn parse<'a>(&self, line: &'a [u8], zone: Zone) -> Result<Entry<'a>, ParseError> {
        match self {
            Self::CommonOrCaddy => super::parse(line),
            Self::Json if line.starts_with(b"{") => json::parse(line, zone),
            Self::Json => Err(ParseError::NotALogLine),
            Self::Bunny => bunny::parse(line),
            Self::W3c(columns) => columns.parse(line),
            Self::LoadBalancer(template) => {
                template.parse(line, zone).map(|entry| Entry { server_text: entry.text, ..entry })
            }
        }
    }
}
