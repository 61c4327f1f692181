//! Finds the devices whose runs may cross a midnight. A few too many do no harm.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{Days, NaiveDate};
use foldhash::HashMap;

use crate::detail::VISIT_TIMEOUT_MILLIS;
use crate::detail::columns::{Column, Columns};
use crate::detail::job::DayPart;
use crate::detail::runs::CAMPAIGN_DIMENSIONS;
use crate::detail::scan_days::DayScan;
use crate::detail::snapshot::DetailSnapshot;
use crate::detail::table::Table;
use crate::error::Result;
use crate::time::{Zone, start_of};

const TIMEOUT: i64 = VISIT_TIMEOUT_MILLIS as i64;
const RECENT_DAYS: usize = 3;
const BYTES_PER_DEVICE: usize = 32;

/// The midnight at the end of one date.
#[derive(Default)]
pub struct Crossing {
    /// The devices whose rows or reports of the next day may belong to a run of this date, in rising order.
    pub devices: Vec<u64>,
    /// Whether the runs at this midnight can depend on those at the midnight before.
    pub depends_on_day_before: bool,
}

/// The devices at the edges of one day. Times are Unix milliseconds.
#[derive(Default)]
struct Edges {
    /// The first row of each device that has one just after midnight.
    earliest: Vec<(u64, i64)>,
    /// The last row or report of each device that has one just before the next midnight.
    latest: HashMap<u64, i64>,
    /// Devices with a report whose page view is not on this day.
    orphans: Vec<u64>,
    /// Whether a device with a campaign never pauses. Only then do the night before's runs affect the next night's.
    has_endless_campaign: bool,
}

impl DetailSnapshot {
    /// One for each of these dates.
    pub(super) async fn crossings(&mut self, dates: &[NaiveDate]) -> Result<Vec<Crossing>> {
        let next = |date: &NaiveDate| *date + Days::new(1);
        let evenings: Vec<NaiveDate> =
            dates.iter().copied().filter(|date| self.days.contains_key(&next(date))).collect();
        let mut edges = self.edges_of_whole_days(&evenings).await?;
        // A morning's edges can be read chunk by chunk. That spares combining today, which changes all the time.
        let mornings = evenings.iter().map(next).filter(|date| !edges.contains_key(date)).collect();
        edges.extend(self.edges(mornings, true).await?.into_iter().map(|(date, edges)| (date, Arc::new(edges))));

        let orphans = evenings.iter().map(|date| (*date, edges[&next(date)].orphans.clone())).collect();
        let mut orphans = self.present_devices(orphans).await?;
        let crossing = |date: &NaiveDate| {
            let Some((evening, morning)) = edges.get(date).zip(edges.get(&next(date))) else {
                return Crossing::default();
            };
            let goes_on =
                |(device, first): &&(u64, i64)| evening.latest.get(device).is_some_and(|last| first - last <= TIMEOUT);
            let mut devices = orphans.remove(date).unwrap_or_default();
            devices.extend(morning.earliest.iter().filter(goes_on).map(|(device, _)| *device));
            devices.sort_unstable();
            devices.dedup();
            Crossing { devices, depends_on_day_before: evening.has_endless_campaign }
        };
        Ok(dates.iter().map(crossing).collect())
    }

    async fn edges_of_whole_days(&mut self, dates: &[NaiveDate]) -> Result<BTreeMap<NaiveDate, Arc<Edges>>> {
        let key = |detail: &Self, date: NaiveDate| detail.derived_key(("edges", date), date..=date);
        let cached = |date: &NaiveDate| Some((*date, self.cache.get(key(self, *date))?));
        let mut days: BTreeMap<NaiveDate, Arc<Edges>> = dates.iter().filter_map(cached).collect();
        let missing = dates.iter().copied().filter(|date| !days.contains_key(date)).collect();
        for (date, edges) in self.edges(missing, false).await? {
            let bytes = BYTES_PER_DEVICE * (edges.earliest.len() + edges.latest.len() + edges.orphans.len());
            let edges = Arc::new(edges);
            // Only the last days change so often that their nights are joined again.
            if dates.len() <= RECENT_DAYS {
                self.cache.keep::<Edges>(key(self, date), bytes, edges.clone());
            }
            days.insert(date, edges);
        }
        Ok(days)
    }

