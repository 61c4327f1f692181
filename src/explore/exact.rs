//! Answers a query from detail: computes its groups, and turns those that come first into rows.

use std::cmp::Ordering;
use std::sync::Arc;

use super::answer::{Answer, Row};
use super::group_part::GroupPart;
use super::groups::Groups;
use super::metric::{Figure, Metric};
use super::money::Unconverted;
use super::paging::{Paging, check_text_size, keep_least};
use super::query::{Query, ResultOptions};
use super::scan::groups_of;
use crate::detail::DetailSnapshot;
use crate::error::{Code, Result};
use crate::time::format_time;

/// With more groups than fit in memory, the rows up to the end of the page are held, and may be this many.
const MAX_HELD_ROWS: usize = 110_000;

struct Request {
    query: Query,
    options: ResultOptions,
}

struct ScanResult {
    request: Arc<Request>,
    groups: Groups,
    /// The people that conversion rates are divided by. Empty unless a conversion rate is asked for.
    bases: Groups,
}

/// The rows that come first, and how many there are in all.
#[derive(Default)]
struct Leaders {
    rows: Vec<(Rank<Vec<String>>, Row)>,
    count: usize,
}

/// What decides a row's place.
struct Rank<Names> {
    figure: Figure,
    point: u32,
    names: Names,
}

pub async fn exact_answer(query: Query, options: ResultOptions, detail: &mut DetailSnapshot) -> Result<Answer> {
    let request = Arc::new(Request { query, options });
    let (offset, limit) = (request.options.offset, request.options.limit);
    match request.scan(&request.query, GroupPart::ALL, detail).await {
        Ok(result) => detail.run_blocking(move || result.answer(result.leaders(offset)?, offset)).await,
        Err(error) if error.code == Code::QueryTooLarge && !request.query.by.is_empty() => {
            if offset + limit > MAX_HELD_ROWS {
                return Err(error.code.because(format!(
                    "{error}, or for an `offset` and a `limit` that add up to at most {MAX_HELD_ROWS}"
                )));
            }
            let leaders = request.leaders_of_parts(detail).await?;
            let total = Query { by: Vec::new(), timeline: None, ..request.query.clone() };
            let total = request.scan(&total, GroupPart::ALL, detail).await?;
            detail.run_blocking(move || total.answer(leaders, 0)).await
        }
        Err(error) => Err(error),
    }
}

impl Request {
    async fn scan(self: &Arc<Self>, query: &Query, part: GroupPart, detail: &mut DetailSnapshot) -> Result<ScanResult> {
        let (mut groups, mut bases) = (groups_of(query.clone(), part.clone(), detail).await?, Groups::default());
        if query.measures(Metric::ConversionRate) {
            let base = query.conversion_base();
            let part = if base.by.is_empty() { GroupPart::ALL } else { part.of_hashed_dimensions() };
            bases = groups_of(base, part, detail).await?;
        }
        // A curve has no gaps, so a point without rows gets an empty group.
        if let Some(timeline) = query.timeline.as_ref().filter(|_| query.by.is_empty()) {
            for point in 0..timeline.starts.len() as u32 {
                groups.group_id_of(point, &[]);
            }
        }
        Ok(ScanResult { request: self.clone(), groups, bases })
    }

    async fn leaders_of_parts(self: &Arc<Self>, detail: &mut DetailSnapshot) -> Result<Leaders> {
        // A group must be in the same part as its base.
        let has_bases = self.query.measures(Metric::ConversionRate) && !self.query.conversion_base().by.is_empty();
        let is_hashed =
            |position: usize| !has_bases || self.query.by.get(position).is_some_and(|by| !by.is_conversion());
        let (mut next, mut leaders) = (Some(GroupPart::first(std::array::from_fn(is_hashed))), Leaders::default());
        while let Some(part) = next {
            match self.scan(&self.query, part.clone(), detail).await {
                Ok(result) => {
                    next = part.next(result.groups.filled().max(result.bases.filled()));
                    leaders = detail.run_blocking(move || result.added_to(leaders)).await?;
                }
                Err(error) if error.code == Code::QueryTooLarge => next = Some(part.halved().ok_or(error)?),
                Err(error) => return Err(error),
            }
        }
        Ok(leaders)
    }

    fn compare<Names>(
        &self,
        a: &Rank<Names>,
        b: &Rank<Names>,
        by_names: impl Fn(&Names, &Names) -> Ordering,
    ) -> Ordering {
        let (by_figure, by_start) = (a.figure.largest_first(b.figure), a.point.cmp(&b.point));
        let by_both = if self.options.sort.is_some() { by_figure.then(by_start) } else { by_start.then(by_figure) };
        by_both.then_with(|| by_names(&a.names, &b.names))
    }
}

