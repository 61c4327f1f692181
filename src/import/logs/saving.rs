//! Takes a log's sorted requests in batches, drops those that were counted before, and saves the rest to Postgres.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;

use anyhow::ensure;
use sqlx::PgConnection;

use super::fingerprint::ImportedPrefix;
use super::page_view::Classifier;
use super::request::Request;
use crate::external_sort::ExternalSort;
use crate::import::background::{BackgroundSave, BatchReport};
use crate::import::overlap::{Overlap, REATTRIBUTED};
use crate::import::report::{Report, Skip};
use crate::import::seen_rows::{ANY_ZONE_MARGIN, Lookup, RowId, SeenRows};
use crate::import::transaction::{ImportTransaction, PreparedBatch};
use crate::import::{BATCH_BYTES, BATCH_ROWS};
use crate::ledger::Event;
use crate::{channel, progress};

/// Events are made and added up this many at a time, so that they stay in the processor's cache.
const PART_EVENTS: usize = 1024;

/// Saves one log. While Postgres saves one batch, the next is prepared.
pub struct Saver<'a> {
    classifier: Classifier<'a>,
    seen_rows: SeenRows,
    overlap: Overlap,
    prefix: ImportedPrefix,
    /// These two counters carry over between batches, because a batch can end in the middle of a run of equal lines.
    equal_lines: RepeatCounter<u64>,
    equal_fallback_hashes: RepeatCounter<u32>,
    background: BackgroundSave,
}

/// Counts consecutive repeats of a value.
#[derive(Default)]
struct RepeatCounter<T>(Option<(T, u64)>);

#[derive(Default)]
struct Batch {
    ids: Vec<RowId>,
    requests: Vec<Request>,
    /// The page views to add to the series `LOGGED`, by the hour's start and by whether they are reattributed.
    logged: BTreeMap<(i64, bool), i64>,
}

impl<T: PartialEq> RepeatCounter<T> {
    /// Returns how many equal values came directly before this one.
    fn add(&mut self, value: T) -> u64 {
        let before = self.0.take().filter(|(last, _)| *last == value).map_or(0, |(_, before)| before + 1);
        self.0 = Some((value, before));
        before
    }
}

impl<'a> Saver<'a> {
    pub fn new(classifier: Classifier<'a>, seen_rows: SeenRows, overlap: Overlap, prefix: ImportedPrefix) -> Self {
        let (equal_lines, equal_fallback_hashes, background) = Default::default();
        Self { classifier, seen_rows, overlap, prefix, equal_lines, equal_fallback_hashes, background }
    }

    pub async fn save_all(
        mut self,
        connection: &mut PgConnection,
        mut requests: ExternalSort<Request>,
        report: &mut Report,
    ) -> anyhow::Result<()> {
        let bar = progress::rows_bar("saving".to_owned(), Some(requests.pushed()));
        // With `--format`, a line's time may be read in another zone than when the line was first imported.
        let margin = if self.classifier.options.format.is_some() { ANY_ZONE_MARGIN } else { 0 };
        let saved = async {
            loop {
                let all = self.next_batch(&mut requests)?;
                if all.ids.is_empty() {
                    return anyhow::Ok(());
                }
                bar.inc(all.ids.len() as u64);
                let lookup = self.seen_rows.look_up(connection, &all.ids, margin).await?;
                let new = self.select_new(all, &lookup, report);
                if !new.ids.is_empty() {
                    self.save(new, report).await?;
                }
            }
        };
        let saved = saved.await;
        self.background.wait(report).await.and(saved)
    }

    fn next_batch(&mut self, requests: &mut ExternalSort<Request>) -> anyhow::Result<Batch> {
        let (mut batch, mut bytes) = (Batch::default(), 0);
        while (batch.ids.len() as u64) < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(request) = requests.pop()?
        {
            let hour = self.classifier.context.hour(request.second);
            let hash = request.id(self.equal_lines.add(request.hash));
            batch.ids.push(RowId { hour, hash, fallback_hash: Some(request.fallback_hash) });
            bytes += request.size();
            batch.requests.push(request);
        }
        Ok(batch)
    }

