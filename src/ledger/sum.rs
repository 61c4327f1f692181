//! Adds up a batch's increments, so that each tally is written once.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};
use smallvec::SmallVec;

use super::{Channel, Event, Increment, Series, Sketch, Status, Tally};
use crate::record::Record;

/// Counts up to this size cannot overflow a tally: that would take more than 10^13 batches.
const SMALL_COUNT: i64 = 10_000;

/// What a batch adds to one tally.
#[derive(Default)]
pub struct Subtotal {
    pub count: i64,
    /// Hashes of visitors, then of addresses.
    pub hashes: [Hashes; 2],
}

pub type Hashes = SmallVec<[u64; 2]>;

/// By bucket and key.
pub type Subtotals<'a> = HashMap<(i64, Cow<'a, str>), Subtotal>;

/// What a batch adds to each tally, the intake included.
#[derive(Default)]
pub struct Sum<'a> {
    /// A batch touches few series, so a list beats a map.
    pub series: Vec<(Series, Subtotals<'a>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct IntakeKey {
    day: i64,
    channel: Channel,
    status: Status,
}

impl<'a> Sum<'a> {
    pub fn of(events: &'a [Event]) -> Self {
        let mut sum = Self::default();
        let mut intake: HashMap<IntakeKey, i64> = HashMap::new();
        for event in events {
            *intake.entry(IntakeKey { day: event.day, channel: event.channel, status: event.status }).or_default() += 1;
            for increment in
                event.increments.iter().filter(|increment| event.is_counted() || increment.series == Series::INTAKE)
            {
                sum.add(event, increment);
            }
            if let Some(key) = event.record.as_ref().filter(|_| event.is_counted()).and_then(Record::intake_key) {
                sum.subtotal(Series::INTAKE, event.day, key.into()).count += 1;
            }
        }
        for (IntakeKey { day, channel, status }, count) in intake {
            sum.subtotal(Series::INTAKE, day, channel.intake_key(status).into()).count += count;
        }
        sum
    }

    fn add(&mut self, event: &Event, increment: &'a Increment) {
        let subtotal = self.subtotal(increment.series, increment.bucket, Cow::Borrowed(&increment.key));
        subtotal.count += increment.count;
        let sketches = &mut subtotal.hashes[..increment.series.sketches()];
        for (hashes, hash) in sketches.iter_mut().zip([event.visitor, event.address]) {
            if hashes.last() != Some(&hash) {
                hashes.push(hash);
            }
        }
    }

    /// The sum of the large counts without their signs, which bounds how far they move any one tally.
    pub fn magnitude(&self) -> i64 {
        let counts =
            self.series.iter().flat_map(|(_, subtotals)| subtotals.values()).map(|subtotal| subtotal.count.abs());
        counts.filter(|count| *count > SMALL_COUNT).sum()
    }

    pub fn into_tallies(self) -> impl Iterator<Item = (Series, Vec<Tally>)> {
        self.series.into_iter().map(|(series, subtotals)| {
            let tally = |((bucket, key), subtotal): ((i64, Cow<str>), Subtotal)| Tally {
                bucket,
                key: key.into_owned(),
                count: subtotal.count,
                sketches: subtotal.hashes.map(|hashes| (!hashes.is_empty()).then(|| Sketch::of(&hashes))),
            };
            (series, subtotals.into_iter().map(tally).collect())
        })
    }

    fn subtotal(&mut self, series: Series, bucket: i64, key: Cow<'a, str>) -> &mut Subtotal {
        let index = self.series.iter().position(|(known, _)| *known == series).unwrap_or_else(|| {
            self.series.push((series, Subtotals::new()));
            self.series.len() - 1
        });
        self.series[index].1.entry((bucket, key)).or_default()
    }
}
