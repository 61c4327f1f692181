//! Builds the traffic curves from saved points, and from sketches where the points are out of date.

use std::collections::{BTreeMap, BTreeSet};

use super::points;
use super::points::{Point, estimate_hours};
use crate::error::Result;
use crate::ledger::{Figures, Snapshot, Tally, tallies};
use crate::series;
use crate::time::{DAY, Range, Step};

#[derive(Default)]
pub struct TrafficCurve {
    pub total: Figures,
    /// The buckets that have hits, by their start.
    pub points: BTreeMap<i64, Point>,
}

/// The curve of a range of whole days. Each day has the hits that were counted under its date.
pub async fn daily_curve(snapshot: &mut Snapshot, range: Range) -> Result<TrafficCurve> {
    let zone = snapshot.site.zone;
    let mut curve = TrafficCurve { total: figures(snapshot, range).await?, points: BTreeMap::new() };
    let mut outdated = unsaved_days(snapshot);
    for point in saved_points(snapshot, Step::Day, range).await? {
        let day = Step::Day.current_start(point.bucket, zone);
        // After a change of time zone rules, a date can be saved under two starts. Estimates cannot be added, so that
        // date is computed from its sketches.
        if curve.points.insert(day, point).is_some() {
            outdated.insert(day);
        }
    }
    for day in outdated {
        let figures = figures(snapshot, Range::around(day, Step::Day, zone)).await?;
        curve.points.insert(day, Point::new(Step::Day, day, &figures));
    }
    Ok(curve)
}

/// The curve of a range of whole hours. The snapshot must hold the unsaved traffic from the start of the first day.
pub async fn hourly_curve(snapshot: &mut Snapshot, range: Range) -> Result<TrafficCurve> {
    let zone = snapshot.site.zone;
    if has_shifted_day_near(snapshot, range).await? {
        return curve_from_hours(snapshot, range).await;
    }
    let mut points = saved_points(snapshot, Step::Hour, range).await?;
    points.retain(|point| Step::Hour.current_start(point.bucket, zone) == point.bucket);
    let mut points: BTreeMap<i64, Point> = points.into_iter().map(|point| (point.bucket, point)).collect();
    for day in unsaved_days(snapshot) {
        let hours = outdated_hours(snapshot, Range::around(day, Step::Day, zone)).await?;
        points.extend(hours.into_iter().filter(|hour| range.contains(hour.bucket)).map(|hour| (hour.bucket, hour)));
    }
    let total = figures(snapshot, range).await?;
    // On the day when old and new time zone rules diverge, the start is the same but the hours are not.
    if total.count != points.values().map(|point| point.pv).sum::<i64>() {
        return curve_from_hours(snapshot, range).await;
    }
    Ok(TrafficCurve { total, points })
}

/// The points of a day from its first hour with unsaved hits on.
async fn outdated_hours(snapshot: &mut Snapshot, day: Range) -> Result<Vec<Point>> {
    let unsaved: Vec<Tally> =
        snapshot.unsaved(series::TRAFFIC).filter(|hour| day.contains(hour.bucket)).cloned().collect();
    let first = unsaved.iter().map(|hour| hour.bucket).fold(day.to, i64::min);
    let cached = snapshot.cached(series::TRAFFIC, day).await?;
    // The earlier hours matter only for who is new, so they are merged into one that starts before the day.
    let load = async {
        let saved = tallies::select_current(&mut snapshot.transaction, snapshot.site, series::TRAFFIC, day).await?;
        let (earlier, later) = saved.split_at(saved.partition_point(|hour| hour.bucket < first));
        Ok([&[Figures::of(earlier)?.pack(day.from - 1)], later].concat())
    };
    let saved = cached.get_or_load(first, load).await?;
    let mut hours: Vec<Tally> = saved.iter().cloned().chain(unsaved).collect();
    hours.sort_by_key(|hour| hour.bucket);
    Ok(estimate_hours(&hours)?.split_off(1))
}

/// The saved and unsaved traffic of a range, merged.
async fn figures(snapshot: &mut Snapshot, range: Range) -> Result<Figures> {
    let mut figures = Figures::of(snapshot.unsaved(series::TRAFFIC).filter(|hour| range.contains(hour.bucket)))?;
    // Whole days are read from the days' own tallies, which depend on no neighbouring day.
    let is_midnight = |time: &i64| Step::Day.floor(*time, snapshot.site.zone) == *time;
    let step = if [range.from, range.to].iter().all(is_midnight) { Step::Day } else { Step::Hour };
    for part in snapshot.cached_parts(series::TRAFFIC.at(step), range).await? {
        let load = async { Ok(snapshot.saved_figures(series::TRAFFIC, part.range).await?.pack(part.range.from)) };
        figures.add(&*part.get_or_load((), load).await?)?;
    }
    Ok(figures)
}

/// Builds the curve from the hours' sketches, for days that were counted under other time zone rules. The roll-ups and
/// the `new_uv` of those days follow a different midnight.
async fn curve_from_hours(snapshot: &mut Snapshot, range: Range) -> Result<TrafficCurve> {
    let zone = snapshot.site.zone;
    let mut curve = TrafficCurve::default();
    for day in range.buckets(Step::Day, zone) {
        let hours = snapshot.tallies(series::TRAFFIC, Range::around(day, Step::Day, zone)).await?;
        curve.points.extend(estimate_hours(&hours)?.into_iter().map(|point| (point.bucket, point)));
        curve.total.merge(&Figures::of(hours.iter().filter(|hour| range.contains(hour.bucket)))?);
    }
    Ok(curve)
}

/// Whether a day in or next to the range was saved under time zone rules that gave it another start.
async fn has_shifted_day_near(snapshot: &mut Snapshot, range: Range) -> Result<bool> {
    let zone = snapshot.site.zone;
    let with_neighbours = Range { from: range.from - 2 * DAY, to: range.to + DAY };
    let days = saved_points(snapshot, Step::Day, with_neighbours).await?;
    Ok(days.iter().any(|day| Step::Day.current_start(day.bucket, zone) != day.bucket))
}

async fn saved_points(snapshot: &mut Snapshot, step: Step, range: Range) -> Result<Vec<Point>> {
    let (site, mut all) = (snapshot.site, Vec::new());
    for part in snapshot.cached_parts(series::TRAFFIC.at(step), range).await? {
        let load = points::select(&mut snapshot.transaction, site.id, step, part.range.stored_starts(step, site.zone));
        all.extend_from_slice(&part.get_or_load((), load).await?);
    }
    Ok(all)
}

fn unsaved_days(snapshot: &Snapshot) -> BTreeSet<i64> {
    snapshot.unsaved(series::TRAFFIC).map(|tally| Step::Day.floor(tally.bucket, snapshot.site.zone)).collect()
}
