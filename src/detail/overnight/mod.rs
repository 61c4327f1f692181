//! Joins the runs that cross midnight.
//!
//! Chunks hold calendar dates, so such a run is stored in two parts. The few devices that may have one are left out
//! of their day's table. Their rows of that day and the next are cut together, and the runs that begin on the first day
//! make a small table of their own. The next day then starts after the rows that those runs have taken.

mod edges;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::{Days, NaiveDate, NaiveTime, TimeDelta};

use self::edges::Crossing;
use super::MAX_CHUNK_SIZE;
use super::builder::{TableBuilder, TablePart};
use super::cache::DerivedKey;
use super::columns::Columns;
use super::job::DayPart;
use super::partitions::plans;
use super::runs::Night;
use super::scan_days::{DayScan, MAX_PARTITION_BYTES, visitor_too_large};
use super::shard::Shard;
use super::snapshot::DetailSnapshot;
use super::stored_table::StoredTable;
use super::table::Table;
use crate::error::Result;
use crate::time::{DAY, Zone, first_instant, start_of};

const DAY_MILLIS: u32 = DAY as u32 * 1000;
/// The approximate memory of a table beside its lists, which is for its many columns.
const BYTES_PER_TABLE: usize = 6 << 10;

/// For each device, in order, how many of a day's first rows belong to a run of the day before.
pub type TakenRows = Vec<(u64, usize)>;

/// One date's runs of the devices that are on the site at either of its midnights.
pub struct Overnight {
    /// In rising order. `table` replaces all of their rows in the day's own table.
    pub devices: Vec<u64>,
    pub table: Arc<StoredTable>,
    /// Of the next day.
    pub taken: TakenRows,
    /// Whether `taken` can depend on the rows that the day before has taken.
    depends_on_day_before: bool,
}

impl DetailSnapshot {
    /// The date from which days must be joined in turn to get `first` right, and the rows of it that are taken.
    pub(super) async fn lead_in(&mut self, first: NaiveDate, columns: &Columns) -> Result<(NaiveDate, TakenRows)> {
        let mut date = first;
        loop {
            let before = date - Days::new(1);
            self.list(&(before..=date)).await?;
            if !self.days.contains_key(&before) {
                return Ok((date, TakenRows::new()));
            }
            let overnight = self.overnights(&[before], TakenRows::new(), columns).await?.remove(0);
            if !overnight.depends_on_day_before {
                return Ok((date, overnight.taken.clone()));
            }
            date = before;
        }
    }

    /// One for each of these dates, which must be consecutive among those that have rows. `taken` is of the first.
    pub(super) async fn overnights(
        &mut self,
        dates: &[NaiveDate],
        mut taken: TakenRows,
        columns: &Columns,
    ) -> Result<Vec<Arc<Overnight>>> {
        let mut found: Vec<Arc<Overnight>> = Vec::new();
        while let Some(&date) = dates.get(found.len()) {
            let Some(cached) = self.cache.get::<Overnight>(self.overnight_key(date, &taken)) else {
                found.extend(self.join_nights(&dates[found.len()..], taken, columns).await?);
                break;
            };
            taken.clone_from(&cached.taken);
            found.push(cached);
        }
        Ok(found)
    }

    fn overnight_key(&self, date: NaiveDate, taken: &TakenRows) -> DerivedKey {
        self.derived_key(("overnight", date, taken), date..=date + Days::new(1))
    }

    async fn join_nights(
        &mut self,
        dates: &[NaiveDate],
        mut taken: TakenRows,
        columns: &Columns,
    ) -> Result<Vec<Arc<Overnight>>> {
        let zone = self.snapshot.site.zone;
        let read = self.dates_with_rows(dates[0]..=dates[dates.len() - 1] + Days::new(1));
        let crossings = self.crossings(dates).await?;

        let mut wanted = BTreeMap::from([(dates[0], Vec::from_iter(taken.iter().map(|(device, _)| *device)))]);
        for (date, Crossing { devices, .. }) in dates.iter().zip(&crossings) {
            for date in [*date, *date + Days::new(1)] {
                wanted.entry(date).or_default().extend(devices);
            }
        }
        // A table with all columns serves every query, but all that a busy device has sent may not fit in memory.
        let has_all_columns = !read.iter().any(|date| self.has_busy_device(*date));
        let columns = if has_all_columns { Columns::all() } else { columns.clone().for_cutting_runs() };
        let rows = Arc::new(self.rows_of_devices(wanted, columns.clone()).await?);

        let mut overnights = Vec::new();
        for (&date, crossing) in dates.iter().zip(crossings) {
            let (key, rows, columns) = (self.overnight_key(date, &taken), rows.clone(), columns.clone());
            let (cache, site) = (self.cache.clone(), self.snapshot.site.id);
            let store = move |table: Table, columns: &Columns| StoredTable::of(&cache, site, table, columns);
            let overnight =
                self.run_blocking(move || join(date, zone, &rows, &taken, &crossing, &columns, store)).await?;
            taken = overnight.taken.clone();
            overnights.push(if has_all_columns || overnight.devices.is_empty() {
                let bytes = overnight.table.bytes() + size_of_val(&overnight.devices[..]) + BYTES_PER_TABLE;
                self.cache.keep(key, bytes, overnight)
            } else {
                Arc::new(overnight)
            });
        }
        Ok(overnights)
    }

