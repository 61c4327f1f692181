//! Hands a query's threads whole runs, each row with its person.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use chrono::{Days, NaiveDate};

use super::block::Block;
use super::columns::{Column, Columns};
use super::job::DayPart;
use super::links::Links;
use super::overnight::{Overnight, TakenRows};
use super::people::BatchPeople;
use super::scan_days::DayScan;
use super::segments::{RunPeople, Segments};
use super::shard::Shard;
use super::snapshot::DetailSnapshot;
use super::table::Table;
use super::workers::{ScanOutcome, Workers};
use crate::error::Result;
use crate::simd;

/// Days are scanned in batches of about this size in rows, which bounds the memory of their overnight runs.
const BATCH_SIZE: i64 = 1 << 20;

/// How far a scan must put rows together. Each level includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Joins {
    /// Runs may be cut at midnight.
    Nothing,
    Runs,
    People,
}

#[derive(Clone)]
pub struct Scan {
    /// The dates on which the runs begin.
    pub dates: RangeInclusive<NaiveDate>,
    /// Whether to add the runs that go on from the day before.
    pub with_night_before: bool,
    pub joins: Joins,
    /// Without [`Joins::People`], this is a shard of devices.
    pub people: Shard,
    pub columns: Columns,
}

/// Narrows a scan to a few people.
pub struct Focus {
    /// These devices, and the devices that are linked to these users.
    pub pseudonyms: Arc<[u64]>,
    /// The dates of the partitions that are wanted, if they are known.
    pub dates: Option<BTreeSet<NaiveDate>>,
}

/// Some whole runs that began on one date.
pub struct Partition<'a> {
    pub date: NaiveDate,
    pub table: &'a Table,
    /// Whether rows may lie on the next date. Then the table has its times.
    pub is_overnight: bool,
    pub segments: Segments<'a>,
    /// For each segment, whether it belongs to this partition. The others come in other partitions or shards.
    pub is_own: Vec<bool>,
}

/// What is the same for all batches of a scan.
struct Reading<'a> {
    wanted: &'a Scan,
    focus: Option<&'a Focus>,
    /// The first date whose overnight runs are wanted.
    first: NaiveDate,
    has_links: bool,
    columns: Columns,
    /// The columns of a batch whose people must be worked out.
    to_link: Columns,
    /// What each batch passes on to the next.
    taken: TakenRows,
    links: Links,
}

/// What the threads need to turn a batch of days into partitions.
struct Batch {
    people: Shard,
    overnights: BTreeMap<NaiveDate, Arc<Overnight>>,
    linked: Option<BatchPeople>,
    /// Those of the [`Focus`], in rising order.
    devices: Option<Vec<u64>>,
}

impl Focus {
    fn has_date(&self, date: &NaiveDate) -> bool {
        self.dates.as_ref().is_none_or(|dates| dates.contains(date))
    }

    fn devices(&self, links: Option<&Links>) -> Vec<u64> {
        let linked = links.into_iter().flat_map(|links| links.devices_of(&self.pseudonyms));
        BTreeSet::from_iter(linked.chain(self.pseudonyms.iter().copied())).into_iter().collect()
    }
}

impl Partition<'_> {
    /// Leaves only this person's segments as its own.
    pub fn keep_person(&mut self, person: u64) {
        self.is_own.iter_mut().zip(&*self.segments.people).for_each(|(is_own, other)| *is_own &= *other == person);
    }
}

impl DetailSnapshot {
    /// Passes each partition to `scan`, in no particular order. Each of `states` is one thread's. `Break` stops all the
    /// threads, and so does dropping the future.
    pub async fn scan<S, F>(&mut self, wanted: &Scan, states: Vec<S>, scan: F) -> Result<ScanOutcome<S>>
    where
        S: Send + 'static,
        F: Fn(&mut S, Partition) -> Result<ControlFlow<()>> + Send + Sync + 'static,
    {
        self.scan_batches(wanted, None, states, scan).await
    }

