//! Works out whose each row is.
//!
//! A row's person is its user. Without one, it is the user of the device's next row or report that has one, within 30
//! days; else of the last one before, within 30 days; else the device. Rows are stored by device and people are
//! resolved when reading, so a sign-in rewrites nothing.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use chrono::NaiveDate;
use foldhash::HashSet;

use super::block::Block;
use super::cache::{DerivedKey, ListWriter, Lists};
use super::columns::{Column, Columns};
use super::job::DayPart;
use super::pseudonym_map::{PREFETCH_KEYS, PseudonymMap};
use super::records::PlacedReport;
use super::scan_days::DayScan;
use super::segments::RunPeople;
use super::senders::VisitorGrouping;
use super::shard::Shard;
use super::snapshot::{Day, DetailSnapshot};
use super::table::Table;
use crate::error::Result;
use crate::record::User;
use crate::time::DAY;

pub(super) const REACH_MILLIS: i64 = 30 * DAY * 1000;

/// A stretch of time in which a device had only this user, in milliseconds since the origin of its block's first date.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Link {
    from: u32,
    to: u32,
    user: u64,
}

/// The links of some dates of one block, by device and time.
struct BlockLinks {
    key: DerivedKey,
    origin: i64,
    by_device: PseudonymMap<Link>,
}

/// All links that can reach the rows of one block.
#[derive(Clone, Default)]
pub struct Links {
    /// In order of time.
    blocks: Vec<Arc<BlockLinks>>,
    grouping: VisitorGrouping,
}

/// A [`Link`] in Unix milliseconds.
struct UserSpan {
    from: i64,
    to: i64,
    user: u64,
}

/// Resolves the rows of one device.
#[derive(Default)]
pub struct DeviceLinks {
    device: u64,
    spans: Vec<UserSpan>,
}

impl Link {
    fn take_in(&mut self, other: Self) {
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
    }
}

impl DetailSnapshot {
    /// `held` are the links of another block, which has most in common with this one if it is the one before.
    pub(super) async fn links_of(&mut self, block: Block, held: &Links) -> Result<Links> {
        let mut blocks = Vec::new();
        for block in block.with_neighbours() {
            let dates = self.dates_where(block.dates(), Day::has_users);
            // Unsaved rows change all the time, so the days before them are cached apart.
            let saved = dates.iter().take_while(|date| self.days[date].unsaved.is_empty()).count();
            for dates in [&dates[..saved], &dates[saved..]].into_iter().filter(|dates| !dates.is_empty()) {
                let key = self.derived_key(("links", dates[0]), dates[0]..=dates[dates.len() - 1]);
                blocks.push(match held.blocks.iter().find(|links| links.key == key) {
                    Some(links) => links.clone(),
                    None => self.links_within(block, dates.to_vec(), key).await?.into(),
                });
            }
        }
        Ok(Links { blocks, grouping: self.grouping })
    }

    async fn links_within(&mut self, block: Block, dates: Vec<NaiveDate>, key: DerivedKey) -> Result<BlockLinks> {
        let (origin, grouping, cache) = (Table::origin(*block.dates().start()), self.grouping, self.cache.clone());
        let of_sorted =
            move |devices, links| BlockLinks { key, origin, by_device: PseudonymMap::of_sorted(devices, links) };
        if let Some(cached) = cache.get::<Vec<Lists>>(key) {
            let read = move || {
                let mut lists = cached[0].reader();
                Ok(of_sorted(lists.plain()?, lists.plain()?))
            };
            return self.run_blocking(read).await;
        }
        let columns = Columns::default().with([Column::Devices, Column::Times, Column::Users, Column::Reports]);
        let collect = move |part: DayPart| links_in(&part, (Table::origin(part.date) - origin) as u32, grouping);
        let found = self.collect_days(DayScan::of(dates, columns), collect).await?;
        let links = self.run_blocking(move || {
            let (devices, links): (Vec<u64>, Vec<Link>) =
                joined(found.into_iter().flatten().collect()).into_iter().unzip();
            let mut lists = ListWriter::default();
            lists.plain(&devices);
            lists.plain(&links);
            cache.keep_lists(key, vec![cache.store(lists)]);
            Ok(of_sorted(devices, links))
        });
        links.await
    }
}

/// `later_by` turns the table's times into the block's.
fn links_in(part: &DayPart, later_by: u32, grouping: VisitorGrouping) -> Vec<(u64, Link)> {
    let link = |(device, time, user): (u64, u32, Option<User>)| {
        Some((device, Link { from: time + later_by, to: time + later_by, user: grouping.user(user)? }))
    };
    // Rows come in order, and reports nearly so. Joining neighbours at once leaves little to sort.
    let mut links: Vec<(u64, Link)> = Vec::new();
    part.table.moments(part.shard).filter_map(link).for_each(|(device, link)| match links.last_mut() {
        Some((last_device, last)) if (*last_device, last.user) == (device, link.user) => last.take_in(link),
        _ => links.push((device, link)),
    });
    links.sort();
    // But where a device has several users, another's rows may lie between those neighbours.
    let shared: HashSet<u64> = links
        .windows(2)
        .filter(|two| two[0].0 == two[1].0 && two[0].1.user != two[1].1.user)
        .map(|two| two[0].0)
        .collect();
    links.retain(|(device, _)| !shared.contains(device));
    for device in shared {
        let (runs, orphans) =
            (part.table.runs_of(device), part.table.orphans().filter(|report| report.device == device));
        links.extend(part.table.moments_of(runs, orphans).filter_map(link));
    }
    links.retain(|(device, _)| part.has(*device));
    joined(links)
}

