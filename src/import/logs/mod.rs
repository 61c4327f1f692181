//! Access logs.
//!
//! ```text
//! source -> log -> line -> page_view -> request -> sorter -> parts -> Postgres
//! ```
//!
//! A log is read to its end before any of it is saved, so one that `misfits` or `doubts` refuse leaves nothing.

mod earlier;
mod external_sort;
mod first_line;
mod line;
mod page_view;
mod reader;
mod request;
mod sanity;
mod saving;
mod unreadable;
mod url_kind;

use anyhow::Context;

use self::earlier::Fingerprint;
use self::external_sort::Sorter;
pub(super) use self::line::Flaw;
use self::line::Parser;
use self::page_view::Judge;
pub use self::page_view::Options;
use self::reader::Log;
use self::request::{Hashers, Request};
use self::sanity::Doubts;
use self::saving::Parts;
use super::context::Screen;
use super::overlap::Overlap;
use super::source::Source;
use super::{PART, Report, lock_imports};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::detail::{Merging, merge_detail};
use crate::series;
use crate::stores::Postgres;

/// All that reading a log has found.
struct Reading<'a> {
    judge: Judge<'a>,
    hashers: Hashers,
    doubts: Doubts,
    fingerprint: Fingerprint,
    requests: Sorter<Request>,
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
    let screen = Screen::new(core, site);
    let mut reading = Reading {
        hashers: Hashers::new(&screen),
        judge: Judge { screen, options },
        doubts: Doubts::default(),
        fingerprint: Fingerprint::new(core),
        requests: Sorter::default(),
    };
    let mut log = Log::new(source, Parser::new(options.format.clone(), site.zone()));
    let read = loop {
        match log.next(report, |entry, line, report| reading.add(entry, line, report)) {
            Ok(Some(added)) => added?,
            Err(error) if reading.doubts.counted == 0 => return Err(error),
            end => break end.map(drop),
        }
        if reading.doubts.requests.is_multiple_of(PART) {
            // Lets Ctrl-C through.
            tokio::task::yield_now().await;
        }
    };
    let checked = log.check().and_then(|()| reading.doubts.check(options, site));
    // This also ends the bar of the file.
    drop(log);
    checked.context("nothing was saved")?;
    // A file that cannot be read to its end keeps what it gave.
    reading.save(postgres, report).await?;
    read
}

impl Reading<'_> {
    fn add(&mut self, entry: &line::Entry, line: u64, report: &mut Report) -> anyhow::Result<()> {
        let verdict = self.judge.page_view(entry);
        self.doubts.note(entry, line, &verdict, &self.judge.screen.site.settings);
        let number = self.doubts.requests;
        self.fingerprint.add(entry.text, number);
        if let Err(skip) = verdict {
            report.skip(skip, line);
        }
        let Some(request) = self.hashers.request(entry, line, number, verdict) else { return Ok(()) };
        self.fingerprint.note_hour(self.judge.screen.hour(request.second), number);
        self.requests.push(request.size(), request).context("cannot write a temporary file; see TMPDIR")
    }

    async fn save(self, postgres: &Postgres, report: &mut Report) -> anyhow::Result<()> {
        let Screen { core, site, .. } = self.judge.screen;
        let Some(hours) = self.fingerprint.hours() else { return Ok(()) };
        let mut lock = lock_imports(postgres, site).await?;
        let earlier = self.fingerprint.look_up(&mut lock, site.id).await?;
        let overlap = Overlap::read(core, site, series::LOGGED, hours).await?;
        Parts::new(self.judge, self.hashers, overlap, earlier).save_all(&mut lock, self.requests, report).await?;
        lock.commit().await?;
        merge_detail(&core.ledger, site.id, Merging::All).await?;
        Ok(())
    }
}
