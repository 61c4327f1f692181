//! Which groups the kept rows of one partition belong to. Names are looked up once for each combination of codes.

use foldhash::HashMap;

use super::dimension_column::Labels;
use super::groups::{Groups, MOST_FACETS};
use super::query::Query;
use super::selection::{Pick, positions};
use crate::detail::{Partition, Table};
use crate::error::Result;

/// Past this many combinations for each pick, those that occur are numbered anew.
const MOST_PLACES_PER_PICK: usize = 8;
/// A row can be in thousands of groups, so picks are sorted in runs that have no more slots than this.
const SLOTS_AT_ONCE: usize = 1 << 18;

pub struct Sorter<'a> {
    table: &'a Table,
    axes: Vec<Axis<'a>>,
    first_point: u32,
    /// The starts of the partition's further points, as times of its table.
    later_starts: Vec<i64>,
}

struct Axis<'a> {
    labels: Labels<'a>,
    is_of_a_row: bool,
}

/// Each combination of a point and codes has a place, and each place has the slots of its groups.
pub struct Sorted {
    /// For each pick.
    places: Vec<usize>,
    /// For each place, where its slots are.
    spans: Vec<std::ops::Range<u32>>,
    slots: Vec<u32>,
}

impl Axis<'_> {
    fn code(&self, pick: Pick) -> u32 {
        self.labels.code(if self.is_of_a_row { pick.rows().start } else { pick.visit() })
    }
}

impl Sorted {
    /// Of the pick at this position.
    #[inline]
    pub fn slots(&self, position: usize) -> &[u32] {
        let span = &self.spans[self.places[position]];
        &self.slots[span.start as usize..span.end as usize]
    }
}

impl<'a> Sorter<'a> {
    pub fn new(query: &'a Query, partition: &Partition<'a>) -> Self {
        let table = partition.table;
        let axes =
            query.by.iter().map(|facet| Axis { labels: Labels::of(facet, table), is_of_a_row: facet.is_of_a_row() });
        let mut sorter = Self { table, axes: axes.collect(), first_point: 0, later_starts: Vec::new() };
        if let Some(timeline) = &query.timeline {
            let (points, origin) = (timeline.points_of(partition.date), Table::origin(partition.date));
            sorter.first_point = points.start as u32;
            sorter.later_starts.extend(timeline.starts[points][1..].iter().map(|start| start * 1000 - origin));
        }
        sorter
    }

    /// Otherwise all rows of a visit are in the same groups.
    pub fn goes_row_by_row(&self) -> bool {
        !self.later_starts.is_empty() || self.axes.iter().any(|axis| axis.is_of_a_row)
    }

    pub fn picks_at_once(&self) -> usize {
        (SLOTS_AT_ONCE / self.axes.iter().map(|axis| axis.labels.most_names()).product::<usize>()).max(1)
    }

    /// Makes the groups that are new.
    pub fn sort(&self, picks: &[Pick], groups: &mut Groups) -> Result<Sorted> {
        let (places, place_count) = self.places(picks);
        // Any of a place's picks can stand for it.
        let (mut is_used, mut examples) = (vec![false; place_count], vec![0u32; place_count]);
        for (position, place) in (0..).zip(&places) {
            is_used[*place] = true;
            examples[*place] = position;
        }
        let mut sorted = Sorted { places, spans: vec![0..0; place_count], slots: Vec::new() };
        for place in positions(&is_used) {
            let start = sorted.slots.len() as u32;
            self.add_slots(picks[examples[place] as usize], groups, &mut sorted.slots);
            sorted.spans[place] = start..sorted.slots.len() as u32;
            groups.check_size()?;
        }
        Ok(sorted)
    }

    /// Counted from the partition's first.
    #[inline]
    fn point(&self, pick: Pick) -> usize {
        if self.later_starts.is_empty() {
            return 0;
        }
        let time = i64::from(self.table.time(pick.visit(), pick.rows().start));
        self.later_starts.partition_point(|start| *start <= time)
    }

    /// The place of each pick, and the number of places.
    fn places(&self, picks: &[Pick]) -> (Vec<usize>, usize) {
        let mut places: Vec<usize> = picks.iter().map(|pick| self.point(*pick)).collect();
        let mut count = self.later_starts.len() + 1;
        for axis in &self.axes {
            let code_count = axis.labels.code_count();
            for (place, pick) in places.iter_mut().zip(picks) {
                *place = *place * code_count + axis.code(*pick) as usize;
            }
            count *= code_count;
            if count > MOST_PLACES_PER_PICK * picks.len() {
                count = renumber(&mut places);
            }
        }
        (places, count)
    }

    /// A code may have several names, and the pick is then in the group of each combination.
    fn add_slots(&self, pick: Pick, groups: &mut Groups, slots: &mut Vec<u32>) {
        let point = self.first_point + self.point(pick) as u32;
        let name_count = |axis: &Axis| axis.labels.name_count(axis.code(pick));
        for mut combination in 0..self.axes.iter().map(name_count).product() {
            let mut names = [""; MOST_FACETS];
            for (name, axis) in names.iter_mut().zip(&self.axes) {
                *name = axis.labels.name(axis.code(pick), combination % name_count(axis));
                combination /= name_count(axis);
            }
            slots.push(groups.slot_of(point, &names[..self.axes.len()]));
        }
    }
}

/// Numbers the distinct places from 0, and gives how many there are.
fn renumber(places: &mut [usize]) -> usize {
    let mut numbers: HashMap<usize, usize> = HashMap::default();
    for place in places {
        let next = numbers.len();
        *place = *numbers.entry(*place).or_insert(next);
    }
    numbers.len()
}
