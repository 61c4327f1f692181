//! What became of a file's lines.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;

use super::logs::Flaw;

/// How many line numbers are shown for each reason.
const EXAMPLES: usize = 5;

/// Why a line was not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    AlreadyImported,
    DayOfTotals,
    OtherKind,
    NotGet,
    Unsuccessful,
    NotAPage,
    Data,
    ForeignHost,
    Bot,
    Prefetch,
    Ignored,
    UnclearClient,
    Future,
    BadTime,
    NoRequest,
    CutOff,
    TooLong,
    NotALogLine,
    Unreadable,
    Directive,
    Blank,
}

impl Skip {
    fn reason(self) -> &'static str {
        match self {
            Self::AlreadyImported => "already imported",
            Self::DayOfTotals => "on days that have Plausible's totals",
            Self::OtherKind => "neither page views nor events",
            Self::Unreadable => "unreadable",
            Self::NotGet => "not a GET",
            Self::Unsuccessful => "errors and redirects",
            Self::NotAPage => "not a page",
            Self::Data => "feeds, API calls and other data",
            Self::ForeignHost => "for a host that is not the site's",
            Self::Bot => "bots",
            Self::Prefetch => "prefetched",
            Self::Ignored => "ignored by the site's settings",
            Self::UnclearClient => "with no clear client; see --client",
            Self::Future => "in the future",
            Self::BadTime => "with an unreadable time, or one before 1990",
            Self::NoRequest => "without a method and a path",
            Self::CutOff => "cut off",
            Self::TooLong => "longer than 64 KiB",
            Self::NotALogLine => "not in the log's format; see --format",
            Self::Directive => "comments and headers",
            Self::Blank => "blank",
        }
    }
}

impl From<Flaw> for Skip {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::NotALogLine => Self::NotALogLine,
            Flaw::CutOff => Self::CutOff,
            Flaw::BadTime => Self::BadTime,
            Flaw::NoRequest => Self::NoRequest,
            Flaw::Directive => Self::Directive,
        }
    }
}

#[derive(Default)]
pub struct Report {
    /// Lines whose counts Postgres has committed.
    pub counted: u64,
    /// Page views for which the site's `detail_days` leaves no row.
    pub without_detail: u64,
    /// Whether the lines were read, and left for a later import.
    pub is_unsaved: bool,
    pub notices: Vec<String>,
    skipped: BTreeMap<Skip, Lines>,
}

#[derive(Default)]
struct Lines {
    count: u64,
    examples: Vec<u64>,
}

impl Report {
    pub fn skip(&mut self, skip: Skip, line: u64) {
        let lines = self.skipped.entry(skip).or_default();
        lines.count += 1;
        if lines.examples.len() < EXAMPLES {
            lines.examples.push(line);
        }
    }

    pub fn lines_skipped_as(&self, skip: Skip) -> u64 {
        self.skipped.get(&skip).map_or(0, |lines| lines.count)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let skipped: u64 = self.skipped.values().map(|lines| lines.count).sum();
        write!(out, "{} counted, {} skipped", HumanCount(self.counted), HumanCount(skipped))?;
        for (skip, Lines { count, examples }) in &self.skipped {
            let mut numbers: Vec<String> = examples.iter().map(u64::to_string).collect();
            if *count > EXAMPLES as u64 {
                numbers.push("...".into());
            }
            let word = if *count == 1 { "line" } else { "lines" };
            let count = HumanCount(*count).to_string();
            write!(out, "\n{count:>12} {} ({word} {})", skip.reason(), numbers.join(", "))?;
        }
        // After a failure, some of them were never counted.
        if let without_detail @ 1.. = self.without_detail.min(self.counted) {
            write!(
                out,
                "\n{} of those counted are too old for the site's detail_days and get no detail, so /stats/query refuses their days",
                HumanCount(without_detail)
            )?;
        }
        if self.is_unsaved {
            write!(out, "\nno progress was saved, so --all, --allow-no-agent or other settings can still count it")?;
        }
        self.notices.iter().try_for_each(|notice| write!(out, "\n{notice}"))
    }
}
