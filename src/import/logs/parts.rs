//! Gathers the next part of a log while Postgres takes the last.

use anyhow::{Context, bail};
use tokio::task::JoinHandle;

use super::doubts::Doubts;
use super::line::Entry;
use super::page_view::Judge;
use super::progress::{Comparison, Progress, Trail};
use crate::engine::{Event, Tallied};
use crate::import::report::{Report, Skip};
use crate::import::screen::Uncounted;

pub struct Parts<'a> {
    judge: Judge<'a>,
    /// What `imports` holds once `saving` is done.
    saved: Progress,
    /// The last line that is known to have been imported before.
    agreed_line: u64,
    doubts: Doubts,
    has_crawler: bool,
    events: Vec<Event>,
    /// Tallied parts that are not yet saved. They wait for the first count, since until then the log
    /// may yet be refused.
    held: Vec<Tallied>,
    /// Gives the number of lines that it counted.
    saving: Option<JoinHandle<anyhow::Result<u64>>>,
}

impl<'a> Parts<'a> {
    pub fn new(judge: Judge<'a>, saved: Progress) -> Self {
        let doubts = Doubts::default();
        Self {
            judge,
            saved,
            agreed_line: 0,
            doubts,
            has_crawler: false,
            events: Vec::new(),
            held: Vec::new(),
            saving: None,
        }
    }

    /// Takes `entry`, which is the last request of `trail`.
    pub fn add(&mut self, trail: &Trail, entry: &Entry, line: u64, report: &mut Report) -> anyhow::Result<()> {
        self.doubts.see(entry, &self.judge.screen.site.settings);
        match trail.compare(&self.saved) {
            Comparison::New => match self.judge.event(entry) {
                Ok(event) => {
                    self.doubts.note(entry, line, None);
                    report.without_detail += u64::from(event.lacks_detail());
                    self.events.push(event);
                }
                Err(Uncounted { skip, intake }) => {
                    self.doubts.note(entry, line, Some(skip));
                    self.has_crawler = self.has_crawler || (skip == Skip::Bot && self.judge.is_crawler(entry));
                    report.skip(skip, line);
                    self.events.extend(intake.map(|event| *event));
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

    /// Ends a part that more may follow.
    pub async fn end_part(&mut self, trail: &Trail, report: &mut Report) -> anyhow::Result<()> {
        self.sum_part()?;
        self.wait(report).await?;
        self.doubts.check_fields(self.judge.options)?;
        if self.doubts.counted > 0 {
            self.save(trail, report);
        } else {
            // Lets Ctrl-C through.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub async fn finish(mut self, trail: &Trail, report: &mut Report) -> anyhow::Result<()> {
        self.sum_part()?;
        self.wait(report).await?;
        if trail.compare(&self.saved) != Comparison::New {
            return Ok(());
        }
        self.doubts.check_fields(self.judge.options)?;
        if self.doubts.counted == 0 {
            let checked = self.doubts.check_uncounted(&self.judge.screen.site.settings);
            checked.context("nothing was counted, and no progress was saved")?;
            // `--all` or `app_agents` may yet make something of a new log that has only files or
            // HTTP libraries. One with crawlers is saved, so that the intake shows them.
            if self.saved.is_empty() && !self.has_crawler {
                report.is_unsaved = true;
                return Ok(());
            }
        }
        self.save(trail, report);
        self.wait(report).await
    }

    fn sum_part(&mut self) -> anyhow::Result<()> {
        if !self.events.is_empty() {
            self.held.push(self.judge.screen.core.engine.tally(self.judge.screen.site.reference(), &self.events)?);
            self.events.clear();
        }
        Ok(())
    }

    fn save(&mut self, trail: &Trail, report: &Report) {
        let parts = std::mem::take(&mut self.held);
        let counted = self.doubts.counted - report.counted;
        let (engine, site) = (self.judge.screen.core.engine.clone(), self.judge.screen.site.reference());
        let progress = trail.progress();
        let before = std::mem::replace(&mut self.saved, progress.clone());
        self.saving = Some(tokio::spawn(async move {
            let mut direct = engine.direct(site).await?;
            progress.save(&mut direct.transaction, site.id, &before).await?;
            for part in parts {
                direct.merge(part).await?;
            }
            direct.commit().await?;
            Ok(counted)
        }));
    }

    async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        if let Some(saving) = self.saving.take() {
            report.counted += saving.await??;
        }
        Ok(())
    }
}
