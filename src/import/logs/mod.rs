//! Access logs.
//!
//! ```text
//! source -> log -> line -> page_view -> request -> sorter -> parts -> Postgres
//! ```
//!
//! A log is read to its end before any of it is saved, so one that `unreadable` or `sanity` refuse leaves nothing.

mod external_sort;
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

use self::external_sort::ExternalSort;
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
use crate::series;
use crate::stores::Postgres;

/// All that reading a log has found.
struct LogImport<'a> {
    classifier: Classifier<'a>,
    hasher: LineHasher,
    sanity: SanityCheck,
    fingerprint: Fingerprint,
    requests: ExternalSort<Request>,
}

/// Counts the lines that `site` has not had yet. `report` holds what was done even after an error.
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
    let read = loop {
        match log.next(report, |entry, line, report| import.add(entry, line, report)) {
            Ok(Some(added)) => added?,
            Err(error) if import.sanity.counted == 0 => return Err(error),
            end => break end.map(drop),
        }
        allow_interrupt(import.sanity.requests).await;
    };
    let checked = log.check().and_then(|()| import.sanity.check(options, site));
    // This also ends the bar of the file.
    drop(log);
    checked.context("nothing was saved")?;
    // A file that cannot be read to its end keeps what it gave.
    import.save(postgres, report).await?;
    read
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
        self.fingerprint.note_hour(self.classifier.context.hour(request.second), number);
        self.requests.push(request.size(), request).context("cannot write a temporary file; see TMPDIR")
    }

    async fn save(self, postgres: &Postgres, report: &mut Report) -> anyhow::Result<()> {
        let ImportContext { core, site, .. } = self.classifier.context;
        let Some(hours) = self.fingerprint.hours() else { return Ok(()) };
        let mut lock = lock_imports(postgres, site).await?;
        let earlier = self.fingerprint.look_up(&mut lock, site.id).await?;
        let overlap = Overlap::read(core, site, series::LOGGED, hours).await?;
        let saver = Saver::new(self.classifier, self.hasher.seen_rows, overlap, earlier);
        saver.save_all(&mut lock, self.requests, report).await?;
        lock.commit().await?;
        merge_detail(&core.ledger, site.id, Merging::All).await?;
        Ok(())
    }
}
