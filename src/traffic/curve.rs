//! Traffic's curves: the saved points, and fresh estimates where those do not tell the whole story.

use std::collections::{BTreeMap, BTreeSet};

use super::points;
use super::points::{Point, estimate_hours};
use crate::error::Result;
use crate::ledger::{Figures, Snapshot};
use crate::series;
use crate::time::{DAY, Range, Step};

#[derive(Default)]
pub struct Curve {
    pub total: Figures,
    /// The buckets that have hits, by their start.
    pub points: BTreeMap<i64, Point>,
}

/// A range of whole days, each with the hits that were counted for its date.
pub async fn daily_curve(snapshot: &mut Snapshot, range: Range) -> Result<Curve> {
    let zone = snapshot.site.zone;
    let mut curve = Curve { total: snapshot.figures(series::TRAFFIC, range).await?, points: BTreeMap::new() };
    let mut outdated = unsaved_days(snapshot);
    for point in saved_points(snapshot, Step::Day, range).await? {
        let day = Step::Day.current_start(point.bucket, zone);
        // Estimates do not add up, so a date that is saved under two starts needs its sketches.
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

/// A range of whole hours. The snapshot must hold the unsaved traffic from the start of its first day.
pub async fn hourly_curve(snapshot: &mut Snapshot, range: Range) -> Result<Curve> {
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
    // The day on which old and new rules part has the same start under both, but not the same hours.
    if total.count != points.values().map(|point| point.pv).sum::<i64>() {
        return curve_from_hours(snapshot, range).await;
    }
    Ok(Curve { total, points })
}

/// For days that were cut under other rules. Their roll-ups, and who is new in each of their
/// saved hours, go by a midnight that is not today's.
async fn curve_from_hours(snapshot: &mut Snapshot, range: Range) -> Result<Curve> {
    let zone = snapshot.site.zone;
    let mut curve = Curve::default();
    for day in range.buckets(Step::Day, zone) {
        let hours = snapshot.tallies(series::TRAFFIC, Range::around(day, Step::Day, zone)).await?;
        curve.points.extend(estimate_hours(&hours)?.into_iter().map(|point| (point.bucket, point)));
        curve.total.merge(&Figures::of(hours.iter().filter(|hour| range.contains(hour.bucket)))?);
    }
    Ok(curve)
}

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
