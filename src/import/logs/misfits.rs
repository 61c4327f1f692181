//! Refuses a `--format` that leaves out requests of a log.
//!
//! A log is known by its first two requests, so one that is read from a later line on would count
//! again. And the few lines that fit a wrong format fit it by chance, with their fields mixed up.

use anyhow::bail;
use memchr::memmem;

pub const WHOLE_LINE: &str = "which must describe every field to the end of the line";
const METHODS: [&str; 3] = ["GET", "POST", "HEAD"];
const LETTERS_SHOWN: usize = 300;

#[derive(Default)]
pub struct Misfits {
    requests: u64,
    misfits: u64,
    first: Option<Line>,
}

struct Line {
    number: u64,
    text: String,
}

impl Misfits {
    /// Takes a request that fits.
    pub fn note_request(&mut self) {
        self.requests += 1;
    }

    /// Takes a line that does not fit. One without a method is a title, or another program's output.
    pub fn note(&mut self, number: u64, text: &[u8]) -> anyhow::Result<()> {
        if !METHODS.iter().any(|method| memmem::find(text, method.as_bytes()).is_some()) {
            return Ok(());
        }
        self.misfits += 1;
        let first = self.first.get_or_insert_with(|| Line { number, text: shown(text) });
        if self.requests < 2 { first.refusal("does") } else { Ok(()) }
    }

    /// Fails if most requests so far did not fit.
    pub fn check(&self) -> anyhow::Result<()> {
        match &self.first {
            Some(first) if self.misfits > self.requests => first.refusal("and most others do"),
            _ => Ok(()),
        }
    }
}

impl Line {
    fn refusal(&self, verb: &str) -> anyhow::Result<()> {
        let Self { number, text } = self;
        bail!(
            "line {number} {verb} not fit --format, {WHOLE_LINE}: {text}\nIf the log changes its format, cut it there \
             with `head` and `tail`, and give only the parts that no earlier import has read"
        )
    }
}

/// A line as a message can quote it.
pub fn shown(line: &[u8]) -> String {
    let start: String = String::from_utf8_lossy(line).chars().take(LETTERS_SHOWN).collect();
    start.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}
