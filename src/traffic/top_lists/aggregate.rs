//! Adds records up into the tallies of top lists. Reads, saves and imports all use this.

use foldhash::HashMap;

use crate::ledger::{Register, Series, SketchBuilder, Tally};
use crate::record::{Dimension, OTHER, Record};
use crate::series;

/// A key of this length takes about as much memory as the rest of its tally.
const KEY_BYTES_PER_TALLY: usize = 256;

/// The tallies depend only on which records were added, not on their order.
#[derive(Default)]
pub struct Aggregate {
    lists: HashMap<List, HashMap<Box<str>, Row>>,
    rows: usize,
    key_bytes: usize,
}

/// One day of one top list.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct List {
    dimension: Dimension,
    day: i64,
}

#[derive(Default)]
struct Row {
    count: i64,
    visitors: SketchBuilder,
}

impl Aggregate {
    pub fn add(&mut self, record: &Record) {
        let is_page_view = record.is_page_view();
        let visitor = Register::of(record.visitor);
        for value in record.values.iter().filter(|value| value.dimension.is_tallied(is_page_view)) {
            let list = self.lists.entry(List { dimension: value.dimension, day: record.day }).or_default();
            let key = if value.is_other { OTHER } else { &value.text };
            let row = match list.get_mut(key) {
                Some(row) => row,
                None => {
                    self.rows += 1;
                    self.key_bytes += key.len();
                    list.entry(key.into()).or_default()
                }
            };
            row.count += 1;
            row.visitors.add(visitor);
        }
    }

    /// The number of tallies, in all top lists.
    pub fn tally_count(&self) -> usize {
        self.rows
    }

    /// The size in memory, counted in tallies with short keys.
    pub fn size_in_tallies(&self) -> usize {
        self.rows + self.key_bytes / KEY_BYTES_PER_TALLY
    }

    pub fn tallies_of(&self, dimension: Dimension, is_wanted: impl Fn(i64) -> bool) -> Vec<Tally> {
        let mut tallies = Vec::new();
        for (list, rows) in self.lists.iter().filter(|(list, _)| list.dimension == dimension && is_wanted(list.day)) {
            tallies.extend(rows.iter().map(|(key, row)| Tally {
                bucket: list.day,
                key: key.to_string(),
                count: row.count,
                sketches: [Some(row.visitors.pack()), None],
            }));
        }
        tallies
    }

    pub fn all_tallies(&self) -> Vec<(Series, Vec<Tally>)> {
        Dimension::ranked()
            .map(|dimension| (series::top_list(dimension), self.tallies_of(dimension, |_| true)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::ledger::Sketch;
    use crate::record::Value;

    #[test]
    fn shuffled_records_aggregate_to_what_a_plain_count_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut visitors_by_row: BTreeMap<(i64, String), Vec<u64>> = BTreeMap::new();
        let mut records = Vec::new();
        for _ in 0..30_000 {
            // The rows differ in size, so that the test meets each form of `SketchBuilder`.
            let page = format!("/{}", random.u32(1..).leading_zeros());
            let (day, visitor, is_other) = (random.i64(0..2), random.u64(..20_000), random.u8(..10) == 0);
            let mut values = vec![Value { is_other, ..Value::new(Dimension::Page, page.clone()) }];
            values.push(Value::new(Dimension::Host, "example.com"));
            if random.u8(..10) == 0 {
                values.push(Value::new(Dimension::Event, "signup"));
            } else {
                visitors_by_row.entry((day, if is_other { OTHER.into() } else { page })).or_default().push(visitor);
            }
            records.push(Record { day, visitor, values, ..Record::default() });
        }
        random.shuffle(&mut records);

        let mut aggregate = Aggregate::default();
        records.iter().for_each(|record| aggregate.add(record));
        let tallies = aggregate.tallies_of(Dimension::Page, |_| true);
        let events = aggregate.tallies_of(Dimension::Event, |_| true);
        assert_eq!([aggregate.tally_count() - events.len(), tallies.len()], [visitors_by_row.len(); 2]);
        assert_eq!(events.iter().chain(&tallies).map(|tally| tally.count).sum::<i64>(), 30_000);
        for tally in tallies {
            let visitors = &visitors_by_row[&(tally.bucket, tally.key)];
            assert_eq!(tally.count, visitors.len() as i64);
            assert_eq!(tally.sketches, [Some(Sketch::of(visitors)), None]);
        }
    }
}
