//! Answers a query from the tallies, by translating it into one of `traffic`'s reads.
//!
//! The tallies outlive detail, but hold far less: one count and one sketch of visitors for each hour, each day,
//! and each day's value of a top list. A query that needs more is refused by name.

use super::answer::{Answer, Row};
use super::filter::Filter;
use super::groups::MAX_GROUPS;
use super::metric::{Figure, Metric};
use super::query::{Query, ResultOptions};
use super::timeline::Interval;
use crate::catalog::sites::Site;
use crate::error::{Code, Error, Result};
use crate::http::Call;
use crate::record::Dimension;
use crate::series;
use crate::time::{Period, Range, Step, Zone};
use crate::traffic::{
    DailyFigures, DailyFilter, DailyQuery, TopOrder, TopRow, TopSelection, Traffic, read_hourly, top_page,
};

/// A total that ends within a day is read from hourly tallies. For more days than this, that would be slow.
const MAX_DAYS_BY_HOUR: usize = 92;
/// A total over more days than this is read by month, because a curve of days has a limit on its points.
const MAX_DAYS_BY_DAY: usize = 3660;

/// A query that the tallies can answer.
pub struct Estimate {
    read: TallyRead,
    asked: Range,
    has_step: bool,
}

enum TallyRead {
    Hours,
    Days(Period, Option<DailyFilter>),
    TopList(Dimension),
}

/// The figures of a point, a row or a total, whichever read gave them.
#[derive(Clone, Copy, Default)]
struct Counts {
    /// Page views, or for the dimension `event`, events.
    count: Option<i64>,
    visitors: Option<i64>,
    addresses: Option<i64>,
    imported: bool,
}

impl Estimate {
    /// The metrics that the tallies have.
    pub const METRICS: [Metric; 3] = [Metric::Pv, Metric::Uv, Metric::Ip];

    /// Fails with `resolution_unavailable`, naming the first part of the query that needs detail.
    pub fn plan(query: &Query, options: &ResultOptions) -> Result<Self> {
        let (asked, zone) = (query.criteria.range, query.criteria.zone);
        let whole_days = widened(asked, Step::Day, zone);
        let is_longer_than = |days: usize| whole_days.buckets(Step::Day, zone).nth(days).is_some();
        let interval = query.timeline.as_ref().map(|timeline| timeline.interval);
        let period = match interval {
            Some(Interval::Hour) => None,
            Some(Interval::Days(period)) => Some(period),
            // A value has no saved points, so its total is quickest from the months' sketches.
            None if !query.criteria.filters.is_empty() || is_longer_than(MAX_DAYS_BY_DAY) => Some(Period::Month),
            None => Some(Period::Day),
        };
        let total_needs_hours = interval.is_none() && whole_days != asked && !is_longer_than(MAX_DAYS_BY_HOUR);

        let (read, top_list) = match (&query.by[..], &query.criteria.filters[..], period) {
            ([], [], Some(period)) if !total_needs_hours => (TallyRead::Days(period, None), None),
            ([], [], _) => (TallyRead::Hours, None),
            ([], [_], None) => return Err(needs_detail("`step=hour` with a filter")),
            ([], [filter], Some(period)) => {
                let (dimension, daily_filter) = daily_filter_of(filter)?;
                (TallyRead::Days(period, Some(daily_filter)), Some(dimension))
            }
            ([], [_, second, ..], _) => return Err(needs_detail(&format!("a second filter, `{}`,", second.name))),
            ([_, ..], [filter, ..], _) => return Err(needs_detail(&format!("`by` with the filter `{}`", filter.name))),
            ([_, second, ..], ..) => return Err(needs_detail(&format!("a second dimension, `by={}`,", second.name()))),
            ([_], ..) if interval.is_some() => return Err(needs_detail("`by` with `step`")),
            ([by], ..) => {
                let dimension = by.top_list().ok_or_else(|| needs_detail(&format!("`by={}`", by.name())))?;
                (TallyRead::TopList(dimension), Some(dimension))
            }
        };
        check_metrics(query, options, top_list)?;
        Ok(Self { read, asked, has_step: interval.is_some() })
    }

    pub async fn answer(self, call: &Call, site: &Site, options: ResultOptions) -> Result<Answer> {
        let Self { read, asked, has_step } = self;
        let [hours, days] = [Step::Hour, Step::Day].map(|step| widened(asked, step, site.zone()));
        let read_days = async |period: Period, filter: Option<DailyFilter>| -> Result<Answer> {
            let curve = DailyQuery { range: days, period, filter }.curve(call, site).await?;
            let points = curve.points.into_iter().map(|point| (point.start, point.figures.into()));
            Ok(curve_answer(curve.total.into(), points.filter(|_| has_step).collect(), &options))
        };
        let (answer, bucket) = match read {
            TallyRead::Hours => match read_hourly(call, site, hours).await {
                // Imported days have no hours, so a total that includes one covers whole days.
                Err(error) if error.code == Code::ResolutionUnavailable && !has_step => {
                    (read_days(Period::Day, None).await?, Step::Day)
                }
                curve => {
                    let (total, points) = curve?;
                    let points = points.into_iter().map(|point| (point.start, point.traffic.into()));
                    (curve_answer(total.into(), points.filter(|_| has_step).collect(), &options), Step::Hour)
                }
            },
            TallyRead::Days(period, filter) => (read_days(period, filter).await?, Step::Day),
            TallyRead::TopList(dimension) => (list_answer(call, site, dimension, days, options).await?, Step::Day),
        };
        let is_widened = widened(asked, bucket, site.zone()) != asked;
        Ok(Answer { widened_to: is_widened.then(|| bucket.name()), ..answer })
    }
}

