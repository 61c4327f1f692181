//! Events added up, so that each tally is written once.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::{Channel, Event, Series, Sketch, Status, Tally};

#[derive(Default)]
pub struct Cell {
    pub count: i64,
    /// Hashes of visitors, then of addresses.
    pub items: [Vec<u64>; 2],
}

pub type Cells<'a> = HashMap<(i64, Cow<'a, str>), Cell>;

#[derive(Default)]
pub struct Sum<'a> {
    /// A batch touches a dozen series at most, so a list beats a map.
    pub series: Vec<(Series, Cells<'a>)>,
}

impl<'a> Sum<'a> {
    pub fn of(events: &'a [Event]) -> Self {
        let mut sum = Self::default();
        let mut intake: HashMap<(i64, Channel, Status), i64> = HashMap::new();
        for event in events {
            *intake.entry((event.day, event.channel, event.status)).or_default() += 1;
            for touch in event.touches.iter().filter(|_| event.is_counted()) {
                let cell = sum.cell(touch.series, touch.bucket, Cow::Borrowed(&touch.key));
                cell.count += i64::from(touch.count);
                for (items, item) in
                    cell.items.iter_mut().zip([event.visitor, event.address]).take(touch.series.sketches())
                {
                    if items.last() != Some(&item) {
                        items.push(item);
                    }
                }
            }
        }
        for ((day, channel, status), count) in intake {
            sum.cell(Series::INTAKE, day, channel.intake_key(status).into()).count += count;
        }
        sum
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
