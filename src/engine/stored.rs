//! The saved tallies and marks in Postgres. Whatever writes here holds the site's lock.
//!
//! Unless a function says otherwise, its ranges and buckets are starts as they are stored: see [`Range::stored`].

use foldhash::HashMap;
use uuid::Uuid;

use super::{Mark, Series, SiteId, SiteRef, Sketch, Tally, Union};
use crate::error::Result;
use crate::stores::Transaction;
use crate::time::Range;

/// Rows in one statement: a row with sketches can be a thousand times as large.
const COUNTS_CHUNK: usize = 10_000;
const SKETCHES_CHUNK: usize = 500;

/// `bucket, key, count, visitors, addresses`
pub type TallyRow = (i64, String, i64, Option<Vec<u8>>, Option<Vec<u8>>);

impl From<TallyRow> for Tally {
    fn from((bucket, key, count, visitors, addresses): TallyRow) -> Self {
        Self { bucket, key, count, sketches: [visitors.map(Sketch), addresses.map(Sketch)] }
    }
}

/// How far some sequences have been saved.
pub struct Marks(HashMap<Uuid, i64>);

impl Marks {
    pub fn covers(&self, mark: Mark) -> bool {
        self.0.get(&mark.id).is_some_and(|saved| *saved >= mark.sequence)
    }
}

pub async fn marks(transaction: &mut Transaction, site: SiteId, of: impl IntoIterator<Item = Mark>) -> Result<Marks> {
    let ids: Vec<Uuid> = of.into_iter().map(|mark| mark.id).collect();
    if ids.is_empty() {
        return Ok(Marks(HashMap::default()));
    }
    let query = sqlx::query_as("SELECT id, sequence FROM marks WHERE site = $1 AND id = ANY($2)");
    Ok(Marks(query.bind(site).bind(ids).fetch_all(&mut **transaction).await?.into_iter().collect()))
}

pub async fn record(transaction: &mut Transaction, site: SiteId, marks: &[Mark]) -> Result<()> {
    let (ids, sequences): (Vec<Uuid>, Vec<i64>) = marks.iter().map(|mark| (mark.id, mark.sequence)).unzip();
    sqlx::query(
        "INSERT INTO marks SELECT $1, * FROM unnest($2::uuid[], $3::bigint[])
         ON CONFLICT (site, id) DO UPDATE SET sequence = greatest(marks.sequence, excluded.sequence)",
    )
    .bind(site)
    .bind(ids)
    .bind(sequences)
    .execute(&mut **transaction)
    .await?;
    Ok(())
}

/// In order of bucket, then key.
pub async fn select(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<Vec<Tally>> {
    let rows: Vec<TallyRow> = sqlx::query_as(
        "SELECT bucket, key, count, visitors, addresses FROM tallies
         WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5 ORDER BY bucket, key",
    )
    .bind(site)
    .bind(series.id)
    .bind(series.step.code())
    .bind(range.from)
    .bind(range.to)
    .fetch_all(&mut **transaction)
    .await?;
    Ok(rows.into_iter().map(Tally::from).collect())
}

/// The tallies that belong to a range under today's rules, each with its owner as its bucket, in order of that.
pub async fn select_owned(
    transaction: &mut Transaction,
    site: SiteRef,
    series: Series,
    range: Range,
) -> Result<Vec<Tally>> {
    let mut tallies = select(transaction, site.id, series, range.stored(series.step, site.zone)).await?;
    Tally::move_to_owners(&mut tallies, series.step, site.zone);
    Ok(tallies)
}

pub async fn first_bucket(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    range: Range,
) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT min(bucket) FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.fetch_one(&mut **transaction).await?)
}

/// The distinct buckets, in order. It hops through the index, past the keys of each.
pub async fn buckets(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "WITH RECURSIVE hops (bucket) AS (
             SELECT min(bucket) FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4
             UNION ALL
             SELECT (SELECT min(bucket) FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket > h.bucket)
             FROM hops h WHERE h.bucket < $5
         )
         SELECT bucket FROM hops WHERE bucket < $5 ORDER BY bucket",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.fetch_all(&mut **transaction).await?)
}

pub async fn delete(transaction: &mut Transaction, site: SiteId, series: Series, range: Range) -> Result<u64> {
    let query = sqlx::query(
        "DELETE FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket >= $4 AND bucket < $5",
    );
    let query = query.bind(site).bind(series.id).bind(series.step.code()).bind(range.from).bind(range.to);
    Ok(query.execute(&mut **transaction).await?.rows_affected())
}

/// Adds tallies to their series and to its roll-ups.
pub async fn merge(transaction: &mut Transaction, site: SiteRef, series: Series, tallies: &[Tally]) -> Result<()> {
    add(transaction, site.id, series, tallies.iter().map(|tally| (tally.bucket, tally)).collect()).await?;
    for &coarser in series.rollups() {
        let parts = filed_under(tallies, |stored| coarser.floor(series.step.owner(stored, site.zone), site.zone));
        add(transaction, site.id, series.at(coarser), parts).await?;
    }
    Ok(())
}

