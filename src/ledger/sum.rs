//! The increments of events added up, so that each tally is written once.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::{Channel, Event, Increment, Series, Sketch, Status, Tally};
use crate::record::Record;

/// No lineage has enough batches for counts of this size to overflow a tally.
const SMALL_COUNT: i64 = 10_000;

#[derive(Default)]
pub struct Cell {
    pub count: i64,
    /// Hashes of visitors, then of addresses.
    pub items: [Vec<u64>; 2],
}

pub type Cells<'a> = HashMap<(i64, Cow<'a, str>), Cell>;

#[derive(Default)]
pub struct Sum<'a> {
    /// A batch touches few series, so a list beats a map.
    pub series: Vec<(Series, Cells<'a>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Outcome {
    day: i64,
    channel: Channel,
    status: Status,
}

impl<'a> Sum<'a> {
    pub fn of(events: &'a [Event]) -> Self {
        let mut sum = Self::default();
        let mut intake: HashMap<Outcome, i64> = HashMap::new();
        for event in events {
            *intake.entry(Outcome { day: event.day, channel: event.channel, status: event.status }).or_default() += 1;
            for increment in
                event.increments.iter().filter(|increment| event.is_counted() || increment.series == Series::INTAKE)
            {
                sum.add(event, increment);
            }
            if let Some(key) = event.record.as_ref().filter(|_| event.is_counted()).and_then(Record::intake_key) {
                sum.cell(Series::INTAKE, event.day, key.into()).count += 1;
            }
        }
        for (Outcome { day, channel, status }, count) in intake {
            sum.cell(Series::INTAKE, day, channel.intake_key(status).into()).count += count;
        }
        sum
    }

    fn add(&mut self, event: &Event, increment: &'a Increment) {
        let cell = self.cell(increment.series, increment.bucket, Cow::Borrowed(&increment.key));
        cell.count += increment.count;
        let sketches = &mut cell.items[..increment.series.sketches()];
        for (items, item) in sketches.iter_mut().zip([event.visitor, event.address]) {
            if items.last() != Some(&item) {
                items.push(item);
            }
        }
    }

    /// The sum of the large counts without their signs, which bounds how far they move any one tally.
    pub fn magnitude(&self) -> i64 {
        let counts = self.series.iter().flat_map(|(_, cells)| cells.values()).map(|cell| cell.count.abs());
        counts.filter(|count| *count > SMALL_COUNT).sum()
    }

    pub fn into_tallies(self) -> impl Iterator<Item = (Series, Vec<Tally>)> {
        self.series.into_iter().map(|(series, cells)| {
            let tally = |((bucket, key), cell): ((i64, Cow<str>), Cell)| Tally {
                bucket,
                key: key.into_owned(),
                count: cell.count,
                sketches: cell.items.map(|items| (!items.is_empty()).then(|| Sketch::of(&items))),
            };
            (series, cells.into_iter().map(tally).collect())
        })
    }

    fn cell(&mut self, series: Series, bucket: i64, key: Cow<'a, str>) -> &mut Cell {
        let index = self.series.iter().position(|(known, _)| *known == series).unwrap_or_else(|| {
            self.series.push((series, Cells::new()));
            self.series.len() - 1
        });
        self.series[index].1.entry((bucket, key)).or_default()
    }
}
