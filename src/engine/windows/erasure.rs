//! Erasing the counts of some labels, such as a customer's.

use siphasher::sip::SipHasher13;
use sqlx::QueryBuilder;
use sqlx::types::Json;

use super::{END, LabelFilter};
use crate::engine::detail::PseudonymKey;
use crate::engine::revision::Stale;
use crate::engine::{Engine, Event, Series, SiteId, Touch, stored};
use crate::error::Result;
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// The record of an erasure, by which the counts that were then in a spool stay erased.
#[derive(sqlx::FromRow)]
pub struct Erasure {
    /// By the machine's clock, in Unix microseconds.
    pub erased_at: i64,
    series: i16,
    /// A [`LabelFilter`] of hashes, since the record must not keep the names that were to go.
    labels: Json<Vec<Vec<u64>>>,
}

impl Engine {
    /// Erases a counter's matching counts of all time, at each of its `steps`. Gives the number of rows.
    pub async fn erase_counts(
        &self,
        site: SiteId,
        counter: Series,
        steps: &[Step],
        filter: &LabelFilter,
    ) -> Result<u64> {
        let mut revision = self.revise(site).await?;
        let hashed = |values: &Vec<String>| values.iter().map(|value| hash(&self.pseudonym_key, value)).collect();
        let labels: Vec<Vec<u64>> = filter.0.iter().map(hashed).collect();
        sqlx::query("INSERT INTO erasures (site, series, erased_at, labels) VALUES ($1, $2, $3, $4)")
            .bind(site)
            .bind(counter.id)
            .bind(revision.time_of_removal().await?)
            .bind(Json(labels))
            .execute(&mut *revision.transaction)
            .await?;
        let mut rows = 0;
        for step in steps {
            rows += delete_matching(&mut revision.transaction, site, counter.at(*step), filter).await?;
        }
        revision.commit(Stale::Articles(&[])).await?;
        Ok(rows)
    }
}

async fn delete_matching(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    filter: &LabelFilter,
) -> Result<u64> {
    let windows = stored::buckets(transaction, site, series, Range::ALL).await?;
    let mut sql = QueryBuilder::new("DELETE FROM tallies WHERE ctid = ANY(ARRAY(SELECT t.ctid FROM unnest(");
    sql.push_bind(windows).push(") w (bucket), LATERAL (SELECT ctid FROM tallies WHERE site = ").push_bind(site);
    sql.push(" AND series = ").push_bind(series.id).push(" AND step = ").push_bind(series.step.code());
    sql.push(" AND bucket = w.bucket");
    filter.push_key_range(&mut sql);
    filter.push_conditions(&mut sql);
    // `OFFSET 0` keeps this an index scan for each window, whatever the planner believes about the table.
    sql.push(" OFFSET 0) t))");
    Ok(sql.build().execute(&mut **transaction).await?.rows_affected())
}

impl Erasure {
    pub async fn since(transaction: &mut Transaction, site: SiteId, time: i64) -> Result<Vec<Self>> {
        let query =
            sqlx::query_as("SELECT erased_at, series, labels FROM erasures WHERE site = $1 AND erased_at >= $2");
        Ok(query.bind(site).bind(time).fetch_all(&mut **transaction).await?)
    }

    pub fn covers(&self, event: &Event, key: &PseudonymKey) -> bool {
        let is_erased = |touch: &Touch| {
            let mut labels = self.labels.iter().zip(touch.key.split_terminator(END));
            labels.all(|(erased, value)| erased.is_empty() || erased.contains(&hash(key, value)))
        };
        event.touches.iter().any(|touch| touch.series.id == self.series && is_erased(touch))
    }
}

fn hash(key: &PseudonymKey, value: &str) -> u64 {
    SipHasher13::new_with_key(key).hash(value.as_bytes())
}
