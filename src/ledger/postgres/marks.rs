//! The table `marks`: how far each writer's batches and each lineage's generations have been saved.

use foldhash::HashMap;
use uuid::Uuid;

use super::lineages::{ENDED, catching_up};
use crate::error::Result;
use crate::ledger::{Mark, SiteId};
use crate::stores::Transaction;

/// The last saved number of some writers or lineages, by id.
pub struct Marks(HashMap<Uuid, i64>);

impl Marks {
    pub fn covers(&self, mark: Mark) -> bool {
        self.last(mark.id) >= mark.sequence
    }

    /// 0 if nothing of that sequence has been saved.
    pub fn last(&self, id: Uuid) -> i64 {
        self.0.get(&id).copied().unwrap_or(0)
    }

    /// A read must fail if one of its lineages has ended. The recovery that ended it may have saved less than the read
    /// has already taken from Redis.
    pub fn require_no_ended_lineage(&self) -> Result<()> {
        if self.0.values().any(|saved| *saved == ENDED) { Err(catching_up()) } else { Ok(()) }
    }
}

impl FromIterator<(Uuid, i64)> for Marks {
    fn from_iter<I: IntoIterator<Item = (Uuid, i64)>>(marks: I) -> Self {
        Self(marks.into_iter().collect())
    }
}

/// Like [`recorded`], but it fails if one of the lineages has [ended](Marks::require_no_ended_lineage).
pub async fn recorded_for_read(
    transaction: &mut Transaction,
    site: SiteId,
    of: impl IntoIterator<Item = Mark>,
) -> Result<Marks> {
    let marks = recorded(transaction, site, of).await?;
    marks.require_no_ended_lineage()?;
    Ok(marks)
}

/// Reads how far the writers or lineages of these marks have been saved.
pub async fn recorded(
    transaction: &mut Transaction,
    site: SiteId,
    of: impl IntoIterator<Item = Mark>,
) -> Result<Marks> {
    let ids: Vec<Uuid> = of.into_iter().map(|mark| mark.id).collect();
    if ids.is_empty() {
        return Ok(Marks(HashMap::default()));
    }
    // The subquery hides the array's length, for which Postgres would plan the statement anew each time.
    let query = sqlx::query_as("SELECT id, sequence FROM marks WHERE site = $1 AND id = ANY((SELECT $2)::uuid[])");
    Ok(Marks(query.bind(site).bind(ids).fetch_all(&mut **transaction).await?.into_iter().collect()))
}

/// Records the marks as saved. A stored mark never goes down.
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