/// The whole buckets of `step` that the range touches.
fn widened(range: Range, step: Step, zone: Zone) -> Range {
    Range { from: step.floor(range.from, zone), to: step.ceil(range.to, zone) }
}

fn needs_detail(what: &str) -> Error {
    Code::ResolutionUnavailable.because(format!("{what} cannot be estimated"))
}

/// The tallies can apply a filter only if it keeps one value of a top list.
fn daily_filter_of(filter: &Filter) -> Result<(Dimension, DailyFilter)> {
    let Some((dimension, value)) = filter.dimension.top_list().zip(filter.only_value()) else {
        return Err(needs_detail(&format!(
            "the filter `{}`, which does not keep one value of a top list,",
            filter.name
        )));
    };
    Ok((dimension, DailyFilter::typed(dimension.name(), value)?))
}

/// `top_list` is the dimension that the query groups or filters by, if any.
fn check_metrics(query: &Query, options: &ResultOptions, top_list: Option<Dimension>) -> Result<()> {
    let count = if top_list == Some(Dimension::Event) { Metric::Events } else { Metric::Pv };
    let of_a_top_list = [count, Metric::Uv];
    let offered = if top_list.is_some() { &of_a_top_list[..] } else { &Estimate::METRICS[..] };
    if let Some(metric) = query.measured.iter().find(|metric| !offered.contains(metric)) {
        let of_what = top_list.map(|dimension| format!(" for values of `{}`", dimension.name())).unwrap_or_default();
        return Err(needs_detail(&format!("the metric `{}`{of_what}", metric.name())));
    }
    if !query.by.is_empty() && options.sort.unwrap_or(options.metrics[0]) != count {
        return Err(needs_detail(&format!("a list in any order but `sort={}`", count.name())));
    }
    Ok(())
}

/// `points` are in order of time, each with its start.
fn curve_answer(total: Counts, mut points: Vec<(String, Counts)>, options: &ResultOptions) -> Answer {
    if let Some(metric) = options.sort {
        points.sort_by(|(_, a), (_, b)| a.figure(metric).largest_first(b.figure(metric)));
    }
    let point_count = points.len();
    let page = points.into_iter().skip(options.offset).take(options.limit);
    Answer {
        total: total.append_to(Row::default(), &options.metrics),
        rows: page
            .map(|(start, counts)| counts.append_to(Row::default().with_text("start", start), &options.metrics))
            .collect(),
        more: point_count > options.offset + options.limit,
        total_rows: options.has_total_rows.then_some(point_count),
        ..Answer::default()
    }
}

async fn list_answer(
    call: &Call,
    site: &Site,
    dimension: Dimension,
    range: Range,
    options: ResultOptions,
) -> Result<Answer> {
    let ResultOptions { metrics, search, offset, limit, has_total_rows, .. } = options;
    let (series, order) = (series::top_list(dimension), TopOrder::PageViews);
    let selection = TopSelection { series, range, order, search, offset, limit, has_total_rows };
    let page = top_page(&call.app.ledger, site, call.caller(), &selection).await?;
    // Only `limit=all` is this large. A CSV has no `more`, so a cut list would pass for a whole one.
    if limit == MAX_GROUPS && page.more {
        let advice = "ask for a shorter range, or page with a `limit` and `offset`";
        return Err(Code::QueryTooLarge.because(format!("this list has more than {MAX_GROUPS} rows: {advice}")));
    }
    let row =
        |row: TopRow| Counts::from(&row).append_to(Row::default().with_text(dimension.name(), row.value), &metrics);
    Ok(Answer {
        // A top list leaves out the hits that have no value, so the site's total would not be its rows' total.
        total: Counts { imported: page.imported, ..Counts::default() }.append_to(Row::default(), &metrics),
        rows: page.rows.into_iter().map(row).collect(),
        more: page.more,
        total_rows: page.total_rows.map(|rows| rows as usize),
        ..Answer::default()
    })
}

impl Counts {
    /// The metric must have passed [`check_metrics`].
    fn figure(self, metric: Metric) -> Figure {
        let value = match metric {
            Metric::Uv => self.visitors,
            Metric::Ip => self.addresses,
            _ => self.count,
        };
        value.map_or(Figure::Unknown, |value| Figure::Count(value as u64))
    }

    fn append_to(self, row: Row, metrics: &[Metric]) -> Row {
        row.with_figures(metrics, |metric| self.figure(metric)).with_imported(self.imported)
    }
}

impl From<Traffic> for Counts {
    fn from(Traffic { pv, uv, ip }: Traffic) -> Self {
        Self { count: Some(pv), visitors: Some(uv), addresses: ip, imported: false }
    }
}

impl From<DailyFigures> for Counts {
    fn from(DailyFigures { pv, count, uv, ip, imported, .. }: DailyFigures) -> Self {
        Self { count: pv.or(count), visitors: uv, addresses: ip, imported }
    }
}

impl From<&TopRow> for Counts {
    fn from(row: &TopRow) -> Self {
        Self { count: row.pv.or(row.count), visitors: row.uv, addresses: None, imported: row.imported }
    }
}
