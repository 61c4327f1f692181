//! Traffic by day, week or month: all of a site's, or that of one value of a top list.

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use super::curves::{self, Traffic};
use super::daily_filter::DailyFilter;
use super::dimension::figure_names;
use crate::catalog::sites::Site;
use crate::engine::{Estimates, Series};
use crate::error::{Error, Result};
use crate::http::{Call, Fields};
use crate::time::{Period, Range, Step, Zone, date_of, format_time, start_of};

/// The values of `step` that ask for the default.
pub const DAY_STEPS: [&str; 3] = ["day", "1d", "daily"];

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct DailyFigures {
    /// Absent for an event.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pv: Option<i64>,
    /// For an event, in place of `pv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    count: Option<i64>,
    /// Absent for an article.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    uv: Option<i64>,
    /// For an article, in place of `uv`: each day's distinct readers, added up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    views: Option<i64>,
    /// Null with a filter.
    #[schema(required)]
    ip: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct DayPoint {
    /// The first day of its week or month, even where the range begins later.
    date: NaiveDate,
    start: String,
    #[serde(flatten)]
    figures: DailyFigures,
}

pub struct DailyCurve {
    pub total: DailyFigures,
    pub points: Vec<DayPoint>,
}

pub struct DailyQuery {
    range: Range,
    period: Period,
    filter: Option<DailyFilter>,
}

impl DailyQuery {
    pub fn read(query: &Fields, range: Range) -> Result<Self> {
        let step = query.parameter("step").unwrap_or("day").to_ascii_lowercase();
        let period = if DAY_STEPS.contains(&step.as_str()) { Some(Period::Day) } else { Period::named(&step) };
        let period = period.ok_or_else(|| Error::field("step", "must be one of day, week, month"))?;
        Ok(Self { range, period, filter: DailyFilter::read(query)? })
    }

    pub fn csv_header(&self) -> [&'static str; 5] {
        let [count, visitors] = figure_names(self.series());
        ["date", "start", count, visitors, "ip"]
    }

    pub async fn curve(&self, call: &Call, site: &Site) -> Result<DailyCurve> {
        if self.period == Period::Day && self.filter.is_none() {
            return self.curve_from_points(call, site).await;
        }
        let (series, zone) = (self.series(), site.zone());
        // A site's whole traffic is tallied under the empty key.
        let key = self.filter.as_ref().map_or("", |filter| &filter.key);
        let spans = self.period.spans(self.range, zone)?;
        let mut snapshot = call.app.engine.snapshot(site.reference(), call.caller(), &[(series, self.range)]).await?;
        let curve = snapshot.key_curve(series, key, &spans).await?;
        let mut points = Vec::with_capacity(spans.len());
        for (span, estimates) in spans.iter().zip(curve.points) {
            points.push(self.point(span.from, DailyFigures::of(series, estimates), zone));
        }
        Ok(DailyCurve { total: DailyFigures::of(series, curve.total), points })
    }

    /// Each save estimates the days of a site's whole traffic, so these need few sketches.
    async fn curve_from_points(&self, call: &Call, site: &Site) -> Result<DailyCurve> {
        let show = |start, point| self.point(start, Traffic::from(point).into(), site.zone());
        let (total, points) = curves::curve(call, site, self.range, Step::Day, show).await?;
        Ok(DailyCurve { total: total.into(), points })
    }

    fn series(&self) -> Series {
        self.filter.as_ref().map_or(Series::TRAFFIC, |filter| filter.series)
    }

    fn point(&self, day: i64, figures: DailyFigures, zone: Zone) -> DayPoint {
        let date = self.period.first_date(date_of(day, zone));
        DayPoint { date, start: format_time(start_of(date, zone), zone), figures }
    }
}

impl DailyFigures {
    fn of(series: Series, estimates: Estimates) -> Self {
        let (count, visitors) = (Some(estimates.count), Some(estimates.visitors));
        match series {
            Series::TRAFFIC => Self { pv: count, uv: visitors, ip: Some(estimates.addresses), ..Self::default() },
            Series::ARTICLES => Self { pv: count, views: visitors, ..Self::default() },
            Series::EVENTS => Self { count, uv: visitors, ..Self::default() },
            _ => Self { pv: count, uv: visitors, ..Self::default() },
        }
    }
}

impl From<Traffic> for DailyFigures {
    fn from(traffic: Traffic) -> Self {
        Self { pv: Some(traffic.pv), uv: Some(traffic.uv), ip: Some(traffic.ip), ..Self::default() }
    }
}

impl DayPoint {
    pub fn csv_row(&self) -> [String; 5] {
        let DailyFigures { pv, count, uv, views, ip } = self.figures;
        let cell = |figure: Option<i64>| figure.map(|figure| figure.to_string()).unwrap_or_default();
        [self.date.to_string(), self.start.clone(), cell(pv.or(count)), cell(uv.or(views)), cell(ip)]
    }
}
