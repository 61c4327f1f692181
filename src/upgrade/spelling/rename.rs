//! Moving saved tallies to other keys: counts add, and sketches union.

use super::merge::Merge;
use super::{Ledger, Series, SiteId, Tally, TallyRow, stored};
use crate::error::Result;
use crate::stores::{Lock, Transaction};
use crate::time::{DAY, Range, Step};

/// Keys that are looked at, and at most moved, under one hold of the site's lock.
const CHUNK: i64 = 500;

/// Which keys get which names.
pub struct Renaming<'a> {
    /// Series of days that are rolled up into months.
    pub series: &'a [Series],
    /// A pattern for Postgres that matches at least every key which `new_name` changes.
    pub candidates: &'a str,
    pub new_name: fn(Series, &str) -> Option<String>,
}

#[derive(sqlx::FromRow)]
struct Place {
    bucket: i64,
    key: String,
}

impl Ledger {
    /// Renames all that the site has saved so far, and gives the number of rows moved. It is safe
    /// to repeat, to overlap and to stop at any point.
    ///
    /// Only the roll-ups are searched, as they have far fewer rows. That misses no day, because a
    /// month's row is always written, and moved, in one transaction with those of its days.
    pub async fn rename(&self, site: SiteId, renaming: &Renaming<'_>) -> Result<usize> {
        let mut moved = 0;
        for rollup in self.rollups_with_candidates(site, renaming).await? {
            let mut after = Place { bucket: i64::MIN, key: String::new() };
            loop {
                let candidates = self.candidates(site, rollup, renaming, &after).await?;
                for places in candidates.chunk_by(|a, b| a.bucket == b.bucket) {
                    moved += self.rename_in_bucket(site, rollup, renaming, places).await?;
                }
                let Some(last) = candidates.into_iter().next_back() else { break };
                after = last;
            }
        }
        Ok(moved)
    }

    /// One query, which for most sites is the only one.
    async fn rollups_with_candidates(&self, site: SiteId, renaming: &Renaming<'_>) -> Result<Vec<Series>> {
        let mut rollups = Vec::new();
        for series in renaming.series {
            rollups.extend(series.rollups().iter().map(|step| series.at(*step)));
        }
        // LIMIT keeps this an index scan for each roll-up, whatever the planner believes about the table.
        let positions: Vec<i64> = sqlx::query_scalar(
            "SELECT r.position FROM unnest($2::smallint[], $3::smallint[]) WITH ORDINALITY r (series, step, position),
             LATERAL (SELECT FROM tallies WHERE site = $1 AND series = r.series AND step = r.step AND key ~ $4
                      ORDER BY bucket, key LIMIT 1) t
             ORDER BY 1",
        )
        .bind(site)
        .bind(rollups.iter().map(|rollup| rollup.id).collect::<Vec<_>>())
        .bind(rollups.iter().map(|rollup| rollup.step.code()).collect::<Vec<_>>())
        .bind(renaming.candidates)
        .fetch_all(&self.postgres.pool)
        .await?;
        Ok(positions.into_iter().map(|position| rollups[position as usize - 1]).collect())
    }

    async fn candidates(
        &self,
        site: SiteId,
        rollup: Series,
        renaming: &Renaming<'_>,
        after: &Place,
    ) -> Result<Vec<Place>> {
        let places = sqlx::query_as(
            "SELECT bucket, key FROM tallies
             WHERE site = $1 AND series = $2 AND step = $3 AND (bucket, key) > ($4, $5) AND key ~ $6
             ORDER BY bucket, key LIMIT $7",
        )
        .bind(site)
        .bind(rollup.id)
        .bind(rollup.step.code())
        .bind(after.bucket)
        .bind(&after.key)
        .bind(renaming.candidates)
        .bind(CHUNK)
        .fetch_all(&self.postgres.pool)
        .await?;
        Ok(places)
    }

    /// `places` are all in one bucket of `rollup`.
    async fn rename_in_bucket(
        &self,
        site: SiteId,
        rollup: Series,
        renaming: &Renaming<'_>,
        places: &[Place],
    ) -> Result<usize> {
        let mut names = Names::default();
        for place in places {
            if let Some(new) = (renaming.new_name)(rollup, &place.key) {
                names.insert(place.key.as_str(), new);
            }
        }
        if names.is_empty() {
            return Ok(0);
        }
        let bucket = places[0].bucket;
        let mut transaction = self.postgres.locked(Lock::Site(site)).await?;
        let mut moved = move_rows(&mut transaction, site, rollup, &[bucket], &names).await?;
        if rollup.step == Step::Month {
            let days = rollup.at(Step::Day);
            // Wider than any month, since its days may have been cut by other rules of the zone. A
            // neighbour's day that is caught as well only moves before its own month does.
            let around = Range { from: bucket - DAY, to: bucket + 32 * DAY };
            for day in stored::buckets(&mut transaction, site, days, around).await? {
                moved += move_rows(&mut transaction, site, days, &[day], &names).await?;
            }
        }
        transaction.commit().await?;
        Ok(moved)
    }
}

/// New names, by old ones.
pub type Names<'a> = foldhash::HashMap<&'a str, String>;

/// Moves the keys within each of these buckets, and gives the number of rows.
pub async fn move_rows(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    buckets: &[i64],
    names: &Names<'_>,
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