    /// Read `by_chunk`, only `earliest` and `orphans` hold, and they may have more devices.
    async fn edges(&mut self, dates: Vec<NaiveDate>, by_chunk: bool) -> Result<BTreeMap<NaiveDate, Edges>> {
        let columns = Columns::default().with([Column::Devices, Column::Times, Column::Reports]);
        let columns = if by_chunk { columns } else { columns.with(CAMPAIGN_DIMENSIONS.map(Column::Text)) };
        let (scan, zone) = (DayScan { by_chunk, ..DayScan::of(dates, columns) }, self.snapshot.site.zone);
        let mut days: BTreeMap<NaiveDate, Edges> = BTreeMap::new();
        for (date, part) in self.collect_days(scan, move |part| (part.date, Edges::of(&part, zone))).await? {
            let day = days.entry(date).or_default();
            day.earliest.extend(part.earliest);
            day.latest.extend(part.latest);
            day.orphans.extend(part.orphans);
            day.has_endless_campaign |= part.has_endless_campaign;
        }
        Ok(days)
    }

    /// Of each date's devices, those that have a row on it.
    pub(in crate::detail) async fn present_devices(
        &mut self,
        mut wanted: BTreeMap<NaiveDate, Vec<u64>>,
    ) -> Result<BTreeMap<NaiveDate, Vec<u64>>> {
        wanted.retain(|_, devices| !devices.is_empty());
        let scan = DayScan::of(wanted.keys().copied().collect(), Columns::default().with([Column::Devices]));
        let find = move |DayPart { date, table, .. }: DayPart| {
            let is_present = |device: &u64| table.devices.binary_search(device).is_ok();
            (date, wanted[&date].iter().copied().filter(is_present).collect::<Vec<u64>>())
        };
        let mut present: BTreeMap<NaiveDate, Vec<u64>> = BTreeMap::new();
        for (date, devices) in self.collect_days(DayScan { by_chunk: true, ..scan }, find).await? {
            present.entry(date).or_default().extend(devices);
        }
        Ok(present)
    }
}

impl Edges {
    fn of(part: &DayPart, zone: Zone) -> Self {
        let (table, origin) = (part.table, Table::origin(part.date));
        let [start, end] = [0, 1].map(|days| start_of(part.date + Days::new(days), zone) * 1000);
        let mut edges = Self::default();
        // The time of each run's last row or report.
        let mut ends: Vec<u32> = (0..table.run_count()).map(|run| table.last_time(run)).collect();
        for report in table.placed_reports().filter(|report| part.has(report.device)) {
            match report.run {
                Some(run) => ends[run] = ends[run].max(report.time),
                None => edges.orphans.push(report.device),
            }
        }
        edges.orphans.dedup();
        let runs = table.runs_in(part.shard);
        let mut next = runs.start;
        for of_device in table.devices[runs].chunk_by(u64::eq) {
            let (device, runs) = (of_device[0], next..next + of_device.len());
            next = runs.end;
            if !part.has(device) {
                continue;
            }
            let first = origin + i64::from(table.starts[runs.start]);
            let last = origin + i64::from(ends[runs.clone()].iter().copied().fold(0, u32::max));
            let (is_early, is_late) = (first <= start + TIMEOUT, last >= end - TIMEOUT);
            edges.earliest.extend(is_early.then_some((device, first)));
            edges.latest.extend(is_late.then_some((device, last)));
            edges.has_endless_campaign |= is_early && is_late && is_endless_campaign(table, runs, &ends);
        }
        edges
    }
}

fn is_endless_campaign(table: &Table, runs: std::ops::Range<usize>, ends: &[u32]) -> bool {
    let mut end = table.starts[runs.start];
    let follows_at_once = |run: usize| {
        let pause = table.starts[run].saturating_sub(end);
        end = end.max(ends[run]);
        pause <= VISIT_TIMEOUT_MILLIS
    };
    let has_campaign = |run: usize| CAMPAIGN_DIMENSIONS.iter().any(|dimension| table.texts(*dimension).code(run) != 0);
    runs.clone().all(follows_at_once) && runs.into_iter().any(has_campaign)
}
