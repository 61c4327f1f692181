//! What Postgres holds of an article: its base, its folded total, and the days since.

use std::collections::BTreeMap;

use foldhash::HashSet;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::engine::{Figures, Series, SiteId, Tally, TallyRow, Totals};
use crate::error::Result;
use crate::stores::Transaction;
use crate::time::{Range, Step};

pub struct History {
    pub base: Totals,
    folded: Totals,
    /// By the first start met of each day, which has others if the zone's rules have changed.
    days: BTreeMap<i64, Vec<Tally>>,
}

/// All of it but the days.
#[derive(sqlx::FromRow)]
pub struct Summary {
    pub article: String,
    base_views: i64,
    base_pv: i64,
    /// The earliest start that a day which is not folded can have.
    unfolded_from: i64,
    folded_views: i64,
    folded_pv: i64,
    lifetime_pv: i64,
    unfolded_pv: i64,
}

impl Summary {
    /// One for each article, in their order.
    pub async fn read_all(transaction: &mut Transaction, site: SiteId, articles: &[&str]) -> Result<Vec<Self>> {
        let (days, lifetime) = (rows_of(Step::Day), rows_of(Step::Lifetime));
        // LIMIT keeps this a lookup for each article, whatever the planner believes about the table.
        let query = format!(
            "SELECT name AS article, coalesce(base_views, 0) AS base_views, coalesce(base_pv, 0) AS base_pv,
                    coalesce(folded_before, 0) - $3 AS unfolded_from,
                    coalesce(folded_views, 0) AS folded_views, coalesce(folded_pv, 0) AS folded_pv,
                    coalesce((SELECT count FROM {lifetime} AND bucket = 0 AND key = name), 0) AS lifetime_pv,
                    (SELECT coalesce(sum(count), 0)::bigint FROM {days}
                     AND key = name AND bucket >= coalesce(folded_before, 0) - $3) AS unfolded_pv
             FROM unnest($2::text[]) WITH ORDINALITY wanted (name, position)
             LEFT JOIN LATERAL (SELECT * FROM articles WHERE site = $1 AND article = name LIMIT 1) a ON true
             ORDER BY position"
        );
        let query = sqlx::query_as(AssertSqlSafe(query)).bind(site).bind(articles).bind(Step::Day.leeway());
        Ok(query.fetch_all(&mut **transaction).await?)
    }
}

/// The articles' tallies of the site `$1`. The series and step are literals, so that the index of
/// article days applies.
fn rows_of(step: Step) -> String {
    format!("tallies WHERE site = $1 AND series = {} AND step = {}", Series::ARTICLES.id, step.code())
}

impl History {
    /// Has every day from `needed_from` on by itself, so that unsaved views can be added to it.
    pub async fn read(transaction: &mut Transaction, site: SiteId, summary: Summary, needed_from: i64) -> Result<Self> {
        // A late view of a folded day shows as page views that the fold lacks. The days are then
        // added up afresh, so that it adds only the difference it makes.
        let fold_holds =
            summary.folded_pv + summary.unfolded_pv == summary.lifetime_pv && summary.unfolded_from <= needed_from;
        let (from, folded) = if fold_holds {
            (summary.unfolded_from, Totals { views: summary.folded_views, pv: summary.folded_pv })
        } else {
            (0, Totals::default())
        };
        let base = Totals { views: summary.base_views, pv: summary.base_pv };
        let mut history = Self { base, folded, days: BTreeMap::new() };
        if summary.lifetime_pv > folded.pv {
            let query = format!("SELECT * FROM {} AND key = $2 AND bucket >= $3", rows_of(Step::Day));
            let query = sqlx::query_as(AssertSqlSafe(query)).bind(site).bind(summary.article).bind(from);
            let rows: Vec<TallyRow> = query.fetch_all(&mut **transaction).await?;
            rows.into_iter().for_each(|row| history.add(row.into()));
        }
        Ok(history)
    }

    pub fn add(&mut self, tally: Tally) {
        let same_day = Range::same_day(tally.bucket);
        let start = self.days.range(same_day.from..same_day.to).next().map_or(tally.bucket, |(start, _)| *start);
        self.days.entry(start).or_default().push(tally);
    }

    /// Without the base.
    pub fn total_before(&self, day: i64) -> Result<Totals> {
        let mut total = self.folded;
        for (_, tallies) in self.days.range(..Range::same_day(day).from) {
            total += Totals::from(&Figures::of(tallies)?);
        }
        Ok(total)
    }

    pub fn total(&self) -> Result<Totals> {
        let mut total = self.total_before(Range::ALL.to)?;
        total += self.base;
        Ok(total)
    }

    /// The figures of `day`, unless there are views of a later one.
    pub fn newest_day(&self, day: i64) -> Result<Option<Figures>> {
        let same_day = Range::same_day(day);
        if self.days.range(same_day.to..).next().is_some() {
            return Ok(None);
        }
        Figures::of(self.days.range(same_day.from..).flat_map(|(_, tallies)| tallies)).map(Some)
    }
}

/// Those of the articles that have saved views or a base.
pub async fn saved_articles(connection: &mut PgConnection, site: SiteId, articles: &[&str]) -> Result<HashSet<String>> {
    if articles.is_empty() {
        return Ok(HashSet::default());
    }
    // LIMIT keeps these lookups for each article, whatever the planner believes about the tables.
    let saved: Vec<String> = sqlx::query_scalar(
        "SELECT name FROM unnest($4::text[]) wanted (name), LATERAL (
             SELECT FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket = 0 AND key = name
             UNION ALL SELECT FROM articles WHERE site = $1 AND article = name AND base_pv + base_views > 0
             LIMIT 1
         ) found",
    )
    .bind(site)
    .bind(Series::ARTICLES.id)
    .bind(Step::Lifetime.code())
    .bind(articles)
    .fetch_all(connection)
    .await?;
    Ok(saved.into_iter().collect())
}
