//! Adds tallies to those in Postgres: counts add, and sketches union. The caller holds the site's lock.

use foldhash::HashMap;

use super::tallies::TallyRow;
use crate::error::Result;
use crate::ledger::sketch::Union;
use crate::ledger::{Series, SiteId, SiteRef, Sketch, Tally};
use crate::stores::Transaction;
use crate::time::Zone;

/// Rows in one statement. A row with sketches can be a thousand times as large as one without.
const ROWS_WITHOUT_SKETCHES: usize = 10_000;
const ROWS_WITH_SKETCHES: usize = 500;

/// Tallies on their way into Postgres. All series share their statements, so a small save makes few.
#[derive(Default)]
pub struct Merge<'a> {
    addends: Vec<Addend<'a>>,
}

/// A tally, and the row that it goes to.
struct Addend<'a> {
    row_key: RowKey<'a>,
    tally: &'a Tally,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    series: Series,
    bucket: i64,
    key: &'a str,
}

/// The keys of some rows, as columns for `unnest`.
#[derive(Default)]
struct RowKeyColumns<'a> {
    series: Vec<i16>,
    steps: Vec<i16>,
    buckets: Vec<i64>,
    keys: Vec<&'a str>,
}

#[derive(sqlx::FromRow)]
struct SavedSketches {
    /// Counted from 1.
    position: i64,
    visitors: Option<Vec<u8>>,
    addresses: Option<Vec<u8>>,
}

/// Adds the tallies of some series to those series and their roll-ups.
pub async fn merge_all(transaction: &mut Transaction, site: SiteRef, all: &[(Series, Vec<Tally>)]) -> Result<()> {
    let mut merge = Merge::default();
    for (series, tallies) in all {
        merge.add_with_rollups(*series, tallies, site.zone);
    }
    merge.write(transaction, site.id).await
}

impl<'a> Merge<'a> {
    pub fn add_with_rollups(&mut self, series: Series, tallies: &'a [Tally], zone: Zone) {
        self.add(series, tallies, |bucket| bucket);
        for &coarser in series.rollups() {
            self.add(series.at(coarser), tallies, |bucket| {
                coarser.floor(series.step.current_start(bucket, zone), zone)
            });
        }
    }

    /// Adds the tallies to `series`. `bucket_for` maps a tally's bucket to the bucket that it is added to.
    pub fn add(&mut self, series: Series, tallies: &'a [Tally], bucket_for: impl Fn(i64) -> i64) {
        let mut known = HashMap::default();
        for tally in tallies {
            let bucket = *known.entry(tally.bucket).or_insert_with(|| bucket_for(tally.bucket));
            self.addends.push(Addend { row_key: RowKey { series, bucket, key: &tally.key }, tally });
        }
    }

    pub async fn write(mut self, transaction: &mut Transaction, site: SiteId) -> Result<()> {
        self.addends.sort_unstable_by_key(|addend| addend.row_key);
        let rows = self.addends.chunk_by(|a, b| a.row_key == b.row_key);
        let (with_sketches, without): (Vec<&[Addend]>, Vec<&[Addend]>) =
            rows.partition(|row| row[0].row_key.series.sketches() > 0);
        for rows in without.chunks(ROWS_WITHOUT_SKETCHES) {
            upsert(transaction, site, rows, &Default::default()).await?;
        }
        for rows in with_sketches.chunks(ROWS_WITH_SKETCHES) {
            let saved = saved_sketches(transaction, site, rows).await?;
            let sketches = [changed_sketches(rows, &saved, 0)?, changed_sketches(rows, &saved, 1)?];
            upsert(transaction, site, rows, &sketches).await?;
        }
        Ok(())
    }
}

