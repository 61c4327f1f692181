//! The points of the traffic curves. A save estimates and stores each day's points, so a curve reads sketches only for
//! days with unsaved hits.

use crate::error::Result;
use crate::ledger::{Figures, HeapSize, SiteId, SiteRef, Tally, tallies};
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// Bounds the sketches of hours that are in memory.
const DAYS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub struct Point {
    step: i16,
    pub(super) bucket: i64,
    pub pv: i64,
    pub uv: i64,
    pub ip: i64,
    /// The visitors whose first hit of the day is in this bucket.
    pub new_uv: i64,
    pub new_ip: i64,
}

impl HeapSize for Point {
    fn heap_size(&self) -> usize {
        0
    }
}

impl Point {
    pub(super) fn new(step: Step, bucket: i64, figures: &Figures) -> Self {
        let (uv, ip) = (figures.visitors(), figures.addresses());
        Self { step: step.code(), bucket, pv: figures.count, uv, ip, new_uv: uv, new_ip: ip }
    }
}

/// Estimates the points of one day's hours. The tallies must be in order of time.
pub(super) fn estimate_hours(tallies: &[Tally]) -> Result<Vec<Point>> {
    let (mut points, mut union, mut so_far) = (Vec::new(), Figures::default(), Point::default());
    for hour in tallies.chunk_by(|a, b| a.bucket == b.bucket) {
        let figures = Figures::of(hour)?;
        union.merge(&figures);
        let before = std::mem::replace(&mut so_far, Point::new(Step::Day, 0, &union));
        let point = Point::new(Step::Hour, hour[0].bucket, &figures);
        let (new_uv, new_ip) = ((so_far.uv - before.uv).clamp(0, point.uv), (so_far.ip - before.ip).clamp(0, point.ip));
        points.push(Point { new_uv, new_ip, ..point });
    }
    Ok(points)
}

/// Recomputes the points of the days whose page views have changed. Every transaction that adds traffic calls this
/// before it commits.
pub async fn refresh(transaction: &mut Transaction, site: SiteRef) -> Result<()> {
    let changed: Vec<i64> = sqlx::query_scalar(
        "SELECT bucket FROM (SELECT bucket, count FROM tallies WHERE site = $1 AND series = $2 AND step = $3
                             EXCEPT SELECT bucket, pv FROM points WHERE site = $1 AND step = $3) days
         ORDER BY bucket",
    )
    .bind(site.id)
    .bind(series::TRAFFIC.id)
    .bind(Step::Day.code())
    .fetch_all(&mut **transaction)
    .await?;
    let hours_of = |day: i64| Range::around(Step::Day.current_start(day, site.zone), Step::Day, site.zone);
    let runs = changed.chunk_by(|day, next| hours_of(*day).to == hours_of(*next).from);
    for days in runs.flat_map(|run| run.chunks(DAYS_AT_ONCE)).collect::<Vec<_>>() {
        let (first, last) = (days[0], days[days.len() - 1]);
        let range = Range { from: hours_of(first).from, to: hours_of(last).to };
        let hours = tallies::select_current(transaction, site, series::TRAFFIC, range).await?;
        // A day's point comes from the day's own tally. After a change of time zone rules, that tally may cover
        // different hours than `hours_of`.
        let starts = Range { from: first, to: last + 1 };
        let totals = tallies::select(transaction, site.id, series::TRAFFIC.at(Step::Day), starts).await?;
        let mut points = Vec::new();
        for &day in days {
            let range = hours_of(day);
            let [from, to] = [range.from, range.to].map(|time| hours.partition_point(|hour| hour.bucket < time));
            points.extend(estimate_hours(&hours[from..to])?);
            points.push(Point::new(Step::Day, day, &Figures::of(totals.iter().filter(|total| total.bucket == day))?));
        }
        let column = |pick: fn(&Point) -> i64| points.iter().map(pick).collect::<Vec<_>>();
        sqlx::query(
            "INSERT INTO points AS p (site, step, bucket, pv, uv, ip, new_uv, new_ip)
             SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[],
                                      $7::bigint[], $8::bigint[])
             ON CONFLICT (site, step, bucket) DO UPDATE
             SET (pv, uv, ip, new_uv, new_ip) = (excluded.pv, excluded.uv, excluded.ip, excluded.new_uv, excluded.new_ip)
             WHERE p IS DISTINCT FROM excluded",
        )
        .bind(site.id)
        .bind(column(|point| point.step.into()))
        .bind(column(|point| point.bucket))
        .bind(column(|point| point.pv))
        .bind(column(|point| point.uv))
        .bind(column(|point| point.ip))
        .bind(column(|point| point.new_uv))
        .bind(column(|point| point.new_ip))
        .execute(&mut **transaction)
        .await?;
    }
    Ok(())
}

/// The points whose stored start is in `starts`, in order.
pub(super) async fn select(
    transaction: &mut Transaction,
    site: SiteId,
    step: Step,
    starts: Range,
) -> Result<Vec<Point>> {
    let query = sqlx::query_as(
        "SELECT * FROM points WHERE site = $1 AND step = $2 AND bucket >= $3 AND bucket < $4 ORDER BY bucket",
    );
    Ok(query.bind(site).bind(step.code()).bind(starts.from).bind(starts.to).fetch_all(&mut **transaction).await?)
}

pub(super) async fn delete(transaction: &mut Transaction, site: SiteId, step: Step, starts: Range) -> Result<()> {
    let query = sqlx::query("DELETE FROM points WHERE site = $1 AND step = $2 AND bucket >= $3 AND bucket < $4");
    query.bind(site).bind(step.code()).bind(starts.from).bind(starts.to).execute(&mut **transaction).await?;
    Ok(())
}
