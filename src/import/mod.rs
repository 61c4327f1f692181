//! Access logs, counted straight into Postgres so that a log's progress commits with its counts.
//!
//! ```text
//! source -> log -> line -> page_view -> events, a part at a time -> Postgres, with `progress`
//! ```

mod line;
mod log;
mod page_view;
mod progress;
mod report;
pub mod source;

use anyhow::bail;
use tokio::task::JoinHandle;

use self::log::Log;
use self::page_view::{Judge, Uncounted};
use self::progress::{Comparison, Progress, Trail};
pub use self::report::Report;
use self::report::Skip;
use self::source::Source;
use crate::app::Core;
use crate::sites::Site;
use crate::tally::{Event, Summed};

/// Requests in one transaction. Their events are most of an import's memory, and fewer would
/// rewrite a month's rows more often.
const PART: u64 = 50_000;

/// Counts the lines that `site` has not had yet. `report` holds what was done even after an error.
pub async fn import(core: &Core, site: &Site, all: bool, source: Source, report: &mut Report) -> anyhow::Result<()> {
    let judge = Judge { core, site, all };
    let mut log = Log::new(source);
    let mut trail = Trail::new(core.installation.secret.hasher(&[b"log"]));

    // Its first two requests say which log this is.
    let mut head = Vec::new();
    while head.len() < 2
        && let Some(request) = log.next(report, |entry, line, _| {
            trail.push(entry.text);
            (trail.clone(), line, judge.event(entry))
        })?
    {
        head.push(request);
    }
    if head.is_empty() {
        return Ok(());
    }
    // It idles for as long as the log is read, which a server's own limit must not cut short.
    let patient = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0";
    let mut turn = core.engine.postgres.pool.begin_with(patient).await?;
    let saved = trail.progress().take_turn(&mut turn, site.id).await?;
    let mut parts = Parts { core, site, saved, agreed_line: 0, events: Vec::new(), saving: None };
    for (trail, line, event) in head {
        parts.add(&trail, line, report, || event)?;
    }

    let read = loop {
        let added = log.next(report, |entry, line, report| {
            trail.push(entry.text);
            parts.add(&trail, line, report, || judge.event(entry))
        });
        match added {
            Ok(Some(added)) => added?,
            end => break end.map(drop),
        }
        if trail.lines().is_multiple_of(PART) {
            parts.save(&trail, report).await?;
        }
    };
    // A file that cannot be read to its end keeps what it gave.
    parts.save(&trail, report).await?;
    parts.wait(report).await?;
    turn.commit().await?;
    read
}

/// Gathers the next part of a log while Postgres takes the last.
struct Parts<'a> {
    core: &'a Core,
    site: &'a Site,
    /// What `imports` holds once `saving` is done.
    saved: Progress,
    /// The last line that is known to have been imported before.
    agreed_line: u64,
    events: Vec<Event>,
    /// Gives the number of lines that it counted.
    saving: Option<JoinHandle<anyhow::Result<u64>>>,
}

impl Parts<'_> {
    /// Takes the last request of `trail`.
    fn add(
        &mut self,
        trail: &Trail,
        line: u64,
        report: &mut Report,
        event: impl FnOnce() -> Result<Event, Uncounted>,
    ) -> anyhow::Result<()> {
        match trail.compare(&self.saved) {
            Comparison::New => match event() {
                Ok(event) => self.events.push(event),
                Err(Uncounted { skip, intake }) => {
                    report.skip(skip, line);
                    self.events.extend(intake);
                }
            },
            Comparison::Same => {
                self.agreed_line = line;
                report.skip(Skip::AlreadyImported, line);
            }
            Comparison::Unchecked => report.skip(Skip::AlreadyImported, line),
            Comparison::Different => {
                let first = self.agreed_line + 1;
                let place =
                    if first == line { format!("at line {line}") } else { format!("in lines {first} to {line}") };
                bail!(
                    "this starts like a log that was imported before, but differs from it {place}; \
                     if all from there on is new, pipe `tail -n +{first}` of it into `hitmeter import -`"
                );
            }
        }
        Ok(())
    }

    async fn save(&mut self, trail: &Trail, report: &mut Report) -> anyhow::Result<()> {
        if trail.compare(&self.saved) != Comparison::New {
            // Lets Ctrl-C through.
            tokio::task::yield_now().await;
            return Ok(());
        }
        let summed = Summed::of(&self.events);
        let counted = self.events.drain(..).filter(Event::is_counted).count() as u64;
        self.wait(report).await?;
        let (engine, site, progress) = (self.core.engine.clone(), self.site.reference(), trail.progress());
        let before = std::mem::replace(&mut self.saved, progress.clone());
        self.saving = Some(tokio::spawn(async move {
            let mut direct = engine.direct(site).await?;
            progress.save(&mut direct.transaction, site.id, &before).await?;
            direct.merge(summed).await?;
            direct.transaction.commit().await?;
            Ok(counted)
        }));
        Ok(())
    }

    async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        if let Some(saving) = self.saving.take() {
            report.counted += saving.await??;
        }
        Ok(())
    }
}
