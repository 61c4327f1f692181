//! Moves every row of a site to its date in another time zone, a batch of chunks at a time.
//!
//! The intake's counts move with the rows, so a date that had all of its detail gives it to dates that have all of
//! theirs. What a date lacks stays with that date, and puts the dates that now share its hours in doubt.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::batch::Batch;
use super::builder::TableBuilder;
use super::chunks::{ChunkMeta, NewChunk};
use super::columns::Columns;
use super::coverage::{IN_DOUBT, missing_rows};
use super::records::StoredRecord;
use super::table::Table;
use super::{ALL_DATES, chunks};
use crate::cpu_pool::run_blocking;
use crate::error::Result;
use crate::ledger::{Merge, Series, SiteRef, Status, Tally, tallies};
use crate::stores::Transaction;
use crate::time::{Range, Step, Zone, ZoneChange, date_of, start_of};
use crate::{channel, series};

/// The offsets of all zones are multiples of this.
const QUARTER_HOUR: i64 = 900;

/// When a site's rows happened, for cutting its tallies anew.
#[derive(Default)]
pub struct MovedRows {
    /// For each date that had rows, how many of them each date has now. A date is given as its start in the new zone.
    pub by_day: BTreeMap<i64, BTreeMap<i64, RowCount>>,
    /// By the start of their quarter of an hour.
    page_views: BTreeMap<i64, i64>,
}

#[derive(Clone, Copy, Default)]
pub struct RowCount {
    pub page_views: i64,
    pub events: i64,
}

/// The rows of one chunk that fall on one new date.
struct Part {
    day: Range,
    date: NaiveDate,
    builder: TableBuilder,
    count: RowCount,
}

/// `site` has the new zone, and the ledger has moved its daily tallies there. The caller holds the site's lock.
pub async fn change_zone(transaction: &mut Transaction, site: SiteRef, change: ZoneChange) -> Result<MovedRows> {
    let mut chunks = chunks::list(transaction, site.id, &ALL_DATES).await?;
    let mut missing = missing_rows(transaction, site, Range::ALL, &chunks).await?;
    missing.retain(|_, rows| *rows != 0);
    // Two dates' chunks meet on each new date, and merging needs the narrower ones to be the older.
    chunks.sort_by_key(|chunk| (Reverse(chunk.shard.bits), chunk.arrival));
    let mut rows = MovedRows::default();
    for batch in Batch::split(&chunks) {
        rows = move_chunks(transaction, site, batch, rows).await?;
    }
    let mut intake = rows.intake_changes();
    for date in missing.keys() {
        let in_doubt = days_in_doubt(transaction, site, change, *date, &rows).await?;
        let were_complete = in_doubt.into_iter().filter(|day| !missing.contains_key(&date_of(*day, site.zone)));
        intake.extend(were_complete.map(|day| count_of(day, IN_DOUBT.to_owned(), 1)));
    }
    let mut merge = Merge::default();
    merge.add(Series::INTAKE, &intake, |day| day);
    merge.write(transaction, site.id).await?;
    tallies::delete_zeros(transaction, site.id, Series::INTAKE).await?;
    Ok(rows)
}

/// Replaces each chunk with one for each new date of its rows.
async fn move_chunks(
    transaction: &mut Transaction,
    site: SiteRef,
    batch: &[ChunkMeta],
    mut rows: MovedRows,
) -> Result<MovedRows> {
    let fetched = Batch::fetch(transaction, batch, Columns::all()).await?;
    let (new_chunks, rows) = run_blocking(move || {
        let mut new_chunks = Vec::new();
        for decoded in fetched.tables() {
            let (chunk, table) = decoded?;
            for part in rows.split(&table, chunk.date, site.zone) {
                new_chunks.push(NewChunk::of(part.date, chunk.shard, &part.builder.finish())?);
            }
        }
        Ok((new_chunks, rows))
    })
    .await?;
    for new_chunk in &new_chunks {
        chunks::insert_chunk(transaction, site.id, new_chunk, None).await?;
    }
    chunks::remove(transaction, &Vec::from_iter(batch.iter().map(|chunk| chunk.id))).await?;
    Ok(rows)
}