    /// Reduces a batch to the ids that must be recorded and the requests that must be counted. Reports the page views
    /// that it skips.
    fn select_new(&mut self, all: Batch, lookup: &Lookup, report: &mut Report) -> Batch {
        let mut new = Batch::default();
        for (id, request) in all.ids.into_iter().zip(all.requests) {
            let is_page_view = request.outcome.is_ok();
            // If the site has imported N lines with this fallback hash under other keys, then the first N such lines
            // with unknown ids are taken to be those lines.
            let is_seen = !lookup.new.contains(&id.hash)
                || self.equal_fallback_hashes.add(request.fallback_hash)
                    < lookup.under_other_keys[&request.fallback_hash];
            // A line in the imported prefix was counted before. But if its hour has no page views, the hour has been
            // purged since, and the line counts again.
            let is_in_prefix =
                self.prefix.contains(request.number) && (!is_page_view || self.overlap.can_reattribute(id.hour));
            let skip = match self.overlap.skip_reason(id.hour) {
                _ if is_seen || is_in_prefix => Some(Skip::AlreadyImported),
                Some(Skip::CountedAnotherWay) if self.prefix.reaches_into(id.hour) => None,
                overlap_reason => overlap_reason,
            };
            if !is_seen && (is_in_prefix || skip.is_none()) {
                new.ids.push(id);
                if is_page_view && (!is_in_prefix || self.overlap.reattribute(id.hour)) {
                    *new.logged.entry((id.hour, is_in_prefix)).or_default() += 1;
                }
            }
            match skip {
                None => new.requests.push(request),
                Some(skip) if is_page_view => report.skip(skip, request.line),
                // The line is no page view, and was reported with its own reason when it was read.
                Some(_) => {}
            }
        }
        new
    }

    async fn save(&mut self, Batch { ids, mut requests, logged }: Batch, report: &mut Report) -> anyhow::Result<()> {
        let context = &self.classifier.context;
        let (ledger, site, seen_rows) = (context.core.ledger.clone(), context.site.reference(), self.seen_rows);
        // Restores the log's order, which is all that tells which of a visitor's pages came first within a second.
        requests.sort_by_cached_key(|request| request.line);
        let (prepared, batch_report) = self.prepare(&requests)?;
        let key = |is_reattributed| if is_reattributed { REATTRIBUTED } else { "" };
        let prepared = prepared.with_logged(logged.into_iter().map(|((hour, kind), count)| (hour, key(kind), count)));

        let save = async move {
            let mut transaction = ImportTransaction::begin(&ledger, site).await?;
            // The ids are checked again under the site's lock. The import lock is not enough, because it is lost if its
            // connection breaks.
            let are_all_new = seen_rows.look_up(&mut transaction.postgres, &ids, 0).await?.new.len() == ids.len();
            ensure!(are_all_new, "another import has counted some of its lines meanwhile; run the command again");
            seen_rows.record(&mut transaction.postgres, &ids).await?;
            transaction.merge(prepared).await?;
            transaction.commit().await?;
            Ok(batch_report)
        };
        drop(requests);
        self.background.start(report, save).await
    }

    /// A second thread makes the events while this one adds them up.
    fn prepare(&self, requests: &[Request]) -> anyhow::Result<(PreparedBatch, BatchReport)> {
        let (classifier, context) = (&self.classifier, &self.classifier.context);
        let event_of = |request: &Request| match &request.outcome {
            Ok(page_view) => Some(classifier.event(page_view)),
            Err(skip) => Some(context.uncounted_event(channel::HITS, skip.status()?, request.second)),
        };
        let (sender, parts) = mpsc::sync_channel::<Vec<Event>>(2);
        let mut report = BatchReport::new(Vec::new());
        let prepared = thread::scope(|scope| {
            scope.spawn(move || {
                let mut made = requests.chunks(PART_EVENTS).map(|part| part.iter().filter_map(event_of).collect());
                made.all(|events| sender.send(events).is_ok());
            });
            let parts = parts.into_iter().inspect(|events| report.add(events));
            PreparedBatch::of_events(&context.core.ledger, context.site.reference(), parts)
        })?;
        Ok((prepared, report))
    }
}