    fn has_busy_device(&self, date: NaiveDate) -> bool {
        let sizes = plans(&self.days[&date].chunks, Shard::ALL).into_iter().map(|plan| plan.size_in_rows());
        sizes.max().is_some_and(|size| size > MAX_CHUNK_SIZE)
    }

    /// Copies all that these devices have on each date. Copying comes before combining, since they are few.
    async fn rows_of_devices(
        &mut self,
        mut wanted: BTreeMap<NaiveDate, Vec<u64>>,
        columns: Columns,
    ) -> Result<BTreeMap<NaiveDate, Table>> {
        wanted.retain(|_, devices| !devices.is_empty());
        let whole = |devices: Vec<u64>| BTreeSet::from_iter(devices).into_iter().map(|device| (device, 0)).collect();
        let wanted: BTreeMap<NaiveDate, Vec<(u64, usize)>> =
            wanted.into_iter().map(|(date, all)| (date, whole(all))).collect();
        let scan = DayScan { by_chunk: true, ..DayScan::of(wanted.keys().copied().collect(), columns.clone()) };
        let spent: BTreeMap<NaiveDate, AtomicUsize> = wanted.keys().map(|date| (*date, 0.into())).collect();
        let copied = columns.clone();
        let copy = move |DayPart { date, table, arrival, .. }: DayPart| {
            let mut builder = TableBuilder::default();
            builder.add_table(table, TablePart { devices: Some(&wanted[&date]), ..TablePart::WHOLE }, &copied);
            let bytes = builder.peak_bytes();
            let fits = spent[&date].fetch_add(bytes, Ordering::Relaxed) + bytes <= MAX_PARTITION_BYTES;
            if fits { Ok((date, arrival, builder.finish())) } else { Err(visitor_too_large(date)) }
        };
        let mut parts = self.collect_days(scan, copy).await?.into_iter().collect::<Result<Vec<_>>>()?;
        parts.sort_by_key(|(date, arrival, _)| (*date, *arrival));
        let mut days: BTreeMap<NaiveDate, Vec<Table>> = BTreeMap::new();
        parts.into_iter().for_each(|(date, _, table)| days.entry(date).or_default().push(table));
        self.run_blocking(move || Ok(days.into_iter().map(|(date, parts)| (date, combined(parts, &columns))).collect()))
            .await
    }
}

fn combined(parts: Vec<Table>, columns: &Columns) -> Table {
    <[Table; 1]>::try_from(parts).map_or_else(
        |parts| {
            let mut builder = TableBuilder::default();
            parts.into_iter().for_each(|part| builder.add_table(&part, TablePart::WHOLE, columns));
            builder.finish()
        },
        |[only]| only,
    )
}

/// `taken` are the rows of `date` that the day before has taken.
fn join(
    date: NaiveDate,
    zone: Zone,
    rows: &BTreeMap<NaiveDate, Table>,
    taken: &TakenRows,
    &Crossing { devices: ref crossing, depends_on_day_before }: &Crossing,
    columns: &Columns,
    store: impl FnOnce(Table, &Columns) -> Result<StoredTable>,
) -> Result<Overnight> {
    let tomorrow = date + Days::new(1);
    let tables_of = |wanted: NaiveDate| rows.get(&wanted).into_iter();
    let of_next_day: Vec<(u64, usize)> = crossing.iter().map(|device| (*device, 0)).collect();
    // A later entry replaces an earlier one of the same device.
    let skipped: BTreeMap<u64, usize> = of_next_day.iter().chain(taken).copied().collect();
    let of_today = Vec::from_iter(skipped.clone());
    let today = TablePart { devices: Some(&of_today), ..TablePart::WHOLE };
    let next_day = TablePart { devices: Some(&of_next_day), later_by: DAY_MILLIS, ..TablePart::WHOLE };
    let mut builder = TableBuilder::default();
    tables_of(date).for_each(|table| builder.add_table(table, today, columns));
    tables_of(tomorrow).for_each(|table| builder.add_table(table, next_day, columns));
    if builder.peak_bytes() > MAX_PARTITION_BYTES {
        return Err(visitor_too_large(date));
    }

    let in_table = |seconds: i64| (seconds * 1000 - Table::origin(date)) as u32;
    let noon = first_instant(tomorrow.and_time(NaiveTime::MIN) + TimeDelta::hours(12), zone);
    // If the zone's rules have changed, a date can have rows past its midnight. They must stay.
    let last_row =
        tables_of(date).flat_map(|table| (0..table.run_count()).map(|run| table.last_time(run))).max().unwrap_or(0);
    let midnight = in_table(start_of(tomorrow, zone)).max(last_row + 1);
    let table = builder.finish_before(Night { midnight, noon: in_table(noon) });

    let newly_taken = |&device: &u64| {
        let of_today: usize = tables_of(date).map(|table| table.row_count_of(device)).sum();
        let count = table.row_count_of(device) + skipped[&device] - of_today;
        (count > 0).then_some((device, count))
    };
    let taken = crossing.iter().filter_map(newly_taken).collect();
    let table = if skipped.is_empty() { StoredTable::default() } else { store(table, columns)? };
    Ok(Overnight { devices: skipped.into_keys().collect(), taken, table: table.into(), depends_on_day_before })
}
