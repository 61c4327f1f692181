//! Top lists: rank by count, then merge sketches for the winners only.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use crate::engine::{Engine, Figures, Series, SiteRef, Snapshot, Tally, TallyRow, off_the_runtime};
use crate::error::Result;
use crate::time::{Range, Step, Zone};
use crate::turns::Caller;

/// Rows with sketches that are fetched at once.
const SKETCH_ROWS: usize = 1000;

#[derive(Serialize, ToSchema)]
pub struct TopRow {
    pub value: String,
    pub pv: i64,
    /// Distinct visitors over the whole range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uv: Option<i64>,
    /// For articles, in place of `uv`: each day's distinct readers, added up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub views: Option<i64>,
}

#[derive(Clone, sqlx::FromRow)]
struct Winner {
    key: String,
    count: i64,
}

/// The saved buckets that together make a range, as columns for `unnest`.
#[derive(Default)]
struct Cover {
    steps: Vec<i16>,
    buckets: Vec<i64>,
}

impl Cover {
    async fn of(snapshot: &mut Snapshot, series: Series, parts: &[(Step, Range)]) -> Result<Self> {
        let mut cover = Self::default();
        for &(step, part) in parts {
            for bucket in snapshot.stored_buckets(series.at(step), part).await? {
                cover.steps.push(step.code());
                cover.buckets.push(bucket);
            }
        }
        Ok(cover)
    }
}

impl Engine {
    pub async fn top(
        &self,
        site: SiteRef,
        caller: Caller,
        series: Series,
        range: Range,
        limit: u32,
    ) -> Result<Vec<TopRow>> {
        let mut snapshot = self.snapshot(site, caller, &[(series, range)]).await?;
        let mut cover = Cover::of(&mut snapshot, series, &series.cover(range, site.zone)).await?;
        let winners = rank(&mut snapshot, series, &cover, limit).await?;
        let by_day = series == Series::ARTICLES;
        if by_day {
            cover = Cover::of(&mut snapshot, series, &[(Step::Day, range)]).await?;
        }
        let mut rows = Vec::new();
        for winners in winners.chunks((SKETCH_ROWS / cover.buckets.len().max(1)).max(1)) {
            let keys: Vec<&str> = winners.iter().map(|winner| winner.key.as_str()).collect();
            let saved = sketches(&mut snapshot, series, &cover, &keys).await?;
            let mut by_key: HashMap<&str, Vec<Tally>> = keys.iter().map(|key| (*key, Vec::new())).collect();
            let unsaved = snapshot.live(series).filter(|tally| by_key.contains_key(tally.key.as_str()));
            for tally in unsaved.cloned().collect::<Vec<_>>().into_iter().chain(saved) {
                if let Some(tallies) = by_key.get_mut(tally.key.as_str()) {
                    tallies.push(tally);
                }
            }
            let with_tallies =
                |winner: &Winner| (winner.clone(), by_key.remove(winner.key.as_str()).unwrap_or_default());
            let winners: Vec<(Winner, Vec<Tally>)> = winners.iter().map(with_tallies).collect();
            let row = move |(winner, tallies): (Winner, Vec<Tally>)| winner.into_row(&tallies, by_day, site.zone);
            rows.extend(off_the_runtime(move || winners.into_iter().map(row).collect::<Result<Vec<_>>>()).await?);
        }
        Ok(rows)
    }
}

impl Winner {
    fn into_row(self, tallies: &[Tally], by_day: bool, zone: Zone) -> Result<TopRow> {
        let mut row = TopRow { value: self.key, pv: self.count, uv: None, views: None };
        if by_day {
            row.views = Some(daily_readers(tallies.iter(), zone)?);
        } else {
            row.uv = Some(Figures::of(tallies)?.visitors());
        }
        Ok(row)
    }
}

fn daily_readers<'a>(tallies: impl Iterator<Item = &'a Tally>, zone: Zone) -> Result<i64> {
    let mut days: BTreeMap<i64, Vec<&Tally>> = BTreeMap::new();
    tallies.for_each(|tally| days.entry(Step::Day.owner(tally.bucket, zone)).or_default().push(tally));
    days.into_values().map(|day| Ok(Figures::of(day)?.visitors())).sum()
}

async fn rank(snapshot: &mut Snapshot, series: Series, cover: &Cover, limit: u32) -> Result<Vec<Winner>> {
    let (keys, counts): (Vec<String>, Vec<i64>) =
        snapshot.live(series).map(|tally| (tally.key.clone(), tally.count)).unzip();
    // OFFSET keeps this an index scan for each bucket, whatever the planner believes about the table.
    let query = sqlx::query_as(
        r#"SELECT key COLLATE "C", sum(count)::bigint AS count FROM (
               SELECT t.* FROM unnest($3::smallint[], $4::bigint[]) c (step, bucket),
               LATERAL (SELECT key, count FROM tallies
                        WHERE site = $1 AND series = $2 AND step = c.step AND bucket = c.bucket OFFSET 0) t
               UNION ALL SELECT * FROM unnest($5::text[], $6::bigint[])
           ) parts GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $7"#,
    );
    let query = query.bind(snapshot.site.id).bind(series.id).bind(&cover.steps).bind(&cover.buckets);
    Ok(query.bind(keys).bind(counts).bind(i64::from(limit)).fetch_all(&mut **snapshot.transaction).await?)
}

async fn sketches(snapshot: &mut Snapshot, series: Series, cover: &Cover, keys: &[&str]) -> Result<Vec<Tally>> {
    let query = sqlx::query_as(
        "SELECT t.* FROM unnest($3::smallint[], $4::bigint[]) c (step, bucket), unnest($5::text[]) k (key),
         LATERAL (SELECT bucket, key, count, visitors, addresses FROM tallies
                  WHERE site = $1 AND series = $2 AND step = c.step AND bucket = c.bucket AND key = k.key LIMIT 1) t",
    );
    let query = query.bind(snapshot.site.id).bind(series.id).bind(&cover.steps).bind(&cover.buckets).bind(keys);
    let rows: Vec<TallyRow> = query.fetch_all(&mut **snapshot.transaction).await?;
    Ok(rows.into_iter().map(Tally::from).collect())
}
