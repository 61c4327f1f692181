//! Maps each row to the groups that it counts in.
//!
//! A row's point on the timeline and its dimensions' codes are packed into one number, its combination.
//! Groups are then looked up by name once for each distinct combination, not once for each row.

use std::borrow::Cow;

use super::combinations::Combinations;
use super::dimension::QueryDimension;
use super::dimension_column::DimensionColumn;
use super::group_part::GroupPart;
use super::groups::{Groups, MAX_DIMENSIONS};
use super::memo::CodeIds;
use super::selection::RowSpan;
use super::timeline::Timeline;
use super::view::View;
use crate::detail::Table;
use crate::error::Result;
use crate::simd::{mapped, picked, positions};

/// A row can be in thousands of groups, so spans are assigned in batches of at most this many group ids.
const GROUP_IDS_PER_BATCH: usize = 1 << 18;

/// The id of any group that is not in the part.
const OTHER_PART: u32 = u32::MAX - 1;

/// Assigns the rows of one partition to a query's groups.
pub struct GroupIndex<'a> {
    view: &'a View<'a>,
    axes: Vec<Axis<'a>>,
    part: &'a GroupPart,
    has_timeline: bool,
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
#[derive(Default)]
pub struct Assignment {
    /// In the order of spans. Empty for a query without groups.
    pub group_ids: Vec<u32>,
    /// The position of the span that each of `group_ids` is for. `None` if each span has one group, as most have.
    spans: Option<Vec<u32>>,
    /// Whether `group_ids` can have [`OTHER_PART`].
    has_other_parts: bool,
}

impl Axis<'_> {
    #[inline]
    fn code(&self, span: RowSpan) -> u32 {
        self.column.code(if self.is_per_row { span.rows().start } else { span.segment() })
    }
}

impl Assignment {
    /// The groups of the span at this position in the batch.
    #[inline]
    pub fn group_ids_of(&self, position: usize) -> &[u32] {
        let Some(spans) = &self.spans else { return self.group_ids.get(position..=position).unwrap_or_default() };
        let [start, end] = [position, position + 1].map(|of| spans.partition_point(|span| (*span as usize) < of));
        &self.group_ids[start..end]
    }

    /// Turns a value for each span into a value for each of [`Self::group_ids`].
    pub fn spread<'b, T: Copy>(&self, by_span: &'b [T]) -> Cow<'b, [T]> {
        self.spans.as_ref().map_or(by_span.into(), |spans| picked(by_span, spans).into())
    }

    /// Drops the groups of other parts, and gives the spans that the positions are of from then on.
    pub fn without_other_parts<'b>(&mut self, spans: &'b [RowSpan]) -> Cow<'b, [RowSpan]> {
        if !self.has_other_parts {
            return spans.into();
        }
        let own = positions(&mapped(&self.group_ids, |group_id| group_id != OTHER_PART));
        self.group_ids = picked(&self.group_ids, &own);
        let Some(of_groups) = &mut self.spans else { return picked(spans, &own).into() };
        *of_groups = picked(of_groups, &own);
        spans.into()
    }
}

impl<'a> GroupIndex<'a> {
    pub fn new(by: &'a [QueryDimension], timeline: Option<&Timeline>, part: &'a GroupPart, view: &'a View<'a>) -> Self {
        let axes =
            by.iter().map(|dimension| Axis { column: view.column(dimension), is_per_row: dimension.is_per_row() });
        let mut index = Self {
            view,
            axes: axes.collect(),
            part,
            has_timeline: timeline.is_some(),
            first_point: 0,
            later_starts: Vec::new(),
        };
        if let Some(timeline) = timeline {
            let (date, days) = (view.partition.date, 1 + u64::from(view.partition.is_overnight));
            let (points, origin) = (timeline.points_of(date, days), Table::origin(date));
            index.first_point = points.start as u32;
            index.later_starts.extend(timeline.starts[points][1..].iter().map(|start| start * 1000 - origin));
        }
        index
    }

    /// Whether the rows of one segment can fall into different groups.
    pub fn splits_segments(&self) -> bool {
        !self.later_starts.is_empty() || self.axes.iter().any(|axis| axis.is_per_row)
    }

