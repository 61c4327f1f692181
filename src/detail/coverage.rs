//! Finds the dates that have all of their detail.
//!
//! A date is complete if it has as many rows as the [intake](Series::INTAKE) counted hits and events, less those of
//! erased people. So a gap is found whatever its cause: a setting, expiry, an import or damage.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::{Days, NaiveDate};

use super::chunks;
use super::chunks::ChunkMeta;
use super::senders::VisitorGrouping;
use crate::channel;
use crate::error::Result;
use crate::imported::Imported;
use crate::ledger::{Series, SiteRef, Snapshot, Status};
use crate::record::{ERASED, WITHOUT_DETAIL};
use crate::stores::Transaction;
use crate::time::{Range, Step, Zone, date_of};

/// A key of the intake. It marks a date that a change of time zone has given hours of a date with a gap.
pub(super) const IN_DOUBT: &str = "detail_in_doubt";

pub struct Coverage {
    /// The saved chunks of the dates that have not expired.
    pub chunks: Vec<ChunkMeta>,
    /// For each date with a hit or event, whether the date is complete.
    dates: BTreeMap<NaiveDate, bool>,
    pub imported: Imported,
}

impl Coverage {
    /// The snapshot must hold the unsaved intake of `days`. Dates before `first_kept` have expired; with `None`, all
    /// dates have.
    pub async fn of(snapshot: &mut Snapshot, days: Range, first_kept: Option<NaiveDate>) -> Result<Self> {
        let SiteRef { id, zone, .. } = snapshot.site;
        let is_kept = |date: NaiveDate| first_kept.is_some_and(|first| date >= first);
        let mut chunks = chunks::list(&mut snapshot.transaction, id, &dates_of(days, zone)).await?;
        chunks.retain(|chunk| is_kept(chunk.date));

        let counted_keys = counted_keys();
        let intake = saved_intake(&mut snapshot.transaction, snapshot.site, days).await?;
        let in_doubt: Vec<NaiveDate> =
            intake.iter().filter(|(_, day)| day.is_in_doubt).map(|(date, _)| *date).collect();
        let missing = without_rows(intake, &chunks);
        let mut dates: BTreeMap<NaiveDate, bool> = missing.into_iter().map(|(date, rows)| (date, rows == 0)).collect();
        dates.extend(in_doubt.into_iter().map(|date| (date, false)));
        for tally in snapshot.unsaved(Series::INTAKE).filter(|tally| days.contains(tally.bucket)) {
            let date = date_of(tally.bucket, zone);
            if tally.key == WITHOUT_DETAIL {
                dates.insert(date, false);
            } else if counted_keys.contains(&tally.key) {
                dates.entry(date).or_insert(is_kept(date));
            }
        }
        let imported = Imported::of(snapshot, days).await?;
        dates.extend(imported.days().map(|day| (date_of(day, zone), false)));
        Ok(Self { chunks, dates, imported })
    }

    pub fn last_date_with_a_gap(&self) -> Option<NaiveDate> {
        self.dates.iter().rfind(|(_, is_complete)| !**is_complete).map(|(date, _)| *date)
    }

    /// The last date that has a gap, or whose rows cannot be grouped as `visitors` asks.
    fn last_unusable_date(&self, visitors: VisitorGrouping) -> Option<NaiveDate> {
        let is_unknown = |chunk: &&ChunkMeta| visitors == VisitorGrouping::BySender && chunk.has_unknown_senders;
        self.last_date_with_a_gap().max(self.chunks.iter().rfind(is_unknown).map(|chunk| chunk.date))
    }
}

/// Describes a range in which some day lacks detail.
pub struct Gap {
    pub has_imported_days: bool,
    /// The date after the site's last gap, which may lie after the range.
    pub detail_from: NaiveDate,
    /// Whether there are hits or events from `detail_from` on.
    pub has_later_rows: bool,
}

/// Extends `days` through tomorrow, because a caller's clock may be a little ahead, and so past midnight.
pub fn days_to_check(days: Range, now: i64, zone: Zone) -> Range {
    Range { to: days.to.max(Step::Day.next(Step::Day.next(now, zone), zone)), ..days }
}

