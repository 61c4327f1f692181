//! Maps each row to the groups that it counts in.
//!
//! A row's point on the timeline and its dimensions' codes are packed into one number, its combination.
//! Groups are then looked up by name once for each distinct combination, not once for each row.

use foldhash::HashMap;

use super::dimension_column::DimensionColumn;
use super::groups::{Groups, MAX_DIMENSIONS};
use super::query::Query;
use super::selection::{RowSpan, positions};
use crate::detail::{Partition, Table};
use crate::error::Result;

/// With more possible combinations than this for each span, the combinations that occur are renumbered densely.
const MAX_COMBINATIONS_PER_SPAN: usize = 8;
/// A row can be in thousands of groups, so spans are assigned in batches of at most this many group ids.
const GROUP_IDS_PER_BATCH: usize = 1 << 18;

/// Assigns the rows of one partition to a query's groups.
pub struct GroupIndex<'a> {
    table: &'a Table,
    axes: Vec<Axis<'a>>,
    first_point: u32,
    /// The starts of the timeline's later points within this partition, in the table's time.
    later_starts: Vec<i64>,
}

/// One dimension of `by`.
struct Axis<'a> {
    column: DimensionColumn<'a>,
    is_per_row: bool,
}

/// The groups of each span in a batch.
pub struct Assignment {
    /// The combination of each span.
    combinations: Vec<usize>,
    /// For each combination, its range in `group_ids`.
    ranges: Vec<std::ops::Range<u32>>,
    group_ids: Vec<u32>,
}

impl Axis<'_> {
    fn code(&self, span: RowSpan) -> u32 {
        self.column.code(if self.is_per_row { span.rows().start } else { span.visit() })
    }
}

impl Assignment {
    /// The groups of the span at this position in the batch.
    #[inline]
    pub fn group_ids(&self, position: usize) -> &[u32] {
        let range = &self.ranges[self.combinations[position]];
        &self.group_ids[range.start as usize..range.end as usize]
    }
}

impl<'a> GroupIndex<'a> {
    pub fn new(query: &'a Query, partition: &Partition<'a>) -> Self {
        let table = partition.table;
        let axes = query.by.iter().map(|dimension| Axis {
            column: DimensionColumn::of(dimension, table),
            is_per_row: dimension.is_per_row(),
        });
        let mut index = Self { table, axes: axes.collect(), first_point: 0, later_starts: Vec::new() };
        if let Some(timeline) = &query.timeline {
            let (points, origin) = (timeline.points_of(partition.date), Table::origin(partition.date));
            index.first_point = points.start as u32;
            index.later_starts.extend(timeline.starts[points][1..].iter().map(|start| start * 1000 - origin));
        }
        index
    }

    /// Whether the rows of one visit can fall into different groups.
    pub fn splits_visits(&self) -> bool {
        !self.later_starts.is_empty() || self.axes.iter().any(|axis| axis.is_per_row)
    }

    pub fn batch_size(&self) -> usize {
        (GROUP_IDS_PER_BATCH / self.axes.iter().map(|axis| axis.column.max_names()).product::<usize>()).max(1)
    }

    /// Finds the groups of each span, and adds those that `groups` lacks.
    pub fn assign(&self, spans: &[RowSpan], groups: &mut Groups) -> Result<Assignment> {
        let (combinations, combination_count) = self.combinations(spans);
        // All spans of a combination have the same groups, so look up one example of each.
        let (mut is_used, mut examples) = (vec![false; combination_count], vec![0u32; combination_count]);
        for (position, combination) in (0..).zip(&combinations) {
            is_used[*combination] = true;
            examples[*combination] = position;
        }
        let mut assignment = Assignment { combinations, ranges: vec![0..0; combination_count], group_ids: Vec::new() };
        for combination in positions(&is_used) {
            let start = assignment.group_ids.len() as u32;
            self.push_group_ids(spans[examples[combination] as usize], groups, &mut assignment.group_ids);
            assignment.ranges[combination] = start..assignment.group_ids.len() as u32;
            groups.check_size()?;
        }
        Ok(assignment)
    }

    /// The span's point on the timeline, counted from the partition's first point.
    #[inline]
    fn point(&self, span: RowSpan) -> usize {
        if self.later_starts.is_empty() {
            return 0;
        }
        let time = i64::from(self.table.time(span.visit(), span.rows().start));
        self.later_starts.partition_point(|start| *start <= time)
    }

    /// The combination of each span, and an upper bound on the combinations.
    fn combinations(&self, spans: &[RowSpan]) -> (Vec<usize>, usize) {
        let mut combinations: Vec<usize> = spans.iter().map(|span| self.point(*span)).collect();
        let mut count = self.later_starts.len() + 1;
        for axis in &self.axes {
            let code_count = axis.column.code_count();
            for (combination, span) in combinations.iter_mut().zip(spans) {
                *combination = *combination * code_count + axis.code(*span) as usize;
            }
            count *= code_count;
            if count > MAX_COMBINATIONS_PER_SPAN * spans.len() {
                count = renumber(&mut combinations);
            }
        }
        (combinations, count)
    }

    /// Appends the span's groups. A code with several names, such as goals, gives a group for each name.
    fn push_group_ids(&self, span: RowSpan, groups: &mut Groups, group_ids: &mut Vec<u32>) {
        let point = self.first_point + self.point(span) as u32;
        let name_count = |axis: &Axis| axis.column.name_count(axis.code(span));
        for mut choice in 0..self.axes.iter().map(name_count).product() {
            let mut names = [""; MAX_DIMENSIONS];
            for (name, axis) in names.iter_mut().zip(&self.axes) {
                *name = axis.column.name(axis.code(span), choice % name_count(axis));
                choice /= name_count(axis);
            }
            group_ids.push(groups.group_id_of(point, &names[..self.axes.len()]));
        }
    }
}

/// Renumbers the distinct combinations from 0, and returns how many there are.
fn renumber(combinations: &mut [usize]) -> usize {
    let mut numbers: HashMap<usize, usize> = HashMap::default();
    for combination in combinations {
        let next = numbers.len();
        *combination = *numbers.entry(*combination).or_insert(next);
    }
    numbers.len()
}