impl ScanResult {
    /// `leaders` lack the first `skipped` rows.
    fn answer(&self, Leaders { mut rows, count }: Leaders, skipped: usize) -> Result<Answer> {
        let Request { query, options } = &*self.request;
        let total = |metric: Metric| match metric {
            Metric::Amount if !query.has_one_currency() => Figure::Unknown,
            _ => metric.of(&self.groups.total, Some(&self.groups.total_vitals), self.bases.total.people),
        };
        let has_value = options.metrics.contains(&Metric::Value);
        let unconverted = if has_value { self.groups.total_unconverted.clone() } else { Unconverted::default() };
        rows.sort_unstable_by(|(a, _), (b, _)| self.request.compare(a, b, Vec::cmp));
        Ok(Answer {
            total: Row::default().with_figures(&options.metrics, total).with_unconverted(unconverted),
            currency: has_value.then(|| query.criteria.site.settings.currency.clone()),
            widened_to: None,
            rows: rows.into_iter().skip(options.offset - skipped).map(|(_, row)| row).collect(),
            more: Paging { offset: options.offset, limit: options.limit }.has_more(count)?,
            total_rows: options.has_total_rows.then_some(count),
        })
    }

    /// The rows up to the end of the page, in no order, without the first `skipped`.
    fn leaders(&self, skipped: usize) -> Result<Leaders> {
        let options = &self.request.options;
        let metric = options.sort.unwrap_or(options.metrics[0]);
        let is_found =
            |id: &usize| options.search.as_ref().is_none_or(|search| self.names(*id).any(|name| search.matches(name)));
        let rank = |id: usize| Rank { figure: self.figure(metric, id), point: self.groups.point(id), names: id };
        let mut ranks: Vec<Rank<usize>> = (0..self.groups.sums.len()).filter(is_found).map(rank).collect();
        let compare =
            |a: &Rank<usize>, b: &Rank<usize>| self.request.compare(a, b, |a, b| self.names(*a).cmp(self.names(*b)));
        let count = ranks.len();
        keep_least(&mut ranks, options.offset + options.limit, compare);
        if (1..ranks.len()).contains(&skipped) {
            ranks.select_nth_unstable_by(skipped, compare);
        }
        let page = ranks.get(skipped..).unwrap_or_default();
        // The groups' own limit is not enough, since many rows can repeat one long name.
        check_text_size(page.iter().flat_map(|rank| self.names(rank.names)).map(str::len).sum())?;
        let with_row = |&Rank { figure, point, names: id }: &Rank<usize>| {
            (Rank { figure, point, names: self.names(id).map(str::to_owned).collect() }, self.row(id))
        };
        Ok(Leaders { rows: page.iter().map(with_row).collect(), count })
    }

    fn added_to(&self, Leaders { mut rows, count }: Leaders) -> Result<Leaders> {
        let (own, options) = (self.leaders(0)?, &self.request.options);
        rows.extend(own.rows);
        keep_least(&mut rows, options.offset + options.limit, |(a, _), (b, _)| self.request.compare(a, b, Vec::cmp));
        check_text_size(rows.iter().flat_map(|(rank, _)| &rank.names).map(String::len).sum())?;
        Ok(Leaders { rows, count: count + own.count })
    }

    fn names(&self, group_id: usize) -> impl Iterator<Item = &str> {
        self.groups.names(group_id, self.request.query.by.len())
    }

    fn figure(&self, metric: Metric, group_id: usize) -> Figure {
        let base = if metric == Metric::ConversionRate { self.base_of(group_id) } else { 0 };
        metric.of(&self.groups.sums[group_id], self.groups.vitals.get(group_id), base)
    }

    fn base_of(&self, group_id: usize) -> u64 {
        let shared =
            self.request.query.by.iter().zip(self.names(group_id)).filter(|(dimension, _)| !dimension.is_conversion());
        let names: Vec<&str> = shared.map(|(_, name)| name).collect();
        if names.is_empty() && self.request.query.timeline.is_none() {
            return self.bases.total.people;
        }
        self.bases.find(self.groups.point(group_id), &names).map_or(0, |sums| sums.people)
    }

    fn row(&self, group_id: usize) -> Row {
        let mut row = Row::default();
        if let Some(timeline) = &self.request.query.timeline {
            let start = timeline.starts[self.groups.point(group_id) as usize];
            row = row.with_text("start", format_time(start, self.request.query.criteria.zone));
        }
        for (dimension, name) in self.request.query.by.iter().zip(self.names(group_id)) {
            row = row.with_text(dimension.name(), name);
        }
        if let Some(unconverted) = self.groups.unconverted.get(&(group_id as u32))
            && self.request.options.metrics.contains(&Metric::Value)
        {
            row = row.with_unconverted(unconverted.clone());
        }
        row.with_figures(&self.request.options.metrics, |metric| self.figure(metric, group_id))
    }
}