/// The starts of the other days on which the rows that `date` lacks may fall.
async fn days_in_doubt(
    transaction: &mut Transaction,
    site: SiteRef,
    change: ZoneChange,
    date: NaiveDate,
    rows: &MovedRows,
) -> Result<Vec<i64>> {
    let day = Range::around(start_of(date, site.zone), Step::Day, site.zone);
    let intake = tallies::select(transaction, site.id, Series::INTAKE, day).await?;
    let events_key = channel::EVENTS.intake_key(Status::Counted);
    let events: i64 = intake.iter().filter(|tally| tally.key == events_key).map(|tally| tally.count).sum();
    let with_rows: i64 = rows.by_day.get(&day.from).into_iter().flatten().map(|(_, count)| count.events).sum();
    let (old_day, mut in_doubt) = (change.old_day(day.from), Vec::new());
    for other in old_day.buckets(Step::Day, site.zone).filter(|other| *other != day.from).collect::<Vec<_>>() {
        // Page views have their hours, so it shows whether those of the shared hours have their rows. Events do not.
        let from = Step::Hour.floor(other.max(old_day.from), change.old);
        let to = Step::Hour.ceil(Step::Day.next(other, site.zone).min(old_day.to), change.old);
        let shared = Range { from, to };
        if events != with_rows
            || tallies::sum(transaction, site.id, series::TRAFFIC, shared).await? != rows.page_views_in(shared)
        {
            in_doubt.push(other);
        }
    }
    Ok(in_doubt)
}

fn count_of(day: i64, key: String, count: i64) -> Tally {
    Tally { bucket: day, key, count, sketches: [None, None] }
}

impl MovedRows {
    /// The range must be whole quarters of an hour.
    pub fn page_views_in(&self, range: Range) -> i64 {
        self.page_views.range(range.from..range.to).map(|(_, count)| count).sum()
    }

    /// Sorts a table of `date` by the dates of `zone`, and notes where its rows go.
    fn split(&mut self, table: &Table, date: NaiveDate, zone: Zone) -> Vec<Part> {
        let mut parts: Vec<Part> = Vec::new();
        for StoredRecord { device, identity, record, .. } in table.records(date) {
            let at = record.at_millis.div_euclid(1000);
            let position = parts.iter().position(|part| part.day.contains(at)).unwrap_or_else(|| {
                let (day, date) = (Range::around(at, Step::Day, zone), date_of(at, zone));
                parts.push(Part { day, date, builder: TableBuilder::default(), count: RowCount::default() });
                parts.len() - 1
            });
            let Part { date, builder, count, .. } = &mut parts[position];
            builder.add_record(device, identity, (record.at_millis - Table::origin(*date)) as u32, &record);
            match record.engagement {
                Some(_) => {}
                None if record.is_page_view() => {
                    count.page_views += 1;
                    *self.page_views.entry(at - at.rem_euclid(QUARTER_HOUR)).or_default() += 1;
                }
                None => count.events += 1,
            }
        }
        for part in &mut parts {
            if table.has_unknown_senders {
                part.builder.mark_senders_unknown();
            }
            let count = self.by_day.entry(start_of(date, zone)).or_default().entry(part.day.from).or_default();
            count.page_views += part.count.page_views;
            count.events += part.count.events;
        }
        parts
    }

    /// What to add to the intake, so that it counts each row under its new date.
    fn intake_changes(&self) -> Vec<Tally> {
        let mut changes = Vec::new();
        for (&from, parts) in &self.by_day {
            for (&to, count) in parts.iter().filter(|(to, _)| **to != from) {
                for (channel, moved) in [(channel::HITS, count.page_views), (channel::EVENTS, count.events)] {
                    let key = channel.intake_key(Status::Counted);
                    changes.extend([count_of(from, key.clone(), -moved), count_of(to, key, moved)]);
                }
            }
        }
        changes
    }
}
