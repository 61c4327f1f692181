//! Picks the requests that count, and tallies the next part of them while Postgres takes the last.

use std::collections::BTreeMap;

use anyhow::ensure;
use sqlx::PgConnection;
use tokio::task::JoinHandle;

use super::earlier::Earlier;
use super::external_sort::Sorter;
use super::page_view::Judge;
use super::request::{Hashers, Request};
use crate::import::overlap::{CLAIMED, Overlap};
use crate::import::report::{Report, Skip};
use crate::import::seen_rows::{ANY_ZONE, Id, Known, Lookup};
use crate::import::transaction::{begin_direct, lacks_detail, tally_events};
use crate::import::{PART, PART_BYTES};
use crate::ledger::Event;
use crate::{channel, progress};

pub struct Parts<'a> {
    judge: Judge<'a>,
    known: Known,
    overlap: Overlap,
    earlier: Earlier,
    /// Both go on from one part into the next.
    equal_lines: Streak<u64>,
    equal_outlines: Streak<u32>,
    saving: Option<JoinHandle<anyhow::Result<Counted>>>,
}

/// Counts how often one value comes in a row.
#[derive(Default)]
struct Streak<T>(Option<(T, u64)>);

#[derive(Default)]
struct Part {
    ids: Vec<Id>,
    requests: Vec<Request>,
    /// The page views of each hour that are a log's from now on.
    logged: BTreeMap<(i64, &'static str), i64>,
}

struct Counted {
    page_views: u64,
    without_detail: u64,
}

impl<T: PartialEq> Streak<T> {
    /// Gives how many came just before this one.
    fn add(&mut self, value: T) -> u64 {
        let before = self.0.take().filter(|(last, _)| *last == value).map_or(0, |(_, before)| before + 1);
        self.0 = Some((value, before));
        before
    }
}

impl<'a> Parts<'a> {
    pub fn new(judge: Judge<'a>, hashers: Hashers, overlap: Overlap, earlier: Earlier) -> Self {
        let (equal_lines, equal_outlines) = Default::default();
        Self { judge, known: hashers.known, overlap, earlier, equal_lines, equal_outlines, saving: None }
    }

    pub async fn save_all(
        mut self,
        connection: &mut PgConnection,
        mut requests: Sorter<Request>,
        report: &mut Report,
    ) -> anyhow::Result<()> {
        let bar = progress::rows_bar("saving".to_owned(), Some(requests.pushed()));
        // A format may read a line's time in another zone than it was read in before.
        let margin = if self.judge.options.format.is_some() { ANY_ZONE } else { 0 };
        let saved = async {
            loop {
                let all = self.next_part(&mut requests)?;
                if all.ids.is_empty() {
                    return anyhow::Ok(());
                }
                bar.inc(all.ids.len() as u64);
                let lookup = self.known.look_up(connection, &all.ids, margin).await?;
                let new = self.sift(all, &lookup, report);
                if !new.ids.is_empty() {
                    self.save(new, report).await?;
                }
            }
        };
        let saved = saved.await;
        self.wait(report).await.and(saved)
    }

    fn next_part(&mut self, requests: &mut Sorter<Request>) -> anyhow::Result<Part> {
        let (mut part, mut bytes) = (Part::default(), 0);
        while (part.ids.len() as u64) < PART
            && bytes < PART_BYTES
            && let Some(request) = requests.pop()?
        {
            let (hour, hash) = (self.judge.screen.hour(request.second), request.id(self.equal_lines.add(request.hash)));
            part.ids.push(Id { hour, hash, outline: Some(request.outline) });
            bytes += request.size();
            part.requests.push(request);
        }
        Ok(part)
    }

    /// Leaves the ids to note, and the requests to count.
    fn sift(&mut self, all: Part, lookup: &Lookup, report: &mut Report) -> Part {
        let mut new = Part::default();
        for (id, request) in all.ids.into_iter().zip(all.requests) {
            let is_page_view = request.verdict.is_ok();
            let is_known = !lookup.new.contains(&id.hash)
                || self.equal_outlines.add(request.outline) < lookup.outlines[&request.outline];
            // If its hour has no page views, that has been purged since.
            let is_earlier =
                self.earlier.has_read(request.number) && (!is_page_view || self.overlap.can_be_claimed(id.hour));
            let skip = match self.overlap.closing(id.hour) {
                _ if is_known || is_earlier => Some(Skip::AlreadyImported),
                Some(Skip::CountedAnotherWay) if self.earlier.has_read_into(id.hour) => None,
                closing => closing,
            };
            if !is_known && (is_earlier || skip.is_none()) {
                new.ids.push(id);
                if is_page_view && (!is_earlier || self.overlap.claim(id.hour)) {
                    *new.logged.entry((id.hour, if is_earlier { CLAIMED } else { "" })).or_default() += 1;
                }
            }
            match skip {
                None => new.requests.push(request),
                Some(skip) if is_page_view => report.skip(skip, request.line),
                // The report has it under its own reason.
                Some(_) => {}
            }
        }
        new
    }

    async fn save(&mut self, Part { ids, mut requests, logged }: Part, report: &mut Report) -> anyhow::Result<()> {
        let screen = &self.judge.screen;
        let (ledger, site, known) = (screen.core.ledger.clone(), screen.site.reference(), self.known);
        // Within a second, only the log tells which of a visitor's pages came first.
        requests.sort_unstable_by_key(|request| request.line);
        let event_of = |request: Request| match request.verdict {
            Ok(page_view) => Some(self.judge.event(&page_view)),
            Err(skip) => Some(screen.refusal(channel::HITS, skip.status()?, request.second)),
        };
        let events: Vec<Event> = requests.into_iter().filter_map(event_of).collect();
        let count = |test: fn(&Event) -> bool| events.iter().filter(|event| test(event)).count() as u64;
        let counted = Counted { page_views: count(Event::is_counted), without_detail: count(lacks_detail) };
        let tallied = tally_events(&ledger, site, &events)?.with_logged(logged);
        drop(events);

        self.wait(report).await?;
        self.saving = Some(tokio::spawn(async move {
            let mut direct = begin_direct(&ledger, site).await?;
            // The lock on imports goes with its connection, so it cannot be trusted with this.
            let is_alone = known.look_up(&mut direct.transaction, &ids, 0).await?.new.len() == ids.len();
            ensure!(is_alone, "another import has counted some of its lines meanwhile; run the command again");
            known.record(&mut direct.transaction, &ids).await?;
            direct.merge(tallied).await?;
            direct.commit().await?;
            Ok(counted)
        }));
        Ok(())
    }

    async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        if let Some(saving) = self.saving.take() {
            let counted = saving.await??;
            report.counted += counted.page_views;
            report.without_detail += counted.without_detail;
        }
        Ok(())
    }
}