    /// Like [`Self::scan`] with [`Joins::People`], but only the runs of the focus's devices are a partition's own.
    pub async fn scan_focused<S, F>(&mut self, wanted: &Scan, focus: &Focus, states: Vec<S>, scan: F) -> Result<Vec<S>>
    where
        S: Send + 'static,
        F: Fn(&mut S, Partition) -> Result<()> + Send + Sync + 'static,
    {
        let scan = move |state: &mut S, partition: Partition| scan(state, partition).map(ControlFlow::Continue);
        Ok(self.scan_batches(wanted, Some(focus), states, scan).await?.into_states())
    }

    async fn scan_batches<S, F>(
        &mut self,
        wanted: &Scan,
        focus: Option<&Focus>,
        states: Vec<S>,
        scan: F,
    ) -> Result<ScanOutcome<S>>
    where
        S: Send + 'static,
        F: Fn(&mut S, Partition) -> Result<ControlFlow<()>> + Send + Sync + 'static,
    {
        let joins_runs = wanted.joins >= Joins::Runs;
        let first = *wanted.dates.start() - Days::new((joins_runs && wanted.with_night_before).into());
        let last = *wanted.dates.end();
        let surroundings = Block::surroundings(&(first..=last));
        self.list(if joins_runs { &surroundings } else { &wanted.dates }).await?;
        let has_links = wanted.joins == Joins::People && self.has_users(surroundings);
        let columns = wanted.columns.clone().with(joins_runs.then_some(Column::Passive));
        let columns = columns.with((wanted.joins == Joins::People).then_some(Column::Devices));
        // A visit of several people is known by its time, where they may be in different scans.
        let columns = columns.with((has_links && wanted.people != Shard::ALL).then_some(Column::Times));
        let to_link = if has_links { columns.clone().with([Column::Times, Column::Users]) } else { columns.clone() };
        let (lead_in, taken) =
            if joins_runs { Box::pin(self.lead_in(first, &to_link)).await? } else { (first, TakenRows::new()) };
        let mut reading = Reading { wanted, focus, first, has_links, columns, to_link, taken, links: Links::default() };

        let (scan, whole_size) = (Arc::new(scan), self.size_in_rows(lead_in..=last).max(1));
        let workers = Workers::start(self, states, whole_size);
        let queue = workers.queue();
        for dates in self.batches(lead_in..=last) {
            if queue.is_closed() {
                break;
            }
            let share = self.size_in_rows(dates[0]..=dates[dates.len() - 1]) as f64 / whole_size as f64;
            let ((batch, days), scan) = (Box::pin(self.prepare(dates, &mut reading)).await?, scan.clone());
            let scan = move |state: &mut S, part: DayPart| {
                if !batch.is_of_interest(part.table) {
                    return Ok(ControlFlow::Continue(()));
                }
                let own_runs = batch.own_runs(&part);
                let only_runs = batch.devices.is_some().then_some(&own_runs[..]);
                let people = batch.linked.as_ref().map(|people| people.of(&part, only_runs)).transpose()?;
                scan(state, batch.partition(part, own_runs, people))
            };
            Box::pin(self.send_days(&queue, days, share, scan)).await?;
        }
        drop(queue);
        workers.finish().await
    }

