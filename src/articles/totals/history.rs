//! What Postgres holds of an article: its base, the sum of its finished days, and the days since.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use foldhash::HashSet;
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, PgConnection};
use tokio::task::coop::consume_budget;

use crate::articles::cache::Totals;
use crate::error::Result;
use crate::ledger::{Figures, Ledger, SiteId, Tally, TallyRow};
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// One article's views over time.
pub struct History {
    pub base: Totals,
    /// The sum of the finished days that are not in `days`.
    folded: Totals,
    /// Each day's tallies, by the first start seen for that day. A day has several starts if the zone's rules have
    /// changed.
    days: BTreeMap<i64, Vec<Tally>>,
}

pub struct HistoryRequest<'a> {
    pub article: &'a str,
    /// The article's daily tallies that Redis has and Postgres lacks.
    pub unsaved: Vec<Tally>,
    /// From this day on, the history must have each day by itself, and not as part of the folded sum.
    pub needed_from: i64,
}

/// A history before its days are read.
struct PartialHistory {
    history: History,
    /// The first day to read, or `None` if the folded sum has all days.
    days_from: Option<i64>,
}

#[derive(sqlx::FromRow)]
struct SavedDay {
    position: i64,
    #[sqlx(flatten)]
    tally: TallyRow,
}

/// All of a history but the days.
#[derive(sqlx::FromRow)]
struct Summary {
    base_views: i64,
    base_pv: i64,
    /// The earliest start of a day that is not in the folded sum.
    unfolded_from: i64,
    folded_views: i64,
    folded_pv: i64,
    lifetime_pv: i64,
    unfolded_pv: i64,
}

impl Summary {
    /// A summary for each article, in their order.
    async fn read_all(transaction: &mut Transaction, site: SiteId, articles: &[&str]) -> Result<Vec<Self>> {
        let (days, lifetime) = (tallies_sql(Step::Day), tallies_sql(Step::Lifetime));
        // LIMIT keeps this a lookup for each article, whatever the planner believes about the table.
        let query = format!(
            "SELECT coalesce(base_views, 0) AS base_views, coalesce(base_pv, 0) AS base_pv,
                    coalesce(folded_before, 0) - $3 AS unfolded_from,
                    coalesce(folded_views, 0) AS folded_views, coalesce(folded_pv, 0) AS folded_pv,
                    coalesce((SELECT count FROM {lifetime} AND bucket = 0 AND key = name), 0) AS lifetime_pv,
                    (SELECT coalesce(sum(count), 0)::bigint FROM {days}
                     AND key = name AND bucket >= coalesce(folded_before, 0) - $3) AS unfolded_pv
             FROM unnest($2::text[]) WITH ORDINALITY wanted (name, position)
             LEFT JOIN LATERAL (SELECT * FROM articles WHERE site = $1 AND article = name LIMIT 1) a ON true
             ORDER BY position"
        );
        let query = sqlx::query_as(AssertSqlSafe(query)).bind(site).bind(articles).bind(Step::Day.max_drift());
        Ok(query.fetch_all(&mut **transaction).await?)
    }

    fn begin(self, wanted: &HistoryRequest) -> PartialHistory {
        let needed_from = wanted.unsaved.iter().map(|tally| tally.bucket).fold(wanted.needed_from, i64::min);
        // A late view of a folded day shows as page views that the folded sum lacks. All days are then added up anew,
        // so that a reader who was already counted that day does not count twice.
        let is_folded_sum_valid =
            self.folded_pv + self.unfolded_pv == self.lifetime_pv && self.unfolded_from <= needed_from;
        let folded = if is_folded_sum_valid {
            Totals { views: self.folded_views, pv: self.folded_pv }
        } else {
            Totals::default()
        };
        let days_from = if is_folded_sum_valid { self.unfolded_from } else { 0 };
        let base = Totals { views: self.base_views, pv: self.base_pv };
        PartialHistory {
            history: History { base, folded, days: BTreeMap::new() },
            days_from: (self.lifetime_pv > folded.pv).then_some(days_from),
        }
    }
}

/// SQL for the articles' tallies of the site `$1`. The series and step are literals, so that the index of
/// article days applies.
pub fn tallies_sql(step: Step) -> String {
    format!("tallies WHERE site = $1 AND series = {} AND step = {}", series::ARTICLES.id, step.code())
}

