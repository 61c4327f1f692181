//! Adds tallies to those in Postgres: counts add, and sketches union. The caller holds the site's lock.

use foldhash::HashMap;

use super::tallies::{KEYS_WORTH_A_SCAN, TallyRow, find_new};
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

/// All the addends of one row.
type Row<'a> = &'a [Addend<'a>];
/// For each row, its sketch of visitors, and then for each its sketch of addresses. A column that ends early is null.
type SketchColumns = [Vec<Option<Vec<u8>>>; 2];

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
        let rows: Vec<Row> = self.addends.chunk_by(|a, b| a.row_key == b.row_key).collect();
        let (mut with_sketches, mut without) = (Vec::new(), Vec::new());
        for run in rows.chunk_by(|a, b| a[0].row_key.is_in_bucket_of(b[0].row_key)) {
            let left = if run[0][0].row_key.series.sketches() > 0 { &mut with_sketches } else { &mut without };
            if run.len() < KEYS_WORTH_A_SCAN {
                left.extend(run);
            } else {
                insert_new(transaction, site, run, left).await?;
            }
        }
        for rows in without.chunks(ROWS_WITHOUT_SKETCHES) {
            upsert(transaction, site, rows, &Default::default()).await?;
        }
        for rows in with_sketches.chunks(ROWS_WITH_SKETCHES) {
            let saved = saved_sketches(transaction, site, rows).await?;
            upsert(transaction, site, rows, &changed_sketches(rows, &saved)?).await?;
        }
        Ok(())
    }
}

impl RowKey<'_> {
    fn is_in_bucket_of(self, other: Self) -> bool {
        (self.series, self.bucket) == (other.series, other.bucket)
    }
}

/// Inserts the rows of one bucket that are found to be new, and adds the others to `left`. An insert takes less than
/// half the time of an upsert.
///
/// `COPY` would be hardly quicker, and no timeout ends a `COPY` whose sender has frozen, so the site would stay locked.
async fn insert_new<'a>(
    transaction: &mut Transaction,
    site: SiteId,
    run: &[Row<'a>],
    left: &mut Vec<Row<'a>>,
) -> Result<()> {
    let RowKey { series, bucket, .. } = run[0][0].row_key;
    let mut new = Vec::new();
    for rows in run.chunks(ROWS_WITHOUT_SKETCHES) {
        let keys: Vec<&str> = rows.iter().map(|row| row[0].row_key.key).collect();
        for (&row, is_new) in rows.iter().zip(find_new(transaction, site, series, bucket, &keys).await?) {
            if is_new { new.push(row) } else { left.push(row) }
        }
    }
    for rows in new.chunks(if series.sketches() > 0 { ROWS_WITH_SKETCHES } else { ROWS_WITHOUT_SKETCHES }) {
        let [visitors, addresses] = changed_sketches(rows, &[])?;
        // In the select list, `unnest` streams its values. In FROM, it would store them first.
        sqlx::query(
            "INSERT INTO tallies (site, series, step, bucket, key, count, visitors, addresses)
             SELECT $1, $2, $3, $4, unnest($5::text[]), unnest($6::bigint[]), unnest($7::bytea[]), unnest($8::bytea[])",
        )
        .bind(site)
        .bind(series.id)
        .bind(series.step.code())
        .bind(bucket)
        .bind(rows.iter().map(|row| row[0].row_key.key).collect::<Vec<_>>())
        .bind(counts(rows))
        .bind(visitors)
        .bind(addresses)
        .execute(&mut **transaction)
        .await?;
    }
    Ok(())
}

fn counts(rows: &[Row]) -> Vec<i64> {
    rows.iter().map(|row| row.iter().map(|addend| addend.tally.count).sum()).collect()
}

impl<'a> RowKeyColumns<'a> {
    fn of(rows: &[Row<'a>]) -> Self {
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
    rows: &[Row<'_>],
    [visitors, addresses]: &SketchColumns,
) -> Result<()> {
    let columns = RowKeyColumns::of(rows);
    sqlx::query(
        "INSERT INTO tallies AS t (site, series, step, bucket, key, count, visitors, addresses)
         SELECT $1, unnest($2::smallint[]), unnest($3::smallint[]), unnest($4::bigint[]), unnest($5::text[]),
                unnest($6::bigint[]), unnest($7::bytea[]), unnest($8::bytea[])
         ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = t.count + excluded.count,
             visitors = coalesce(excluded.visitors, t.visitors),
             addresses = coalesce(excluded.addresses, t.addresses)",
    )
    .bind(site)
    .bind(columns.series)
    .bind(columns.steps)
    .bind(columns.buckets)
    .bind(columns.keys)
    .bind(counts(rows))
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
    rows: &[Row<'_>],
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

/// The unions of the rows' new and saved sketches. One is `None` if nothing changes, so that Postgres does not rewrite
/// the value. `saved` is empty for new rows.
fn changed_sketches(rows: &[Row], saved: &[[Option<Sketch>; 2]]) -> Result<SketchColumns> {
    let (mut union, mut columns) = (Union::default(), SketchColumns::default());
    for (position, row) in rows.iter().enumerate() {
        for (number, column) in columns.iter_mut().enumerate().take(row[0].row_key.series.sketches()) {
            let changed = match (row, saved.get(position).and_then(|saved| saved[number].as_ref())) {
                ([only], None) => only.tally.sketches[number].clone(),
                (_, saved) => {
                    union.clear();
                    for sketch in row.iter().filter_map(|addend| addend.tally.sketches[number].as_ref()).chain(saved) {
                        union.add(sketch)?;
                    }
                    Some(union.pack()).filter(|merged| Some(merged) != saved)
                }
            };
            column.resize(position, None);
            column.push(changed.map(|sketch| sketch.0));
        }
    }
    Ok(columns)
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
