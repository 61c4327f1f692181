//! Refuses a log in which most lines cannot be read.
//!
//! Importing it would give figures that are far too low. And if the format is wrong, the few lines that match do so by
//! chance, with their fields mixed up.

use anyhow::bail;
use indicatif::HumanCount;
use memchr::memmem;

use super::messages::{FORMAT_HINT, WHOLE_LINE_HINT, excerpt};
use crate::import::report::Skip;

const METHODS: [&str; 3] = ["GET", "POST", "HEAD"];

/// Counts a log's readable and unreadable lines.
#[derive(Default)]
pub struct UnreadableLines {
    readable: u64,
    unreadable: u64,
    /// The number and the text of the first unreadable line.
    first: Option<(u64, String)>,
}

impl UnreadableLines {
    pub fn observe_request(&mut self) {
        self.readable += 1;
    }

    /// Call this for each complete line that did not parse as a request.
    pub fn observe_skipped(&mut self, skip: Skip, number: u64, text: &[u8]) {
        let has_method = || METHODS.iter().any(|method| memmem::find(text, method.as_bytes()).is_some());
        match skip {
            Skip::Blank | Skip::Directive => {}
            // Scanners send garbage in place of a request. The server still logs it in the right format.
            Skip::NoRequest if !has_method() => self.readable += 1,
            _ => {
                self.unreadable += 1;
                self.first.get_or_insert_with(|| (number, excerpt(text)));
            }
        }
    }

    /// Fails if most lines were unreadable. `has_format` is whether `--format` was given.
    pub fn check(&self, has_format: bool) -> anyhow::Result<()> {
        let Some((number, text)) = self.first.as_ref().filter(|_| self.unreadable > self.readable) else {
            return Ok(());
        };
        let share =
            format!("{} of its {} lines", HumanCount(self.unreadable), HumanCount(self.unreadable + self.readable));
        if has_format {
            bail!("{share} do not fit --format, {WHOLE_LINE_HINT}; the first is line {number}: {text}");
        }
        bail!(
            "{share} cannot be read; the first is line {number}: {text}\nIf they are not requests, leave them out, \
             as with `grep`. If they are, {FORMAT_HINT}"
        )
    }
}