/// Adds tallies of a finer step, whose buckets start as today's rules have it, to `rollup`.
pub async fn roll_up(transaction: &mut Transaction, site: SiteRef, rollup: Series, tallies: &[Tally]) -> Result<()> {
    add(transaction, site.id, rollup, filed_under(tallies, |fine| rollup.step.floor(fine, site.zone))).await
}

fn filed_under(tallies: &[Tally], coarse_bucket: impl Fn(i64) -> i64) -> Vec<(i64, &Tally)> {
    let mut known = HashMap::default();
    let mut bucket = |fine: i64| *known.entry(fine).or_insert_with(|| coarse_bucket(fine));
    tallies.iter().map(|tally| (bucket(tally.bucket), tally)).collect()
}

/// The parts of one row: tallies, each with the bucket that it goes to.
type Parts<'a> = &'a [(i64, &'a Tally)];

pub async fn add(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    mut parts: Vec<(i64, &Tally)>,
) -> Result<()> {
    parts.sort_unstable_by(|a, b| (a.0, &a.1.key).cmp(&(b.0, &b.1.key)));
    let rows: Vec<Parts> = parts.chunk_by(|a, b| (a.0, &a.1.key) == (b.0, &b.1.key)).collect();
    for rows in rows.chunks(if series.sketches() == 0 { COUNTS_CHUNK } else { SKETCHES_CHUNK }) {
        let buckets: Vec<i64> = rows.iter().map(|parts| parts[0].0).collect();
        let keys: Vec<&str> = rows.iter().map(|parts| parts[0].1.key.as_str()).collect();
        let counts: Vec<i64> = rows.iter().map(|parts| parts.iter().map(|(_, tally)| tally.count).sum()).collect();
        let mut sketches = [Vec::new(), Vec::new()];
        if series.sketches() > 0 {
            let stored = stored_sketches(transaction, site, series, &buckets, &keys).await?;
            for (which, column) in sketches.iter_mut().enumerate().take(series.sketches()) {
                *column = changed_sketches(rows, &stored, which)?;
            }
        }
        sqlx::query(
            "INSERT INTO tallies AS t (site, series, step, bucket, key, count, visitors, addresses)
             SELECT $1, $2, $3, * FROM unnest($4::bigint[], $5::text[], $6::bigint[], $7::bytea[], $8::bytea[])
             ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = t.count + excluded.count,
                 visitors = coalesce(excluded.visitors, t.visitors),
                 addresses = coalesce(excluded.addresses, t.addresses)",
        )
        .bind(site)
        .bind(series.id)
        .bind(series.step.code())
        .bind(buckets)
        .bind(keys)
        .bind(counts)
        .bind(&sketches[0])
        .bind(&sketches[1])
        .execute(&mut **transaction)
        .await?;
    }
    Ok(())
}

/// One entry for each bucket and key, in their order.
async fn stored_sketches(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    buckets: &[i64],
    keys: &[&str],
) -> Result<Vec<[Option<Sketch>; 2]>> {
    type Packed = Option<Vec<u8>>;
    // LIMIT keeps this a lookup for each row, whatever the planner believes about the table.
    let rows: Vec<(i64, Packed, Packed)> = sqlx::query_as(
        "SELECT w.position, t.* FROM unnest($4::bigint[], $5::text[]) WITH ORDINALITY w (bucket, key, position),
         LATERAL (SELECT visitors, addresses FROM tallies
                  WHERE site = $1 AND series = $2 AND step = $3 AND bucket = w.bucket AND key = w.key LIMIT 1) t",
    )
    .bind(site)
    .bind(series.id)
    .bind(series.step.code())
    .bind(buckets)
    .bind(keys)
    .fetch_all(&mut **transaction)
    .await?;
    let mut sketches = vec![[None, None]; keys.len()];
    for (position, visitors, addresses) in rows {
        sketches[position as usize - 1] = [visitors.map(Sketch), addresses.map(Sketch)];
    }
    Ok(sketches)
}

/// Each row's union, or `None` where that is what is stored: Postgres then keeps the value in
/// place, rather than write it again.
fn changed_sketches(rows: &[Parts], stored: &[[Option<Sketch>; 2]], which: usize) -> Result<Vec<Option<Vec<u8>>>> {
    let mut union = Union::default();
    let changed = |(parts, stored): (&Parts, &[Option<Sketch>; 2])| {
        let stored = stored[which].as_ref();
        if let ([(_, only)], None) = (parts, stored) {
            return Ok(only.sketches[which].clone().map(|sketch| sketch.0));
        }
        union.clear();
        for sketch in parts.iter().filter_map(|(_, tally)| tally.sketches[which].as_ref()).chain(stored) {
            union.add(sketch)?;
        }
        let merged = union.pack();
        Ok((Some(&merged) != stored).then_some(merged.0))
    };
    rows.iter().zip(stored).map(changed).collect()
}
