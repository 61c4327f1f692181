//! Builds the traffic curves from saved points, and from sketches where the points are out of date.

use std::collections::{BTreeMap, BTreeSet};

use super::points;
use super::points::{Point, estimate_hours};
use crate::error::Result;
use crate::ledger::{Figures, Snapshot};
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
    let mut curve = TrafficCurve { total: snapshot.figures(series::TRAFFIC, range).await?, points: BTreeMap::new() };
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
        let figures = snapshot.figures(series::TRAFFIC, Range::around(day, Step::Day, zone)).await?;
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
    let saved = saved_points(snapshot, Step::Hour, range).await?.into_iter();
    let whole_hours = saved.filter(|point| Step::Hour.current_start(point.bucket, zone) == point.bucket);
    let mut points: BTreeMap<i64, Point> = whole_hours.map(|point| (point.bucket, point)).collect();
    for day in unsaved_days(snapshot) {
        let hours = snapshot.tallies(series::TRAFFIC, Range::around(day, Step::Day, zone)).await?;
        points.extend(estimate_hours(&hours)?.into_iter().map(|point| (point.bucket, point)));
    }
    points.retain(|start, _| range.contains(*start));
    let total = snapshot.figures(series::TRAFFIC, range).await?;
    // On the day when old and new time zone rules diverge, the start is the same but the hours are not.
    if total.count != points.values().map(|point| point.pv).sum::<i64>() {
        return curve_from_hours(snapshot, range).await;
    }
    Ok(TrafficCurve { total, points })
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
    points::select(&mut snapshot.transaction, snapshot.site.id, step, range.stored_starts(step, snapshot.site.zone))
        .await
}

fn unsaved_days(snapshot: &Snapshot) -> BTreeSet<i64> {
    snapshot.unsaved(series::TRAFFIC).map(|tally| Step::Day.floor(tally.bucket, snapshot.site.zone)).collect()
}
