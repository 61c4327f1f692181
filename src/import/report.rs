//! The report that an import prints: how many lines were counted, and why the others were skipped.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use crate::ledger::Status;

/// How many line numbers are shown for each reason.
const EXAMPLES: usize = 5;

/// Why a line was not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Skip {
    AlreadyImported,
    CountedAnotherWay,
    DayOfTotals,
    /// An Umami row that is neither a page view nor an event.
    OtherKind,
    NotGet,
    Unsuccessful,
    NotAPage,
    /// A feed, an API call, or other data that a page or a program fetches.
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
    /// A comment, a header, or a message of the web server's own.
    Directive,
    Blank,
}

impl Skip {
    /// The status under which `/stats/intake` shows the row, if a live hit would be dropped for the same reason.
    pub fn status(self) -> Option<Status> {
        match self {
            Self::Bot => Some(Status::Bot),
            Self::ForeignHost => Some(Status::ForeignHost),
            Self::Prefetch => Some(Status::Prefetch),
            Self::Ignored => Some(Status::Ignored),
            Self::Future => Some(Status::Future),
            _ => None,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::AlreadyImported => "already imported",
            Self::CountedAnotherWay => "in hours that were counted another way, such as by the tracker",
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
            Self::Directive => "comments, headers and the server's own messages",
            Self::Blank => "blank",
        }
    }
}

#[derive(Default)]
pub struct Report {
    /// Lines whose counts Postgres has committed.
    pub counted: u64,
    /// Counted lines that are older than the site's `detail_days`, and so get no row of detail.
    pub without_detail: u64,
    pub warnings: Vec<String>,
    skipped: BTreeMap<Skip, SkippedLines>,
}

#[derive(Default)]
struct SkippedLines {
    count: u64,
    examples: Vec<u64>,
}

impl Report {
    pub fn skip(&mut self, skip: Skip, line: u64) {
        let lines = self.skipped.entry(skip).or_default();
        lines.count += 1;
        // Lines can be skipped out of order, and the examples must be the lowest line numbers.
        let index = lines.examples.partition_point(|earlier| *earlier < line);
        lines.examples.insert(index, line);
        lines.examples.truncate(EXAMPLES);
    }

    pub fn skipped_count(&self, skip: Skip) -> u64 {
        self.skipped.get(&skip).map_or(0, |lines| lines.count)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let skipped: u64 = self.skipped.values().map(|lines| lines.count).sum();
        write!(out, "{} counted, {} skipped", HumanCount(self.counted), HumanCount(skipped))?;
        for (skip, SkippedLines { count, examples }) in &self.skipped {
            let mut numbers: Vec<String> = examples.iter().map(u64::to_string).collect();
            if *count > EXAMPLES as u64 {
                numbers.push("...".into());
            }
            let word = if *count == 1 { "line" } else { "lines" };
            let count = HumanCount(*count).to_string();
            write!(out, "\n{count:>12} {} ({word} {})", skip.reason(), numbers.join(", "))?;
        }
        if self.without_detail > 0 {
            write!(
                out,
                "\n{} of those counted are too old for the site's detail_days and get no detail, so /stats/query refuses their days",
                HumanCount(self.without_detail)
            )?;
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\n{warning}"))
    }
}