impl History {
    /// Reads all the articles in two queries, and returns what `reduce` makes of each history, in the order asked. Only
    /// one history's days are in memory at a time.
    pub async fn read_each<T>(
        transaction: &mut Transaction,
        site: SiteId,
        wanted: Vec<HistoryRequest<'_>>,
        mut reduce: impl FnMut(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let articles: Vec<&str> = wanted.iter().map(|wanted| wanted.article).collect();
        let summaries = Summary::read_all(transaction, site, &articles).await?;
        let partial: Vec<PartialHistory> =
            summaries.into_iter().zip(&wanted).map(|(summary, wanted)| summary.begin(wanted)).collect();
        // `OFFSET 0` keeps this an index scan for each article, whatever the planner believes about the table.
        let query = format!(
            "SELECT position - 1 AS position, t.*
             FROM unnest($2::text[], $3::bigint[]) WITH ORDINALITY wanted (name, days_from, position),
             LATERAL (SELECT bucket, key, count, visitors, addresses FROM {} AND key = name AND bucket >= days_from
                      OFFSET 0) t
             WHERE days_from IS NOT NULL ORDER BY wanted.position",
            tallies_sql(Step::Day)
        );
        let days_from: Vec<Option<i64>> = partial.iter().map(|partial| partial.days_from).collect();
        let query = sqlx::query_as::<_, SavedDay>(AssertSqlSafe(query)).bind(site).bind(articles).bind(days_from);
        let mut days = query.fetch(&mut **transaction);
        let mut next_day = days.try_next().await?;
        let mut reduced = Vec::with_capacity(wanted.len());
        for (position, (PartialHistory { mut history, .. }, wanted)) in partial.into_iter().zip(wanted).enumerate() {
            while let Some(day) = next_day.take_if(|day| day.position == position as i64) {
                history.add(day.tally.into());
                next_day = days.try_next().await?;
            }
            wanted.unsaved.into_iter().for_each(|tally| history.add(tally));
            reduced.push(reduce(history)?);
            // A long list must not hold up the requests on its thread.
            consume_budget().await;
        }
        Ok(reduced)
    }

    /// The history of an article that has no saved day, without its base.
    pub fn of_unsaved(tallies: Vec<Tally>) -> Self {
        let mut history = Self { base: Totals::default(), folded: Totals::default(), days: BTreeMap::new() };
        tallies.into_iter().for_each(|tally| history.add(tally));
        history
    }

    fn add(&mut self, tally: Tally) {
        let same_day = Range::same_day(tally.bucket);
        let start = self.days.range(same_day.from..same_day.to).next().map_or(tally.bucket, |(start, _)| *start);
        self.days.entry(start).or_default().push(tally);
    }

    /// The total of the days before `day`, without the base.
    pub fn total_before(&self, day: i64) -> Result<Totals> {
        Ok(self.folded + self.total_of(..Range::same_day(day).from)?)
    }

    /// The total of `day` and later days. `day` must be no earlier than [`HistoryRequest::needed_from`].
    pub fn total_from(&self, day: i64) -> Result<Totals> {
        self.total_of(Range::same_day(day).from..)
    }

    pub fn total(&self) -> Result<Totals> {
        Ok(self.base + self.folded + self.total_of(..)?)
    }

    fn total_of(&self, starts: impl RangeBounds<i64>) -> Result<Totals> {
        let mut total = Totals::default();
        for (_, tallies) in self.days.range(starts) {
            let day = match tallies.as_slice() {
                [only] => Totals { views: only.visitors()?, pv: only.count },
                several => Totals::from(&Figures::of(several)?),
            };
            total = total + day;
        }
        Ok(total)
    }

    /// The figures of `day`, or `None` if a later day has views.
    pub fn newest_day(&self, day: i64) -> Result<Option<Figures>> {
        let same_day = Range::same_day(day);
        if self.days.range(same_day.to..).next().is_some() {
            return Ok(None);
        }
        Figures::of(self.days.range(same_day.from..).flat_map(|(_, tallies)| tallies)).map(Some)
    }
}

/// The articles among these that have saved views, a base or another name.
pub async fn saved_articles(connection: &mut PgConnection, site: SiteId, articles: &[&str]) -> Result<HashSet<String>> {
    if articles.is_empty() {
        return Ok(HashSet::default());
    }
    // LIMIT forces separate lookups for each article, whatever the planner believes about the tables.
    let saved: Vec<String> = sqlx::query_scalar(
        "SELECT name FROM unnest($4::text[]) wanted (name), LATERAL (
             SELECT FROM tallies WHERE site = $1 AND series = $2 AND step = $3 AND bucket = 0 AND key = name
             UNION ALL SELECT FROM articles WHERE site = $1 AND article = name AND base_pv + base_views > 0
             UNION ALL SELECT FROM aliases WHERE site = $1 AND name = wanted.name
             UNION ALL SELECT FROM aliases WHERE site = $1 AND article = wanted.name
             LIMIT 1
         ) found",
    )
    .bind(site)
    .bind(series::ARTICLES.id)
    .bind(Step::Lifetime.code())
    .bind(articles)
    .fetch_all(connection)
    .await?;
    Ok(saved.into_iter().collect())
}

/// The sites that have any article's row.
pub async fn sites_with_articles(ledger: &Ledger) -> Result<Vec<SiteId>> {
    // LIMIT keeps this a lookup for each site, whatever the planner believes about the table.
    let query = sqlx::query_scalar(
        "SELECT id FROM sites, LATERAL (SELECT FROM articles WHERE site = sites.id ORDER BY article LIMIT 1) found",
    );
    Ok(query.fetch_all(&mut *ledger.postgres.snapshot().await?).await?)
}
