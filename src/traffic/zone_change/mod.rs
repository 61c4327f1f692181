//! Cuts traffic anew for another time zone, once the ledger has moved every day to its date there.
//!
//! Days and months are made again from the hours. A top list has no hours, and detail cannot make its sketches again,
//! because a pseudonym does not give back the visitor's hash. So a day's lists keep their date, unless all that they
//! count is known to have one other date.

mod hours;

use std::collections::BTreeSet;

use self::hours::Part;
use super::points;
use crate::detail::{MovedRows, RowCount};
use crate::error::Result;
use crate::imported::{Imported, TOTALS};
use crate::ledger::{Figures, Merge, Series, SiteRef, Sketch, Tally, move_buckets, rebuild_rollup, tallies};
use crate::record::Dimension;
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, Step, Zone, ZoneChange};

/// Bounds the sketches of hours that are in memory.
const DAYS_AT_ONCE: usize = 16;

/// All that one day counted belongs to another day. Both are starts in the new zone.
struct DayMove {
    from: i64,
    to: i64,
    count: i64,
}

/// `site` has the new zone.
pub async fn change_zone(
    transaction: &mut Transaction,
    site: SiteRef,
    change: ZoneChange,
    rows: &MovedRows,
) -> Result<()> {
    let imported = Imported::read(transaction, site, Range::ALL).await?;
    let imported_totals = totals_without_hours(transaction, site, change, &imported).await?;
    let mut of_page_views = Vec::new();
    for days in batches(&days_with_hours(transaction, site, change.old).await?) {
        let parts = hours::cut(transaction, site, days, rows).await?;
        let old_day = |part: &Part| Step::Day.floor(part.stored_hour, change.old);
        for of_day in parts.chunk_by(|one, other| old_day(one) == old_day(other)) {
            let counts = of_day.iter().map(|part| (Step::Day.floor(part.at, site.zone), part.count));
            of_page_views.extend(DayMove::of(change.same_date(Step::Day, old_day(&of_day[0])), counts));
        }
    }
    rebuild_days(transaction, site, imported_totals).await?;

    let mut of_events = Vec::new();
    for (day, parts) in &rows.by_day {
        let counts = parts.iter().map(|(to, RowCount { events, .. })| (*to, *events));
        of_events.extend(DayMove::of(*day, counts));
    }
    let lists_of_page_views: Vec<Dimension> = Dimension::ranked().filter(|list| *list != Dimension::Event).collect();
    for (mut moves, whole_list, lists) in
        [(of_page_views, Dimension::Page, &lists_of_page_views[..]), (of_events, Dimension::Event, &[Dimension::Event])]
    {
        moves.retain(|day| imported.series_on(day.from).is_empty());
        move_top_lists(transaction, site, change, &moves, whole_list, lists).await?;
    }

    for step in [Step::Hour, Step::Day] {
        points::delete(transaction, site.id, step, Range::ALL.stored_starts(step, change.old)).await?;
    }
    points::refresh(transaction, site).await
}

impl DayMove {
    /// `counts` says how much of the day `from` falls on which day.
    fn of(from: i64, counts: impl Iterator<Item = (i64, i64)>) -> Option<Self> {
        let mut counts = counts.filter(|(_, count)| *count > 0);
        let (to, first) = counts.next().filter(|(to, _)| *to != from)?;
        let count = counts.try_fold(first, |sum, (day, count)| (day == to).then_some(sum + count))?;
        Some(Self { from, to, count })
    }
}

/// The days, as `zone` cuts them, in which an hour of traffic starts.
async fn days_with_hours(transaction: &mut Transaction, site: SiteRef, zone: Zone) -> Result<Vec<Range>> {
    let hours = tallies::buckets(transaction, site.id, series::TRAFFIC, Range::ALL).await?;
    let mut days: Vec<Range> = hours.into_iter().map(|hour| Range::around(hour, Step::Day, zone)).collect();
    days.dedup();
    Ok(days)
}

fn batches(days: &[Range]) -> Vec<Range> {
    days.chunks(DAYS_AT_ONCE).map(|days| Range { from: days[0].from, to: days[days.len() - 1].to }).collect()
}

