//! Moves all the tallies of a bucket to another bucket. The caller holds the site's lock.

use foldhash::HashSet;

use super::merge::Merge;
use super::tallies::{TallyRow, buckets};
use crate::error::Result;
use crate::ledger::{Series, SiteId, Tally};
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// Bounds the sketches that are in memory.
const ROWS_AT_ONCE: i64 = 500;
/// One statement moves at most a month, so that it stays within its time limit.
const DAYS_AT_ONCE: usize = 31;

/// Each move is from one stored start to another, and they are in order of time. Roll-ups are left as they are.
pub async fn move_buckets(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    moves: &[(i64, i64)],
) -> Result<()> {
    let starts = moves.iter().flat_map(|(from, to)| [*from, *to]);
    let (Some(first), Some(last)) = (starts.clone().min(), starts.max()) else { return Ok(()) };
    let mut taken = HashSet::from_iter(buckets(transaction, site, series, Range { from: first, to: last + 1 }).await?);
    // In this order a bucket has left before another takes its start.
    let earlier = moves.iter().filter(|(from, to)| to < from);
    let later = moves.iter().filter(|(from, to)| to > from).rev();
    let moves: Vec<(i64, i64)> = earlier.chain(later).copied().filter(|(from, _)| taken.contains(from)).collect();
    let (mut rest, at_once) = (moves.as_slice(), if series.step == Step::Day { DAYS_AT_ONCE } else { 1 });
    while let [(from, to), ..] = *rest {
        let to_free_starts = rest.iter().take(at_once).take_while(|(_, to)| taken.insert(*to)).count();
        let done;
        (done, rest) = rest.split_at(to_free_starts.max(1));
        match to_free_starts {
            0 => merge_into(transaction, site, series, from, to).await?,
            _ => move_to_free_starts(transaction, site, series, done).await?,
        }
        for (from, _) in done {
            taken.remove(from);
        }
    }
    Ok(())
}

async fn move_to_free_starts(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    moves: &[(i64, i64)],
) -> Result<()> {
    let (from, to): (Vec<i64>, Vec<i64>) = moves.iter().copied().unzip();
    let query = sqlx::query(
        "UPDATE tallies SET bucket = ($5::bigint[])[array_position($4::bigint[], bucket)]
         WHERE site = $1 AND series = $2 AND step = $3 AND bucket = ANY($4)",
    );
    query.bind(site).bind(series.id).bind(series.step.code()).bind(from).bind(to).execute(&mut **transaction).await?;
    Ok(())
}

async fn merge_into(transaction: &mut Transaction, site: SiteId, series: Series, from: i64, to: i64) -> Result<()> {
    loop {
        let query = sqlx::query_as(
            "DELETE FROM tallies WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket = $4 LIMIT $5))
             RETURNING bucket, key, count, visitors, addresses",
        );
        let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(from).bind(ROWS_AT_ONCE);
        let rows: Vec<TallyRow> = query.fetch_all(&mut **transaction).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let tallies: Vec<Tally> = rows.into_iter().map(Tally::from).collect();
        let mut merge = Merge::default();
        merge.add(series, &tallies, |_| to);
        merge.write(transaction, site).await?;
    }
}
