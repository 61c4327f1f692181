//! Imports page views from access logs.
//!
//! 1. `reader` splits the log into lines, and `line` parses each.
//! 2. `page_view` decides whether the request is a page view.
//! 3. `request` hashes the line, so that a later import can recognise it.
//! 4. An [`ExternalSort`] sorts the requests by time on disk, which also brings identical lines together.
//! 5. `saving` drops what was counted before, and writes the rest to Postgres.
//!
//! The whole log is read before step 5 starts. So if `unreadable` or `sanity` refuses the log, nothing has been saved.

mod fingerprint;
mod first_line;
mod line;
mod messages;
mod options;
mod page_view;
mod reader;
mod request;
mod sanity;
mod saving;
mod unreadable;
mod url_kind;

use anyhow::Context;

use self::fingerprint::Fingerprint;
use self::line::Parser;
pub use self::options::Options;
use self::page_view::Classifier;
use self::reader::LogReader;
use self::request::{LineHasher, Request};
use self::sanity::SanityCheck;
use self::saving::Saver;
use super::context::ImportContext;
use super::overlap::Overlap;
use super::source::Source;
use super::{Report, allow_interrupt, lock_imports};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::detail::{Merging, merge_detail};
use crate::external_sort::ExternalSort;
use crate::series;
use crate::stores::Postgres;

/// The state that is built up while a log is read.
struct LogImport<'a> {
    classifier: Classifier<'a>,
    hasher: LineHasher,
    sanity: SanityCheck,
    fingerprint: Fingerprint,
    requests: ExternalSort<Request>,
}

/// Counts the lines that `site` has not imported yet. `report` holds what was done, even after an error.
pub async fn import(
    core: &Core,
    postgres: &Postgres,
    site: &Site,
    options: &Options,
    source: Source,
    report: &mut Report,
) -> anyhow::Result<()> {
    let context = ImportContext::new(core, site);
    let mut import = LogImport {
        hasher: LineHasher::new(&context),
        classifier: Classifier { context, options },
        sanity: SanityCheck::default(),
        fingerprint: Fingerprint::new(core),
        requests: ExternalSort::default(),
    };
    let mut log = LogReader::new(source, Parser::new(options.format.clone(), site.zone()));
    let read_result = loop {
        match log.next(report, |entry, line, report| import.add(entry, line, report)) {
            Ok(Some(added)) => added?,
            Err(error) if import.sanity.counted == 0 => return Err(error),
            end => break end.map(drop),
        }
        allow_interrupt(import.sanity.requests).await;
    };
    let checked = log.check().and_then(|()| import.sanity.check(options, site));
    // Dropping the reader also ends its progress bar.
    drop(log);
    checked.context("nothing was saved")?;
    // If reading failed partway, the lines before the failure are still saved, and then the error is returned.
    import.save(postgres, report).await?;
    read_result
}

impl LogImport<'_> {
    fn add(&mut self, entry: &line::Entry, line: u64, report: &mut Report) -> anyhow::Result<()> {
        let outcome = self.classifier.page_view(entry);
        self.sanity.observe(entry, line, &outcome, &self.classifier.context.site.settings);
        let number = self.sanity.requests;
        self.fingerprint.add(entry.text, number);
        if let Err(skip) = outcome {
            report.skip(skip, line);
        }
        let Some(request) = self.hasher.request(entry, line, number, outcome) else { return Ok(()) };
        self.fingerprint.observe_hour(self.classifier.context.hour(request.second), number);
        self.requests.push(request.size(), request).context("cannot write a temporary file; see TMPDIR")
    }

    async fn save(self, postgres: &Postgres, report: &mut Report) -> anyhow::Result<()> {
        let ImportContext { core, site, .. } = self.classifier.context;
        let Some(hours) = self.fingerprint.hours() else { return Ok(()) };
        let mut lock = lock_imports(postgres, site).await?;
        let prefix = self.fingerprint.look_up(&mut lock, site.id).await?;
        let overlap = Overlap::read(core, site, series::LOGGED, hours).await?;
        let saver = Saver::new(self.classifier, self.hasher.seen_rows, overlap, prefix);
        saver.save_all(&mut lock, self.requests, report).await?;
        lock.commit().await?;
        merge_detail(&core.ledger, site.id, Merging::All).await?;
        Ok(())
    }
}