impl Table {
    /// The device, time and user of each row in the shard, and then of each report.
    pub(super) fn moments(&self, shard: Shard) -> impl Iterator<Item = (u64, u32, Option<User>)> {
        self.moments_of(self.runs_in(shard), self.orphans().filter(move |report| shard.has(report.device)))
    }

    fn moments_of(
        &self,
        runs: Range<usize>,
        orphans: impl Iterator<Item = PlacedReport>,
    ) -> impl Iterator<Item = (u64, u32, Option<User>)> {
        let (mut user_of_row, mut user_of_report) =
            (self.identities.users.cursor(), self.reports.identities.users.cursor());
        let rows = runs.clone().flat_map(|run| self.rows_of(run).map(move |row| (run, row)));
        let reports = self.reports_of(runs).chain(orphans);
        rows.map(move |(run, row)| (self.devices[run], self.time(run, row), user_of_row(row)))
            .chain(reports.map(move |report| (report.device, report.time, user_of_report(report.position))))
    }
}

/// Sorts links, and joins neighbours of the same device and user. A block is shorter than twice the reach, so all rows
/// between such neighbours are that user's anyway.
fn joined(mut links: Vec<(u64, Link)>) -> Vec<(u64, Link)> {
    links.sort();
    links.dedup_by(|(device, later), (earlier_device, earlier)| {
        let is_same = device == earlier_device && later.user == earlier.user;
        if is_same {
            earlier.take_in(*later);
        }
        is_same
    });
    links
}

impl Links {
    /// Points `links` at this device, and reuses its memory.
    fn load(&self, device: u64, links: &mut DeviceLinks) {
        links.device = device;
        links.spans.clear();
        for block in &self.blocks {
            links.spans.extend(block.by_device.get(device).iter().map(|link| UserSpan {
                from: block.origin + i64::from(link.from),
                to: block.origin + i64::from(link.to),
                user: link.user,
            }));
        }
    }

    /// The devices that are ever linked to one of these users, perhaps with repeats.
    pub(super) fn devices_of(&self, users: &[u64]) -> impl Iterator<Item = u64> {
        let by_device = self.blocks.iter().flat_map(|block| block.by_device.iter());
        by_device.filter(|(_, links)| links.iter().any(|link| users.contains(&link.user))).map(|(device, _)| device)
    }

    /// With `only_runs`, any other run is left as its device's.
    pub(super) fn people(&self, table: &Table, date: NaiveDate, only_runs: Option<&[bool]>) -> RunPeople {
        let (origin, mut user_of) = (Table::origin(date), table.identities.users.cursor());
        let (mut people, mut links, mut loaded) = (RunPeople::default(), DeviceLinks::default(), None);
        people.people.reserve_exact(table.run_count());
        for (run, &device) in table.devices.iter().enumerate() {
            if only_runs.is_none() && run % PREFETCH_KEYS == 0 {
                let next = &table.devices[run..table.run_count().min(run + PREFETCH_KEYS)];
                self.blocks.iter().for_each(|block| next.iter().for_each(|device| block.by_device.prefetch(*device)));
            }
            if only_runs.is_some_and(|is_wanted| !is_wanted[run]) {
                people.people.push(device);
                continue;
            }
            let mut previous = None;
            for row in table.rows_of(run) {
                let user = self.grouping.user(user_of(row));
                if user.is_none() && loaded.replace(device) != Some(device) {
                    self.load(device, &mut links);
                }
                let is_unlinked = user.is_none() && links.spans.is_empty();
                let linked = || links.person_at(origin + i64::from(table.time(run, row)));
                let person = if is_unlinked { device } else { user.unwrap_or_else(linked) };
                match previous.replace(person) {
                    Some(previous) if previous == person => continue,
                    Some(_) => people.cuts.push(row as u32),
                    None => {}
                }
                people.people.push(person);
                if is_unlinked {
                    break;
                }
            }
        }
        people
    }
}

impl DeviceLinks {
    /// `moments` are the Unix milliseconds and users of the device's rows that have one, in order.
    pub(super) fn of_moments(device: u64, moments: impl Iterator<Item = (i64, u64)>) -> Self {
        Self { device, spans: moments.map(|(millis, user)| UserSpan { from: millis, to: millis, user }).collect() }
    }

    /// The person of a row without a user.
    pub fn person_at(&self, millis: i64) -> u64 {
        let position = self.spans.partition_point(|span| span.to < millis);
        let next = self.spans.get(position).filter(|next| next.from - millis <= REACH_MILLIS);
        let last = || self.spans[..position].last().filter(|last| millis - last.to <= REACH_MILLIS);
        next.or_else(last).map_or(self.device, |span| span.user)
    }
}
