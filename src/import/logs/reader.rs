//! Reads a log line by line. It passes on the requests, and reports the other lines as skipped.

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;

use anyhow::{Context, anyhow, bail};

use super::first_line;
use super::line::{Entry, ParseError, Parser};
use super::messages::{FORMAT_HINT, WHOLE_LINE_HINT, excerpt};
use super::unreadable::UnreadableLines;
use crate::import::report::{Report, Skip};
use crate::import::source::{self, Source};
use crate::spreadsheet::decoded;

const MAX_LINE_BYTES: u64 = 64 << 10;
/// A file is refused as being in an unknown format if this many lines pass before any is recognised.
const LINES_TO_RECOGNISE: u64 = 1000;

pub struct LogReader {
    parser: Parser,
    unreadable: UnreadableLines,
    source: Source,
    line: Vec<u8>,
    line_number: u64,
    /// The first line that could not be read, for the error message if no line is ever recognised.
    first_unreadable_line: Option<String>,
    /// Whether any line so far was in a known format.
    recognised: bool,
    /// The optional fields that the previous request had.
    trailing_fields: TrailingFields,
}

/// Which optional fields a line has at its end. A half-written line can lack them and still parse as a request.
#[derive(Default)]
struct TrailingFields {
    has_user_agent: bool,
    has_trailing_address: bool,
}

impl TrailingFields {
    fn of(entry: &Entry) -> Self {
        Self { has_user_agent: entry.user_agent.is_some(), has_trailing_address: entry.trailing_address().is_some() }
    }

    /// Whether `entry`, a last line with no newline, seems half written: it stops inside quotes, or lacks a field that
    /// `self` has.
    fn seems_cut_off(&self, entry: &Entry) -> bool {
        let found = Self::of(entry);
        let is_in_quotes = found.has_trailing_address && memchr::memchr_iter(b'"', entry.rest).count() % 2 == 1;
        is_in_quotes
            || (self.has_user_agent && !found.has_user_agent)
            || (self.has_trailing_address && !found.has_trailing_address)
    }
}

/// Whether the client is only the end of an IPv4 address, as when `tail -c` has cut into a file's first line.
fn is_end_of_address(client: &str) -> bool {
    let is_short_number = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    client.split('.').all(is_short_number) && client.parse::<Ipv4Addr>().is_err()
}

impl LogReader {
    pub fn new(source: Source, parser: Parser) -> Self {
        Self {
            parser,
            unreadable: UnreadableLines::default(),
            source: Box::new(BufReader::new(decoded(source))),
            line: Vec::new(),
            line_number: 0,
            first_unreadable_line: None,
            recognised: false,
            trailing_fields: TrailingFields::default(),
        }
    }

    /// Calls `on_request` with the next request and its line number. Returns `None` at the end of the file.
    pub fn next<T>(
        &mut self,
        report: &mut Report,
        on_request: impl FnOnce(&Entry, u64, &mut Report) -> T,
    ) -> anyhow::Result<Option<T>> {
        while self.read_line().with_context(|| format!("cannot read past line {}", self.line_number))? {
            let has_newline = self.line.ends_with(b"\n");
            let text = self.line.as_slice();
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
            if self.line_number == 1 {
                first_line::check(text, &self.parser)?;
            }
            self.parser.detect_format(text).map_err(|cause| anyhow!("{cause}; {FORMAT_HINT}"))?;
            let skip = match self.parser.parse(text) {
                _ if text.is_empty() => Skip::Blank,
                _ if self.line.len() as u64 > MAX_LINE_BYTES => Skip::TooLong,
                Ok(entry) if !has_newline && self.trailing_fields.seems_cut_off(&entry) => Skip::CutOff,
                Ok(entry) if self.line_number == 1 && is_end_of_address(&entry.client) => Skip::CutOff,
                Ok(entry) => {
                    self.recognised = true;
                    self.unreadable.observe_request();
                    self.trailing_fields = TrailingFields::of(&entry);
                    return Ok(Some(on_request(&entry, self.line_number, report)));
                }
                Err(error) => {
                    self.recognised |= error == ParseError::NoRequest || (error == ParseError::CutOff && !has_newline);
                    error.into()
                }
            };
            report.skip(skip, self.line_number);
            // A last line with no newline may be half written, so it does not count as unreadable.
            if has_newline || skip == Skip::TooLong {
                self.unreadable.observe_skipped(skip, self.line_number, text);
            }
            if !self.recognised && skip != Skip::Blank && skip != Skip::Directive {
                self.first_unreadable_line.get_or_insert_with(|| excerpt(text));
                if self.line_number >= LINES_TO_RECOGNISE {
                    break;
                }
            }
        }
        if let (false, Some(first_line)) = (self.recognised, &self.first_unreadable_line) {
            if self.parser.has_custom_format() {
                bail!("its first lines do not fit --format, {WHOLE_LINE_HINT}; the first is: {first_line}");
            }
            bail!(
                "not a log in a format that is known; its first line is: {first_line}\nIf it is a log, {FORMAT_HINT}"
            );
        }
        Ok(None)
    }

    /// Fails if most lines could not be read.
    pub fn check(&self) -> anyhow::Result<()> {
        self.unreadable.check(self.parser.has_custom_format())
    }

    fn read_line(&mut self) -> std::io::Result<bool> {
        // logrotate's `copytruncate` can leave NULs where the old lines were.
        while let nuls @ 1.. = self.source.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
            self.source.consume(nuls);
        }
        let has_line = source::read_line(&mut self.source, &mut self.line, MAX_LINE_BYTES)?;
        self.line_number += u64::from(has_line);
        Ok(has_line)
    }
}

impl From<ParseError> for Skip {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::NotALogLine => Self::NotALogLine,
            ParseError::CutOff => Self::CutOff,
            ParseError::BadTime => Self::BadTime,
            ParseError::NoRequest => Self::NoRequest,
            ParseError::Directive => Self::Directive,
        }
    }
}
