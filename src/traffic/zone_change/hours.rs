//! Cuts hours in two where the new zone's hours start at another minute, as in India.
//!
//! The minutes or the rows of detail say how many page views each part has. An hour that has neither stays as it is
//! stored, and is read as part of the hour in which it starts.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::detail::MovedRows;
use crate::error::Result;
use crate::ledger::{Merge, SiteRef, Tally, tallies};
use crate::series;
use crate::stores::Transaction;
use crate::time::{HOUR, Range, Step, Zone};

/// Page views of one stored hour that have one hour in the new zone.
pub struct Part {
    pub stored_hour: i64,
    /// An instant in the new hour.
    pub at: i64,
    pub count: i64,
}

/// Cuts the hours that start in `days`, and gives their parts in order. An hour that is not cut is one part.
pub async fn cut(transaction: &mut Transaction, site: SiteRef, days: Range, rows: &MovedRows) -> Result<Vec<Part>> {
    let mut traffic = tallies::select(transaction, site.id, series::TRAFFIC, days).await?;
    let first_parts = first_parts(transaction, site, &traffic, rows).await?;
    let mut parts = Vec::new();
    for &Tally { bucket: stored_hour, count, .. } in &traffic {
        let first = first_parts.get(&stored_hour).copied().unwrap_or(count);
        parts.push(Part { stored_hour, at: stored_hour, count: first });
        parts.push(Part { stored_hour, at: Step::Hour.next(stored_hour, site.zone), count: count - first });
    }
    if first_parts.is_empty() {
        return Ok(parts);
    }
    // Imports tally their own page views by the hour, and compare those with the traffic.
    for series in [series::TRAFFIC, series::LOGGED, series::IMPORTED.at(Step::Hour)] {
        let hours = if series == series::TRAFFIC {
            std::mem::take(&mut traffic)
        } else {
            tallies::select(transaction, site.id, series, days).await?
        };
        let hours = split(hours, first_parts.clone(), site.zone);
        tallies::delete(transaction, site.id, series, days).await?;
        let mut merge = Merge::default();
        merge.add(series, &hours, |hour| hour);
        merge.write(transaction, site.id).await?;
    }
    Ok(parts)
}

/// For each hour that must and can be cut, by its start, the page views before the cut.
async fn first_parts(
    transaction: &mut Transaction,
    site: SiteRef,
    hours: &[Tally],
    rows: &MovedRows,
) -> Result<BTreeMap<i64, i64>> {
    let halves = |hour: &Tally| {
        let cut = Step::Hour.next(hour.bucket, site.zone);
        [Range { from: hour.bucket, to: cut }, Range { from: cut, to: hour.bucket + HOUR }]
    };
    let (mut first_parts, mut without_rows) = (BTreeMap::new(), Vec::new());
    for hour in hours.iter().filter(|hour| Step::Hour.floor(hour.bucket, site.zone) != hour.bucket) {
        match halves(hour).map(|half| rows.page_views_in(half)) {
            [first, second] if first + second == hour.count => drop(first_parts.insert(hour.bucket, first)),
            _ => without_rows.push(hour),
        }
    }
    let (Some(first), Some(last)) = (without_rows.first(), without_rows.last()) else { return Ok(first_parts) };
    let range = Range { from: first.bucket, to: last.bucket + HOUR };
    let minutes = tallies::select(transaction, site.id, series::MINUTES, range).await?;
    let position = |time| minutes.partition_point(|minute| minute.bucket < time);
    let sum = |half: Range| minutes[position(half.from)..position(half.to)].iter().map(|minute| minute.count).sum();
    for hour in without_rows {
        let [first, second]: [i64; 2] = halves(hour).map(sum);
        if first + second == hour.count {
            first_parts.insert(hour.bucket, first);
        }
    }
    Ok(first_parts)
}

/// A sketch cannot be cut, and a copy in both parts would give each new hour the visitors of two. So it goes with the
/// part whose hour starts within the same hour of UTC, which a change back undoes. The other part gets a copy only if
/// it is the whole, or its hour has no sketch of its own.
fn split(hours: Vec<Tally>, mut first_parts: BTreeMap<i64, i64>, zone: Zone) -> Vec<Tally> {
    let (mut parts, mut others) = (Vec::new(), Vec::new());
    for hour in hours {
        let Some(left) = first_parts.get_mut(&hour.bucket) else {
            parts.push(hour);
            continue;
        };
        let first = hour.count.min(*left);
        *left -= first;
        let starts = [Step::Hour.floor(hour.bucket, zone), Step::Hour.next(hour.bucket, zone)];
        for (bucket, count) in starts.into_iter().zip([first, hour.count - first]).filter(|(_, count)| *count > 0) {
            let part = Tally { bucket, count, ..hour.clone() };
            if count == hour.count || bucket.div_euclid(HOUR) == hour.bucket.div_euclid(HOUR) {
                parts.push(part);
            } else {
                others.push(part);
            }
        }
    }
    let with_sketch: HashSet<i64> = parts.iter().map(|part| part.bucket).collect();
    for part in others.iter_mut().filter(|part| with_sketch.contains(&part.bucket)) {
        part.sketches = [None, None];
    }
    parts.extend(others);
    parts
}
