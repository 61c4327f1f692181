//! Reads a log's requests in order, and notes the lines that are not requests.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, anyhow, bail};

use super::first_line;
use super::line::{Entry, Flaw, Parser};
use super::misfits::{Misfits, WHOLE_LINE, shown};
use crate::import::report::{Report, Skip};
use crate::import::source::Source;
use crate::spreadsheet::decoded;

const LONGEST_LINE: u64 = 64 << 10;
/// A file with no log line among this many is in another format.
const LINES_TO_RECOGNISE: u64 = 1000;

pub const WAY_TO_FORMAT: &str = "give its layout with --format, as the server's log_format or LogFormat has it, \
    such as --format '$remote_addr [$time_local] \"$request\" $status \"$http_user_agent\"'";

pub struct Log {
    pub parser: Parser,
    pub misfits: Misfits,
    source: Source,
    line: Vec<u8>,
    number: u64,
    /// Kept until a line shows that this is a log.
    first_line: Option<String>,
    recognised: bool,
    has_user_agents: bool,
}

impl Log {
    pub fn new(source: Source, parser: Parser) -> Self {
        Self {
            parser,
            misfits: Misfits::default(),
            source: Box::new(BufReader::new(decoded(source))),
            line: Vec::new(),
            number: 0,
            first_line: None,
            recognised: false,
            has_user_agents: false,
        }
    }

    /// Gives the next request and its line number to `take`. `None` at the end of the file.
    pub fn next<T>(
        &mut self,
        report: &mut Report,
        take: impl FnOnce(&Entry, u64, &mut Report) -> T,
    ) -> anyhow::Result<Option<T>> {
        while self.read_line().with_context(|| format!("cannot read past line {}", self.number))? {
            let is_ended = self.line.ends_with(b"\n");
            let text = self.line.as_slice();
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
            if self.number == 1 {
                first_line::check(text, &self.parser)?;
            }
            self.parser.study(text).map_err(|cause| anyhow!("{cause}; {WAY_TO_FORMAT}"))?;
            let skip = match self.parser.parse(text) {
                _ if text.is_empty() => Skip::Blank,
                _ if self.line.len() as u64 > LONGEST_LINE => Skip::TooLong,
                // Half a combined line can pass for a whole common one.
                Ok(entry) if !is_ended && self.has_user_agents && entry.user_agent.is_none() => Skip::CutOff,
                Ok(entry) => {
                    self.recognised = true;
                    self.misfits.note_request();
                    self.has_user_agents = entry.user_agent.is_some();
                    return Ok(Some(take(&entry, self.number, report)));
                }
                Err(flaw) => {
                    self.recognised |= flaw == Flaw::NoRequest || (flaw == Flaw::CutOff && !is_ended);
                    flaw.into()
                }
            };
            report.skip(skip, self.number);
            if skip == Skip::NotALogLine && is_ended && self.parser.is_given() {
                self.misfits.note(self.number, text)?;
            }
            if !self.recognised && skip != Skip::Blank && skip != Skip::Directive {
                self.first_line.get_or_insert_with(|| shown(text));
                if self.number >= LINES_TO_RECOGNISE {
                    break;
                }
            }
        }
        if let (false, Some(first_line)) = (self.recognised, &self.first_line) {
            if self.parser.is_given() {
                bail!("its first lines do not fit --format, {WHOLE_LINE}; the first is: {first_line}");
            }
            bail!(
                "not a log in a format that is known; its first line is: {first_line}\nIf it is a log, {WAY_TO_FORMAT}"
            );
        }
        Ok(None)
    }

    fn read_line(&mut self) -> std::io::Result<bool> {
        self.line.clear();
        // logrotate's `copytruncate` can leave NULs where the old lines were.
        while let nuls @ 1.. = self.source.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
            self.source.consume(nuls);
        }
        let length = (&mut self.source).take(LONGEST_LINE + 1).read_until(b'\n', &mut self.line)?;
        if length as u64 > LONGEST_LINE && !self.line.ends_with(b"\n") {
            self.source.skip_until(b'\n')?;
        }
        self.number += u64::from(length > 0);
        Ok(length > 0)
    }
}
