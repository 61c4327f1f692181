//! Erasing the counts of some labels, such as a customer's.

use foldhash::HashSet;
use siphasher::sip::SipHasher13;
use sqlx::QueryBuilder;
use sqlx::types::Json;

use super::filter::{END, LabelFilter, label_at};
use crate::counters::{CountersFeature, LabelKey};
use crate::error::Result;
use crate::ledger::{Entry, Event, Increment, Ledger, Series, SiteId, tallies};
use crate::stores::Transaction;
use crate::time::{Range, Step};

/// The record of an erasure. A replay uses it to drop matching counts that were in a spool at the time.
#[derive(sqlx::FromRow)]
struct Erasure {
    /// The site's fence at the erasure. This is not a time.
    erased_at: i64,
    series: i16,
    /// A [`LabelFilter`] of hashes, because the record must not keep the erased values.
    labels: Json<Vec<Vec<u64>>>,
}

pub enum Erased {
    Rows(u64),
    /// Nothing was erased, because no count has this value for the label at this position.
    Unmatched {
        position: usize,
        value: String,
    },
}

/// The number of deleted rows with these label values. Labels that the filter does not name are blank.
#[derive(sqlx::FromRow)]
struct Deleted {
    labels: Vec<String>,
    rows: i64,
}

/// Erases a counter's matching counts of all time, at each of its `steps`.
pub async fn erase_counts(
    ledger: &Ledger,
    site: SiteId,
    counter: Series,
    steps: &[Step],
    filter: &LabelFilter,
) -> Result<Erased> {
    let mut revision = ledger.revise(site).await?;
    let hashed = |values: &Vec<String>| {
        values.iter().map(|value| label_hash(&ledger.feature::<CountersFeature>().label_key, value)).collect()
    };
    let labels: Vec<Vec<u64>> = filter.0.iter().map(hashed).collect();
    sqlx::query("INSERT INTO erasures (site, series, erased_at, labels) VALUES ($1, $2, $3, $4)")
        .bind(site)
        .bind(counter.id)
        .bind(revision.fence)
        .bind(Json(labels))
        .execute(&mut *revision.transaction)
        .await?;
    let mut deleted = Vec::new();
    for step in steps {
        deleted.extend(delete_matching(&mut revision.transaction, site, counter.at(*step), filter).await?);
    }
    for (position, values) in filter.0.iter().enumerate() {
        let matched: HashSet<&String> = deleted.iter().map(|group| &group.labels[position]).collect();
        if let Some(value) = values.iter().find(|value| !matched.contains(value)) {
            if deleted.is_empty() {
                // The counts may all be in the spool of a replica that is down, so the record stays.
                revision.commit().await?;
            }
            return Ok(Erased::Unmatched { position, value: value.clone() });
        }
    }
    revision.commit().await?;
    Ok(Erased::Rows(deleted.iter().map(|group| group.rows as u64).sum()))
}

async fn delete_matching(
    transaction: &mut Transaction,
    site: SiteId,
    series: Series,
    filter: &LabelFilter,
) -> Result<Vec<Deleted>> {
    let windows = tallies::buckets(transaction, site, series, Range::ALL).await?;
    let mut sql =
        QueryBuilder::new("WITH gone AS (DELETE FROM tallies WHERE ctid = ANY(ARRAY(SELECT t.ctid FROM unnest(");
    sql.push_bind(windows).push(") w (bucket), LATERAL (SELECT ctid FROM tallies WHERE site = ").push_bind(site);
    sql.push(" AND series = ").push_bind(series.id).push(" AND step = ").push_bind(series.step.code());
    sql.push(" AND bucket = w.bucket");
    filter.push_key_range(&mut sql);
    filter.push_conditions(&mut sql);
    // `OFFSET 0` keeps this an index scan for each window, whatever the planner believes about the table.
    sql.push(" OFFSET 0) t)) RETURNING key)");
    let label =
        |(position, values): (usize, &Vec<String>)| if values.is_empty() { "''".into() } else { label_at(position) };
    let labels: Vec<String> = filter.0.iter().enumerate().map(label).collect();
    sql.push(format!(" SELECT ARRAY[{}] AS labels, count(*) AS rows FROM gone GROUP BY 1", labels.join(", ")));
    Ok(sql.build_query_as().fetch_all(&mut **transaction).await?)
}

/// Removes from spooled entries the counts that a later erasure covers.
pub async fn leave_out_erased(
    transaction: &mut Transaction,
    site: SiteId,
    key: &LabelKey,
    entries: &mut [Entry],
) -> Result<()> {
    let query = sqlx::query_as("SELECT erased_at, series, labels FROM erasures WHERE site = $1 AND erased_at >= $2");
    let erasures: Vec<Erasure> =
        query.bind(site).bind(Entry::earliest_fence(entries)).fetch_all(&mut **transaction).await?;
    for entry in entries {
        for erasure in &erasures {
            entry.apply_removal(erasure.erased_at, |event| erasure.covers(event, key));
        }
    }
    Ok(())
}

impl Erasure {
    fn covers(&self, event: &Event, key: &LabelKey) -> bool {
        let is_erased = |increment: &Increment| {
            let mut labels = self.labels.iter().zip(increment.key.split_terminator(END));
            labels.all(|(erased, value)| erased.is_empty() || erased.contains(&label_hash(key, value)))
        };
        event.increments.iter().any(|increment| increment.series.id == self.series && is_erased(increment))
    }
}

/// The hash that the record of an erasure stores instead of a label's encoded value.
pub fn label_hash(key: &LabelKey, value: &str) -> u64 {
    SipHasher13::new_with_key(key).hash(value.as_bytes())
}