    pub fn batch_size(&self) -> usize {
        self.axes.iter().fold(GROUP_IDS_PER_BATCH, |size, axis| size / axis.column.max_names()).max(1)
    }

    /// Finds the groups of each span, and adds those that `groups` lacks. `known` is for these groups alone.
    pub fn assign(&self, spans: &[RowSpan], groups: &mut Groups, known: &mut CodeIds) -> Result<Assignment> {
        let has_one_group = self.axes.iter().all(|axis| axis.column.max_names() == 1);
        let group_ids = match &self.axes[..] {
            [] if self.later_starts.is_empty() && !spans.is_empty() => {
                vec![groups.group_id_of(self.first_point, &[]); spans.len()]
            }
            // The commonest question needs no combinations, and its codes keep their groups from day to day.
            [axis] if has_one_group && !self.has_timeline => {
                let mut ids = known.of(axis.column.code_space());
                let id_of = |code: u32| ids.get(code, || self.group_id_of(groups, 0, &[axis.column.name(code, 0)]));
                spans.iter().map(|span| axis.code(*span)).map(id_of).collect()
            }
            _ => return self.assign_by_combination(spans, groups, has_one_group),
        };
        groups.check_size().map(|()| self.assignment(group_ids, None))
    }

    fn assign_by_combination(&self, spans: &[RowSpan], groups: &mut Groups, has_one_group: bool) -> Result<Assignment> {
        let points = spans.iter().map(|span| self.point(*span)).collect();
        let mut combinations = Combinations { of_items: points, count: self.later_starts.len() + 1 };
        for axis in &self.axes {
            combinations.add_codes(axis.column.code_count(), spans.iter().map(|span| axis.code(*span)));
        }
        // All spans of a combination have the same groups, so look up one example of each.
        let (mut ranges, mut group_ids) = (vec![(0, 0); combinations.count], Vec::new());
        for (combination, example) in combinations.examples() {
            let start = group_ids.len() as u32;
            self.push_group_ids(spans[example], groups, &mut group_ids)?;
            ranges[combination] = (start, group_ids.len() as u32);
        }
        let ranges = combinations.of_items.iter().map(|combination| ranges[*combination]);
        if has_one_group {
            return Ok(self.assignment(ranges.map(|(start, _)| group_ids[start as usize]).collect(), None));
        }
        let pairs =
            (0..).zip(ranges).flat_map(|(span, (start, end))| (start..end).map(move |position| (span, position)));
        let (spans, group_ids) = pairs.map(|(span, position): (u32, u32)| (span, group_ids[position as usize])).unzip();
        Ok(self.assignment(group_ids, Some(spans)))
    }

    fn assignment(&self, group_ids: Vec<u32>, spans: Option<Vec<u32>>) -> Assignment {
        Assignment { group_ids, spans, has_other_parts: !self.part.is_all() }
    }

    fn group_id_of(&self, groups: &mut Groups, point: u32, names: &[&str]) -> u32 {
        if self.part.has(names) { groups.group_id_of(point, names) } else { OTHER_PART }
    }

    /// The span's point on the timeline, counted from the partition's first point.
    #[inline]
    fn point(&self, span: RowSpan) -> usize {
        if self.later_starts.is_empty() {
            return 0;
        }
        let run = self.view.partition.segments.run(span.segment());
        let time = i64::from(self.view.table.time(run, span.rows().start));
        self.later_starts.partition_point(|start| *start <= time)
    }

    /// Appends the span's groups. A code with several names, such as goals, gives a group for each name.
    fn push_group_ids(&self, span: RowSpan, groups: &mut Groups, group_ids: &mut Vec<u32>) -> Result<()> {
        let point = self.first_point + self.point(span) as u32;
        let name_count = |axis: &Axis| axis.column.name_count(axis.code(span));
        for mut choice in 0..self.axes.iter().map(name_count).fold(1, usize::saturating_mul) {
            let mut names = [""; MAX_DIMENSIONS];
            for (name, axis) in names.iter_mut().zip(&self.axes) {
                *name = axis.column.name(axis.code(span), choice % name_count(axis));
                choice /= name_count(axis);
            }
            group_ids.push(self.group_id_of(groups, point, &names[..self.axes.len()]));
            groups.check_size()?;
        }
        Ok(())
    }
}
