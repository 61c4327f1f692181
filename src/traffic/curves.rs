//! Traffic over time.

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Core;
use crate::error::{Code, Result};
use crate::sites::Site;
use crate::tally::{Figures, Series, Snapshot, Tally};
use crate::time::{Range, Step, date_of, format_time};

/// Buckets whose sketches are in memory at once.
const CHUNK: usize = 128;

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Traffic {
    pub pv: i64,
    pub uv: i64,
    pub ip: i64,
}

impl From<&Figures> for Traffic {
    fn from(figures: &Figures) -> Self {
        Self { pv: figures.count, uv: figures.visitors(), ip: figures.addresses() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct DayPoint {
    pub date: NaiveDate,
    pub start: String,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Serialize, ToSchema)]
pub struct HourPoint {
    pub start: String,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Visitors first seen that day in this hour.
    pub new_uv: i64,
    pub new_ip: i64,
}

#[derive(Serialize, ToSchema)]
pub struct MinutePoint {
    pub start: String,
    pub pv: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Visits {
    pub pv: i64,
    pub uv: i64,
}

pub async fn daily(core: &Core, site: &Site, range: Range) -> Result<(Traffic, Vec<DayPoint>)> {
    let (zone, series) = (site.zone(), Series::TRAFFIC.at(Step::Day));
    let days = range.points(Step::Day, zone)?;
    let mut snapshot = core.engine.snapshot(site.reference(), &[(Series::TRAFFIC, range)]).await?;
    let (mut total, mut points) = (Figures::default(), Vec::new());
    each_bucket(&mut snapshot, series, &days, range.to, |start, tallies| {
        let day = Figures::of(tallies)?;
        total.merge(&day);
        points.push(DayPoint {
            date: date_of(start, zone),
            start: format_time(start, zone),
            traffic: Traffic::from(&day),
        });
        Ok(())
    })
    .await?;
    Ok((Traffic::from(&total), points))
}

pub async fn hourly(core: &Core, site: &Site, range: Range) -> Result<(Traffic, Vec<HourPoint>)> {
    let zone = site.zone();
    range.points(Step::Hour, zone)?;
    // Who is new in an hour depends on the hours of that day before it.
    let read = Range { from: Step::Day.floor(range.from, zone), ..range };
    let hours: Vec<i64> = read.buckets(Step::Hour, zone).collect();
    let mut snapshot = core.engine.snapshot(site.reference(), &[(Series::TRAFFIC, read)]).await?;
    let (mut total, mut points) = (Figures::default(), Vec::new());
    let (mut day, mut day_end, mut seen) = (Figures::default(), 0, Traffic::default());
    each_bucket(&mut snapshot, Series::TRAFFIC, &hours, read.to, |start, tallies| {
        if start >= day_end {
            (day, day_end, seen) = (Figures::default(), Step::Day.next(start, zone), Traffic::default());
        }
        let (hour, seen_before) = (Figures::of(tallies)?, seen);
        if hour.count > 0 {
            day.merge(&hour);
            seen = Traffic::from(&day);
        }
        if range.contains(start) {
            total.merge(&hour);
            let traffic = Traffic::from(&hour);
            let new_uv = (seen.uv - seen_before.uv).clamp(0, traffic.uv);
            let new_ip = (seen.ip - seen_before.ip).clamp(0, traffic.ip);
            points.push(HourPoint { start: format_time(start, zone), traffic, new_uv, new_ip });
        }
        Ok(())
    })
    .await?;
    Ok((Traffic::from(&total), points))
}

pub async fn minutely(core: &Core, site: &Site, range: Range, step: Step) -> Result<Vec<MinutePoint>> {
    let starts = range.points(step, site.zone())?;
    let horizon = core.installation.minute_retention.horizon(Step::Minute, site.zone(), core.clock.seconds());
    if range.from < horizon {
        return Err(Code::ResolutionUnavailable.because(format!(
            "minute curves are kept from {} (HITMETER_MINUTE_DAYS); before that there are hourly and daily ones",
            format_time(horizon, site.zone())
        )));
    }
    let mut snapshot = core.engine.snapshot(site.reference(), &[(Series::MINUTES, range)]).await?;
    minute_points(&mut snapshot, &starts, range.to).await
}

/// The last five minutes, and the curve of the last thirty. Both include the current minute.
pub async fn realtime(core: &Core, site: &Site) -> Result<(Visits, Vec<MinutePoint>)> {
    let to = Step::Minute.next(core.clock.seconds(), site.zone());
    let [five, thirty] = [5, 30].map(|minutes| Range { from: to - minutes * 60, to });
    let mut snapshot =
        core.engine.snapshot(site.reference(), &[(Series::MINUTES, thirty), (Series::RECENT, five)]).await?;
    let now = Figures::of(&snapshot.tallies(Series::RECENT, five).await?)?;
    let points = minute_points(&mut snapshot, &thirty.points(Step::Minute, site.zone())?, to).await?;
    Ok((Visits { pv: now.count, uv: now.visitors() }, points))
}

/// All that the site has counted, plus its base; and its first hour.
pub async fn lifetime(core: &Core, site: &Site) -> Result<(Visits, Option<i64>)> {
    let mut snapshot = core.engine.snapshot(site.reference(), &[(Series::TRAFFIC, Range::ALL)]).await?;
    let all = Figures::of(&snapshot.tallies(Series::TRAFFIC.at(Step::Lifetime), Range::ALL).await?)?;
    let base = site.settings.base;
    let visits = Visits { pv: all.count + base.pv as i64, uv: all.visitors() + base.uv as i64 };
    Ok((visits, snapshot.first_bucket(Series::TRAFFIC).await?))
}

async fn minute_points(snapshot: &mut Snapshot, starts: &[i64], end: i64) -> Result<Vec<MinutePoint>> {
    let (zone, mut points) = (snapshot.site.zone, Vec::new());
    each_bucket(snapshot, Series::MINUTES, starts, end, |start, tallies| {
        points.push(MinutePoint { start: format_time(start, zone), pv: tallies.iter().map(|tally| tally.count).sum() });
        Ok(())
    })
    .await?;
    Ok(points)
}

/// Visits each bucket in order, the empty ones too, with its saved and unsaved tallies.
async fn each_bucket(
    snapshot: &mut Snapshot,
    series: Series,
    starts: &[i64],
    end: i64,
    mut visit: impl FnMut(i64, &[Tally]) -> Result<()>,
) -> Result<()> {
    let ends = starts.iter().copied().skip(1).chain([end]);
    let buckets: Vec<Range> = starts.iter().zip(ends).map(|(&from, to)| Range { from, to }).collect();
    for chunk in buckets.chunks(CHUNK) {
        let tallies = snapshot.tallies(series, Range { from: chunk[0].from, to: chunk[chunk.len() - 1].to }).await?;
        let mut rest = tallies.as_slice();
        for bucket in chunk {
            let within = rest.split_off(..rest.partition_point(|tally| tally.bucket < bucket.to));
            visit(bucket.from, within.unwrap_or_default())?;
        }
    }
    Ok(())
}