    /// Finds the overnight runs and the links of one batch of dates, and says what to read of them.
    async fn prepare(&mut self, mut dates: Vec<NaiveDate>, reading: &mut Reading<'_>) -> Result<(Batch, DayScan)> {
        let (wanted, focus, block) = (reading.wanted, reading.focus, Block::of(dates[0]));
        let is_in_focus = |date: &NaiveDate| focus.is_none_or(|focus| focus.has_date(date));
        let mut batch = Batch { people: wanted.people, overnights: BTreeMap::new(), linked: None, devices: None };
        if wanted.joins >= Joins::Runs {
            let overnights = self.overnights(&dates, std::mem::take(&mut reading.taken), &reading.to_link).await?;
            reading.taken.clone_from(&overnights[dates.len() - 1].taken);
            batch.overnights = dates.iter().copied().zip(overnights).collect();
            batch
                .overnights
                .retain(|date, night| *date >= reading.first && is_in_focus(date) && !night.devices.is_empty());
        }
        dates.retain(|date| wanted.dates.contains(date) && is_in_focus(date));
        if reading.has_links && !(dates.is_empty() && batch.overnights.is_empty()) {
            let nights = batch.overnights.keys().copied();
            batch.linked = self.people_of(block, &dates, nights, &mut reading.links, focus.is_some()).await?;
        }
        let links = batch.linked.as_ref().and_then(|people| people.links.as_ref());
        let columns = if links.is_some() { &reading.to_link } else { &reading.columns };
        batch.devices = focus.map(|focus| focus.devices(links));
        if let Some(devices) = batch.devices.as_ref().filter(|_| focus.is_some_and(|focus| focus.dates.is_none())) {
            let mut present = self.present_devices(dates.iter().map(|date| (*date, devices.clone())).collect()).await?;
            dates.retain(|date| present.remove(date).is_some_and(|devices| !devices.is_empty()));
        }
        let days = DayScan {
            dates,
            // A person's devices can be in any shard.
            shard: if reading.has_links { Shard::ALL } else { wanted.people },
            columns: columns.clone().with((!batch.overnights.is_empty()).then_some(Column::Devices)),
            by_chunk: false,
            extra: batch.overnights.iter().map(|(date, overnight)| (*date, overnight.table.clone())).collect(),
        };
        Ok((batch, days))
    }

    /// Groups the dates that have rows. Each batch lies within one block.
    fn batches(&self, dates: RangeInclusive<NaiveDate>) -> Vec<Vec<NaiveDate>> {
        let (mut batches, mut size): (Vec<Vec<NaiveDate>>, i64) = (Vec::new(), 0);
        for (date, day) in self.days_of(dates) {
            size += day.size_in_rows();
            match batches.last_mut().filter(|batch| Block::of(batch[0]) == Block::of(date) && size <= BATCH_SIZE) {
                Some(batch) => batch.push(date),
                None => {
                    size = day.size_in_rows();
                    batches.push(vec![date]);
                }
            }
        }
        batches
    }
}

impl Batch {
    fn is_of_interest(&self, table: &Table) -> bool {
        self.devices.as_ref().is_none_or(|devices| devices.iter().any(|device| !table.runs_of(*device).is_empty()))
    }

    fn own_runs(&self, &DayPart { date, table, shard, without, is_extra, .. }: &DayPart) -> Vec<bool> {
        let mut own_runs = vec![false; table.run_count()];
        match &self.devices {
            Some(devices) => {
                let in_shard = devices.iter().filter(|device| shard.has(**device));
                in_shard.for_each(|device| own_runs[table.runs_of(*device)].fill(true));
            }
            None => own_runs[table.runs_in(shard)].fill(true),
        }
        let overnight = self.overnights.get(&date).filter(|_| !is_extra);
        for elsewhere in overnight.map(|overnight| &overnight.devices[..]).into_iter().chain([without]) {
            table.runs_of_each(elsewhere).for_each(|runs| own_runs[runs].fill(false));
        }
        own_runs
    }

    fn partition<'a>(&self, part: DayPart<'a>, own_runs: Vec<bool>, people: Option<RunPeople>) -> Partition<'a> {
        let DayPart { date, table, is_extra, .. } = part;
        let segments = people.map_or_else(|| Segments::of_devices(table), |people| Segments::of_people(table, people));
        let mut is_own = segments.spread(own_runs.into()).into_owned();
        if self.people != Shard::ALL {
            simd::update(&mut is_own, &segments.people, |is_own, person| is_own & self.people.has(person));
        }
        Partition { date, table, is_overnight: is_extra, segments, is_own }
    }
}