impl<'a> RowKeyColumns<'a> {
    fn of(rows: &[&[Addend<'a>]]) -> Self {
        let mut columns = Self::default();
        for row in rows {
            let RowKey { series, bucket, key } = row[0].row_key;
            columns.series.push(series.id);
            columns.steps.push(series.step.code());
            columns.buckets.push(bucket);
            columns.keys.push(key);
        }
        columns
    }
}

async fn upsert(
    transaction: &mut Transaction,
    site: SiteId,
    rows: &[&[Addend<'_>]],
    [visitors, addresses]: &[Vec<Option<Vec<u8>>>; 2],
) -> Result<()> {
    let columns = RowKeyColumns::of(rows);
    let counts: Vec<i64> = rows.iter().map(|row| row.iter().map(|addend| addend.tally.count).sum()).collect();
    sqlx::query(
        "INSERT INTO tallies AS t (site, series, step, bucket, key, count, visitors, addresses)
         SELECT $1, * FROM unnest($2::smallint[], $3::smallint[], $4::bigint[], $5::text[], $6::bigint[],
                                  $7::bytea[], $8::bytea[])
         ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = t.count + excluded.count,
             visitors = coalesce(excluded.visitors, t.visitors),
             addresses = coalesce(excluded.addresses, t.addresses)",
    )
    .bind(site)
    .bind(columns.series)
    .bind(columns.steps)
    .bind(columns.buckets)
    .bind(columns.keys)
    .bind(counts)
    .bind(visitors)
    .bind(addresses)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// One entry for each row, in their order.
async fn saved_sketches(
    transaction: &mut Transaction,
    site: SiteId,
    rows: &[&[Addend<'_>]],
) -> Result<Vec<[Option<Sketch>; 2]>> {
    let columns = RowKeyColumns::of(rows);
    // LIMIT keeps this a lookup for each row, whatever the planner believes about the table.
    let found: Vec<SavedSketches> = sqlx::query_as(
        "SELECT w.position, t.*
         FROM unnest($2::smallint[], $3::smallint[], $4::bigint[], $5::text[])
              WITH ORDINALITY w (series, step, bucket, key, position),
         LATERAL (SELECT visitors, addresses FROM tallies WHERE site = $1 AND series = w.series AND step = w.step
                  AND bucket = w.bucket AND key = w.key LIMIT 1) t",
    )
    .bind(site)
    .bind(columns.series)
    .bind(columns.steps)
    .bind(columns.buckets)
    .bind(columns.keys)
    .fetch_all(&mut **transaction)
    .await?;
    let mut sketches = vec![[None, None]; rows.len()];
    for SavedSketches { position, visitors, addresses } in found {
        sketches[position as usize - 1] = [visitors.map(Sketch), addresses.map(Sketch)];
    }
    Ok(sketches)
}

/// For each row, the union of its new and its saved sketch of visitors (`number` 0) or addresses (1). It is `None` if
/// nothing changes, so that Postgres does not rewrite the value.
fn changed_sketches(rows: &[&[Addend]], saved: &[[Option<Sketch>; 2]], number: usize) -> Result<Vec<Option<Vec<u8>>>> {
    let mut union = Union::default();
    let mut column = Vec::with_capacity(rows.len());
    for (row, saved) in rows.iter().zip(saved) {
        let saved = saved[number].as_ref();
        let changed = match (row, saved) {
            _ if number >= row[0].row_key.series.sketches() => None,
            ([only], None) => only.tally.sketches[number].clone(),
            _ => {
                union.clear();
                for sketch in row.iter().filter_map(|addend| addend.tally.sketches[number].as_ref()).chain(saved) {
                    union.add(sketch)?;
                }
                Some(union.pack()).filter(|merged| Some(merged) != saved)
            }
        };
        column.push(changed.map(|sketch| sketch.0));
    }
    Ok(column)
}

/// Maps old keys to new keys.
pub type NewKeys<'a> = HashMap<&'a str, String>;

/// Renames keys within each of these buckets, merging into any row that has the new key. Gives the number of rows
/// moved.
pub async fn move_rows(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    buckets: &[i64],
    names: &NewKeys<'_>,
) -> Result<usize> {
    // LIMIT keeps this a lookup for each key. A plain `key = ANY` may be planned as a scan of the bucket.
    let rows: Vec<TallyRow> = sqlx::query_as(
        "DELETE FROM tallies WHERE ctid = ANY(ARRAY(
             SELECT t.ctid FROM unnest($4::bigint[]) b (bucket), unnest($5::text[]) k (key),
             LATERAL (SELECT ctid FROM tallies
                      WHERE site = $1 AND series = $2 AND step = $3 AND bucket = b.bucket AND key = k.key LIMIT 1) t))
         RETURNING bucket, key, count, visitors, addresses",
    )
    .bind(site)
    .bind(series.id)
    .bind(series.step.code())
    .bind(buckets)
    .bind(names.keys().copied().collect::<Vec<_>>())
    .fetch_all(&mut **transaction)
    .await?;
    let mut tallies: Vec<Tally> = rows.into_iter().map(Tally::from).collect();
    for tally in &mut tallies {
        tally.key = names[tally.key.as_str()].clone();
    }
    let mut merge = Merge::default();
    merge.add(series, &tallies, |bucket| bucket);
    merge.write(transaction, site).await?;
    Ok(tallies.len())
}