/// `None` if all of `days` have detail. The snapshot must hold the unsaved intake of [`days_to_check`].
pub async fn find_gap(
    snapshot: &mut Snapshot,
    days: Range,
    first_kept: NaiveDate,
    now: i64,
    visitors: VisitorGrouping,
) -> Result<Option<Gap>> {
    let in_range = Coverage::of(snapshot, days, Some(first_kept)).await?;
    let Some(last_in_range) = in_range.last_unusable_date(visitors) else { return Ok(None) };
    let later_days = Range { from: days.to, ..days_to_check(days, now, snapshot.site.zone) };
    let later = Coverage::of(snapshot, later_days, Some(first_kept)).await?;
    let last = later.last_unusable_date(visitors).unwrap_or(last_in_range);
    Ok(Some(Gap {
        has_imported_days: in_range.imported.has_totals_in(days),
        detail_from: last + Days::new(1),
        has_later_rows: in_range.dates.keys().chain(later.dates.keys()).any(|date| *date > last),
    }))
}

/// The first date from which every hit and event has a row that can be grouped as `visitors` asks. The snapshot must
/// hold all of the unsaved intake.
pub async fn first_date_of_detail(
    snapshot: &mut Snapshot,
    first_kept: NaiveDate,
    now: i64,
    visitors: VisitorGrouping,
) -> Result<NaiveDate> {
    let zone = snapshot.site.zone;
    let days = days_to_check(Range { to: now, ..Range::ALL }, now, zone);
    let coverage = Coverage::of(snapshot, days, Some(first_kept)).await?;
    let after_gap = coverage.last_unusable_date(visitors).and_then(|date| date.succ_opt());
    Ok(after_gap.or(coverage.dates.into_keys().next()).unwrap_or(date_of(now, zone)))
}

pub fn dates_of(days: Range, zone: Zone) -> RangeInclusive<NaiveDate> {
    date_of(days.from, zone)..=date_of(days.to - 1, zone)
}

fn counted_keys() -> [String; 2] {
    [channel::HITS, channel::EVENTS].map(|channel| channel.intake_key(Status::Counted))
}

/// For each date with a saved hit or event, how many of them have no row in `chunks`.
pub(super) async fn missing_rows(
    transaction: &mut Transaction,
    site: SiteRef,
    days: Range,
    chunks: &[ChunkMeta],
) -> Result<BTreeMap<NaiveDate, i64>> {
    Ok(without_rows(saved_intake(transaction, site, days).await?, chunks))
}

fn without_rows(intake: BTreeMap<NaiveDate, DayIntake>, chunks: &[ChunkMeta]) -> BTreeMap<NaiveDate, i64> {
    let mut missing: BTreeMap<NaiveDate, i64> =
        intake.into_iter().filter_map(|(date, day)| Some((date, day.rows?))).collect();
    for chunk in chunks {
        *missing.entry(chunk.date).or_default() -= chunk.rows();
    }
    missing
}

#[derive(Default)]
struct DayIntake {
    /// Its hits and events, less the erased ones. `None` if it has never had any.
    rows: Option<i64>,
    is_in_doubt: bool,
}

async fn saved_intake(
    transaction: &mut Transaction,
    site: SiteRef,
    days: Range,
) -> Result<BTreeMap<NaiveDate, DayIntake>> {
    let starts = days.stored_starts(Step::Day, site.zone);
    // One row of arrays costs far less to send and to decode than a row for each day.
    let (buckets, keys, counts): (Vec<i64>, Vec<String>, Vec<i64>) = sqlx::query_as(
        "SELECT coalesce(array_agg(bucket), '{}'), coalesce(array_agg(key), '{}'), coalesce(array_agg(count), '{}')
         FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5 AND key = ANY($6)",
    )
    .bind(site.id)
    .bind(Series::INTAKE.id)
    .bind(Series::INTAKE.step.code())
    .bind(starts.from)
    .bind(starts.to)
    .bind([&counted_keys()[..], &[ERASED, IN_DOUBT].map(str::to_owned)].concat())
    .fetch_one(&mut **transaction)
    .await?;
    let mut intake = BTreeMap::<NaiveDate, DayIntake>::new();
    for ((start, key), count) in buckets.into_iter().zip(keys).zip(counts) {
        let day = intake.entry(date_of(Step::Day.current_start(start, site.zone), site.zone)).or_default();
        match key.as_str() {
            IN_DOUBT => day.is_in_doubt = true,
            ERASED => *day.rows.get_or_insert(0) -= count,
            _ => *day.rows.get_or_insert(0) += count,
        }
    }
    Ok(intake)
}
