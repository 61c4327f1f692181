//! From a query's groups to the page of rows that was asked for.

use std::cmp::Ordering;

use serde::{Serialize, Serializer};

use super::dimension::Facet;
use super::groups::Groups;
use super::metric::{Figure, Metric};
use super::query::{Query, View};
use super::scan::groups_of;
use crate::detail::DetailSnapshot;
use crate::error::{Code, Result};
use crate::http::csv;
use crate::time::format_time;

/// Many rows can repeat one long name, so the bound on the groups' names is none on a page's.
const MOST_PAGE_BYTES: usize = 16 << 20;

pub struct Answer {
    pub total: Row,
    pub rows: Vec<Row>,
    pub more: bool,
    pub total_rows: Option<usize>,
}

/// Its fields, in order.
pub struct Row(Vec<(String, Field)>);

#[derive(Serialize)]
#[serde(untagged)]
enum Field {
    Text(String),
    Figure(Figure),
}

struct Findings {
    query: Query,
    view: View,
    groups: Groups,
    /// Empty unless a conversion rate is asked for.
    audiences: Groups,
}

pub async fn answer(query: Query, view: View, detail: &mut DetailSnapshot) -> Result<Answer> {
    let groups = groups_of(query.clone(), detail).await?;
    let mut audiences = Groups::default();
    if query.measures(Metric::ConversionRate) {
        audiences = groups_of(query.audience(), detail).await?;
    }
    detail.compute(move || Findings { query, view, groups, audiences }.into_answer()).await
}

impl Findings {
    fn into_answer(mut self) -> Result<Answer> {
        if let Some(timeline) = self.query.timeline.as_ref().filter(|_| self.query.by.is_empty()) {
            for point in 0..timeline.starts.len() as u32 {
                self.groups.slot_of(point, &[]);
            }
        }
        let View { offset, limit, .. } = self.view;
        let slots = self.slots_in_order();
        let total = |metric: &Metric| metric.of(&self.groups.total, self.audiences.total.visitors);
        let page = || slots.iter().copied().skip(offset).take(limit);
        if page().flat_map(|slot| self.names(slot)).map(str::len).sum::<usize>() > MOST_PAGE_BYTES {
            return Err(Code::QueryTooLarge.because(format!(
                "these rows have more than {} MiB of names: ask for them in pages, with `limit` and `offset`",
                MOST_PAGE_BYTES >> 20
            )));
        }
        Ok(Answer {
            total: Row(self.view.metrics.iter().map(|metric| field(*metric, total(metric))).collect()),
            rows: page().map(|slot| self.row(slot)).collect(),
            more: slots.len() > offset + limit,
            total_rows: self.view.has_total_rows.then_some(slots.len()),
        })
    }

    fn slots_in_order(&self) -> Vec<usize> {
        let metric = self.view.sort.unwrap_or(self.view.metrics[0]);
        let mut slots: Vec<usize> = (0..self.groups.sums.len()).collect();
        let figures: Vec<Figure> = slots.iter().map(|slot| self.figure(metric, *slot)).collect();
        if let Some(search) = &self.view.search {
            slots.retain(|slot| self.names(*slot).any(|name| search.matches(name)));
        }
        let compare = |&a: &usize, &b: &usize| -> Ordering {
            let by_figure = figures[a].largest_first(figures[b]);
            let by_start = self.groups.point(a).cmp(&self.groups.point(b));
            let by_both = if self.view.sort.is_some() { by_figure.then(by_start) } else { by_start.then(by_figure) };
            by_both.then_with(|| self.names(a).cmp(self.names(b)))
        };
        slots.sort_unstable_by(compare);
        slots
    }

    fn names(&self, slot: usize) -> impl Iterator<Item = &str> {
        self.groups.names(slot, self.query.by.len())
    }

    fn figure(&self, metric: Metric, slot: usize) -> Figure {
        let audience = if metric == Metric::ConversionRate { self.audience_of(slot) } else { 0 };
        metric.of(&self.groups.sums[slot], audience)
    }

    fn audience_of(&self, slot: usize) -> u64 {
        let shared = self.query.by.iter().zip(self.names(slot)).filter(|(facet, _)| !facet.is_conversion());
        let names: Vec<&str> = shared.map(|(_, name)| name).collect();
        if names.is_empty() && self.query.timeline.is_none() {
            return self.audiences.total.visitors;
        }
        self.audiences.find(self.groups.point(slot), &names).map_or(0, |sums| sums.visitors)
    }

    fn row(&self, slot: usize) -> Row {
        let mut fields = Vec::new();
        if let Some(timeline) = &self.query.timeline {
            let start = timeline.starts[self.groups.point(slot) as usize];
            fields.push(("start".to_owned(), Field::Text(format_time(start, self.query.criteria.zone))));
        }
        let facets = self.query.by.iter().zip(self.names(slot));
        fields.extend(facets.map(|(facet, name)| (facet.name(), Field::Text(name.to_owned()))));
        fields.extend(self.view.metrics.iter().map(|metric| field(*metric, self.figure(*metric, slot))));
        Row(fields)
    }
}

fn field(metric: Metric, figure: Figure) -> (String, Field) {
    (metric.name().to_owned(), Field::Figure(figure))
}

/// The names of a row's fields.
pub fn header(query: &Query, view: &View) -> Vec<String> {
    let start = query.timeline.as_ref().map(|_| "start".to_owned());
    let metrics = view.metrics.iter().map(|metric| metric.name().to_owned());
    start.into_iter().chain(query.by.iter().map(Facet::name)).chain(metrics).collect()
}

impl Row {
    /// A negative sum stays a number, while no text can become a formula.
    pub fn into_cells(self) -> Vec<String> {
        let cell = |(_, field): (String, Field)| match field {
            Field::Text(text) => csv::as_text(text),
            Field::Figure(figure) => figure.to_string(),
        };
        self.0.into_iter().map(cell).collect()
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, field)| (name, field)))
    }
}