/// What another tool's daily totals have added to each day, beside the hours that the day may have too.
async fn totals_without_hours(
    transaction: &mut Transaction,
    site: SiteRef,
    change: ZoneChange,
    imported: &Imported,
) -> Result<Vec<Tally>> {
    let mut totals = Vec::new();
    for day in imported.days() {
        let range = Range::around(day, Step::Day, site.zone);
        let whole = Figures::of(&tallies::select(transaction, site.id, series::TRAFFIC.at(Step::Day), range).await?)?;
        let count = whole.count - tallies::sum(transaction, site.id, series::TRAFFIC, change.old_day(day)).await?;
        let visitors = whole.unions[0].as_ref().map_or(0, |visitors| visitors.imported);
        if count > 0 || visitors > 0 {
            let sketches = [Some(Sketch::imported(visitors)), None];
            totals.push(Tally { bucket: day, key: String::new(), count, sketches });
        }
    }
    Ok(totals)
}

/// Makes the days and months of traffic again, and the marks of the days that have page views without addresses.
async fn rebuild_days(transaction: &mut Transaction, site: SiteRef, imported_totals: Vec<Tally>) -> Result<()> {
    let (days, all) = (series::TRAFFIC.at(Step::Day), Range::ALL.stored_starts(Step::Day, site.zone));
    let mut changed = tallies::buckets(transaction, site.id, days, all).await?;
    let mut marks = tallies::select(transaction, site.id, series::IMPORTED, all).await?;
    marks.retain(|mark| mark.key == TOTALS);
    for (series, kept) in [(days, imported_totals), (series::IMPORTED, marks)] {
        tallies::delete(transaction, site.id, series, all).await?;
        let mut merge = Merge::default();
        merge.add(series, &kept, |day| day);
        merge.write(transaction, site.id).await?;
    }
    let with_hours = days_with_hours(transaction, site, site.zone).await?;
    for batch in batches(&with_hours) {
        for series in [days, series::IMPORTED] {
            let hours = tallies::select(transaction, site.id, series.at(Step::Hour), batch).await?;
            let mut merge = Merge::default();
            merge.add(series, &hours, |hour| Step::Day.floor(hour, site.zone));
            merge.write(transaction, site.id).await?;
        }
    }
    changed.extend(with_hours.iter().map(|day| day.from));
    rebuild_months(transaction, site, series::TRAFFIC, changed).await
}

/// Moves the days of `lists`. `whole_list` is the one among them in which every page view or event counts once.
async fn move_top_lists(
    transaction: &mut Transaction,
    site: SiteRef,
    change: ZoneChange,
    candidates: &[DayMove],
    whole_list: Dimension,
    lists: &[Dimension],
) -> Result<()> {
    let mut moves = Vec::new();
    for &DayMove { from, to, count } in candidates {
        // The lists may count more than is known: events without detail, or hits that an earlier change left there.
        let day = Range::around(from, Step::Day, site.zone);
        if tallies::sum(transaction, site.id, series::top_list(whole_list), day).await? == count {
            moves.push((from, to));
        }
    }
    for (day, today) in change.not_yet_begun(Step::Day) {
        if moves.iter().all(|(from, _)| *from != day) {
            moves.push((day, today));
        }
    }
    moves.sort_unstable();
    let month_of = |day| Step::Month.floor(day, site.zone);
    let across_months = moves.iter().filter(|(from, to)| month_of(*from) != month_of(*to));
    let changed: Vec<i64> = across_months.flat_map(|(from, to)| [*from, *to]).collect();
    for &list in lists {
        move_buckets(transaction, site.id, series::top_list(list), &moves).await?;
        rebuild_months(transaction, site, series::top_list(list), changed.clone()).await?;
    }
    Ok(())
}

async fn rebuild_months(transaction: &mut Transaction, site: SiteRef, series: Series, days: Vec<i64>) -> Result<()> {
    let months: BTreeSet<i64> = days.into_iter().map(|day| Step::Month.floor(day, site.zone)).collect();
    for month in months {
        rebuild_rollup(transaction, site, series.at(Step::Month), Range::around(month, Step::Month, site.zone)).await?;
    }
    Ok(())
}
