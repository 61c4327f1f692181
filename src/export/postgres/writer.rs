//! Fills an empty site in one transaction, so that a kill leaves it empty.

use chrono::NaiveDate;
use sqlx::{AssertSqlSafe, PgConnection};
use uuid::Uuid;

use super::StoredTable;
use crate::detail;
use crate::detail::{Merging, NewRows, SHARD_WEIGHT, merge_detail};
use crate::error::Result;
use crate::export::scalar::{Datum, DatumKind};
use crate::ledger::{Ledger, Revision, Series, SiteId, SiteRef};
use crate::record::Record;
use crate::traffic::points;

/// What a site holds, as an export that wants to move in sees it.
#[derive(PartialEq)]
pub enum Occupancy {
    Empty,
    ThisExport,
    OtherData,
}

pub struct MovingIn<'a> {
    ledger: &'a Ledger,
    revision: Revision<'a>,
    site: SiteRef,
    rows: NewRows,
}

pub async fn occupancy_of(ledger: &Ledger, site: SiteId, export: Uuid) -> Result<Occupancy> {
    ledger.save_all_answered(site).await?;
    occupancy(&mut *ledger.postgres.pool.acquire().await?, site, export).await
}

/// Gives what the site holds instead, unless it is empty.
pub async fn begin_moving_in(ledger: &Ledger, site: SiteRef, export: Uuid) -> Result<Result<MovingIn<'_>, Occupancy>> {
    let mut revision = ledger.revise(site.id).await?;
    let transaction = &mut revision.transaction;
    site.require_unchanged(SiteRef::current(transaction, site.id).await?)?;
    match occupancy(transaction, site.id, export).await? {
        Occupancy::Empty => {}
        other => return Ok(Err(other)),
    }
    // What is left of articles that were deleted, and of files that had nothing to count.
    let start = sqlx::query(
        "WITH a AS (DELETE FROM articles WHERE site = $1), n AS (DELETE FROM aliases WHERE site = $1),
              i AS (DELETE FROM imports WHERE site = $1)
         INSERT INTO imports (site, fingerprint, lines, digest) VALUES ($1, $2, 0, '')",
    );
    start.bind(site.id).bind(fingerprint(export)).execute(&mut **transaction).await?;
    Ok(Ok(MovingIn { ledger, revision, site, rows: NewRows::new(ledger, site) }))
}

/// Its row in `imports`. It has another length than any log's.
fn fingerprint(export: Uuid) -> Vec<u8> {
    [b"export", &export.as_bytes()[..]].concat()
}

async fn occupancy(connection: &mut PgConnection, site: SiteId, export: Uuid) -> Result<Occupancy> {
    let query = sqlx::query_as(
        "SELECT EXISTS (SELECT FROM imports WHERE site = $1 AND fingerprint = $2),
                EXISTS (SELECT FROM tallies WHERE site = $1 AND series <> $3)
                OR EXISTS (SELECT FROM articles WHERE site = $1 AND (base_views > 0 OR base_pv > 0))",
    );
    let query = query.bind(site).bind(fingerprint(export)).bind(Series::INTAKE.id);
    Ok(match query.fetch_one(connection).await? {
        (true, _) => Occupancy::ThisExport,
        (false, true) => Occupancy::OtherData,
        (false, false) => Occupancy::Empty,
    })
}

impl MovingIn<'_> {
    pub async fn add_stored(&mut self, table: &StoredTable, rows: &[Vec<Datum>]) -> Result<()> {
        let names: Vec<&str> = table.columns.iter().map(|(name, _)| *name).collect();
        let arrays: Vec<String> =
            (2..).zip(table.columns).map(|(number, (_, kind))| format!("${number}::{}[]", kind.in_sql())).collect();
        let statement = format!(
            "INSERT INTO {} (site, {}) SELECT $1, * FROM unnest({}) {}",
            table.name,
            names.join(", "),
            arrays.join(", "),
            table.on_conflict
        );
        let mut query = sqlx::query(AssertSqlSafe(statement)).bind(self.site.id);
        for (place, (_, kind)) in table.columns.iter().enumerate() {
            let column = rows.iter().map(|row| &row[place]);
            query = match kind {
                DatumKind::Integer => query.bind(column.map(Datum::integer).collect::<Vec<_>>()),
                DatumKind::Text => query.bind(column.map(Datum::text).collect::<Vec<_>>()),
                DatumKind::Bytes => query.bind(column.map(Datum::bytes).collect::<Vec<_>>()),
            };
        }
        query.execute(&mut *self.revision.transaction).await?;
        Ok(())
    }

    pub async fn add_detail(&mut self, date: NaiveDate, pseudonym: u64, record: &Record<'_>) -> Result<()> {
        if self.rows.has_other_date_than(date) || self.rows.weight() >= SHARD_WEIGHT {
            self.write_detail().await?;
        }
        self.rows.add_as(date, pseudonym, record);
        Ok(())
    }

    async fn write_detail(&mut self) -> Result<()> {
        for chunk in self.rows.take().into_chunks()? {
            detail::insert_chunk(&mut self.revision.transaction, self.site.id, &chunk, None).await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        self.write_detail().await?;
        points::refresh(&mut self.revision.transaction, self.site).await?;
        self.revision.clear_caches_and_commit().await?;
        merge_detail(self.ledger, self.site.id, Merging::All).await.map(drop)
    }
}
