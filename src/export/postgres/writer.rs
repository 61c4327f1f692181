//! Fills an empty site from an export in one transaction, so that a killed import leaves the site empty.

use chrono::NaiveDate;
use sqlx::{AssertSqlSafe, PgConnection};
use uuid::Uuid;

use super::CopiedTable;
use crate::detail::{self, MAX_SHARD_SIZE, Merging, NewRows, merge_detail};
use crate::error::Result;
use crate::export::scalar::{Scalar, ScalarType};
use crate::ledger::{Ledger, Revision, Series, SiteId, SiteRef};
use crate::record::Record;
use crate::traffic::points;

/// What a site holds before an import.
#[derive(PartialEq)]
pub enum SiteContents {
    Empty,
    ThisExport,
    OtherData,
}

/// An import in progress. Nothing is visible until [`Self::commit`].
pub struct SiteWriter<'a> {
    ledger: &'a Ledger,
    revision: Revision<'a>,
    site: SiteRef,
    /// Rows of detail that are not written yet.
    rows: NewRows,
}

/// `export` is the id in the export's `site.json`.
pub async fn site_contents(ledger: &Ledger, site: SiteId, export: Uuid) -> Result<SiteContents> {
    ledger.save_all_answered(site).await?;
    read_contents(&mut *ledger.postgres.pool.acquire().await?, site, export).await
}

/// Starts the import if the site is empty. Otherwise returns what the site holds.
pub async fn begin_import(
    ledger: &Ledger,
    site: SiteRef,
    export: Uuid,
) -> Result<Result<SiteWriter<'_>, SiteContents>> {
    let mut revision = ledger.revise(site.id).await?;
    let transaction = &mut revision.transaction;
    site.require_unchanged(SiteRef::current(transaction, site.id).await?)?;
    match read_contents(transaction, site.id, export).await? {
        SiteContents::Empty => {}
        other => return Ok(Err(other)),
    }
    // An empty site may still have rows of deleted articles, and of imported files that had nothing to count.
    let start = sqlx::query(
        "WITH a AS (DELETE FROM articles WHERE site = $1), n AS (DELETE FROM aliases WHERE site = $1),
              i AS (DELETE FROM imports WHERE site = $1)
         INSERT INTO imports (site, fingerprint, lines, digest) VALUES ($1, $2, 0, '')",
    );
    start.bind(site.id).bind(fingerprint(export)).execute(&mut **transaction).await?;
    Ok(Ok(SiteWriter { ledger, revision, site, rows: NewRows::new(ledger, site) }))
}

/// The export's key in the table `imports`. Its length differs from that of any log's key.
fn fingerprint(export: Uuid) -> Vec<u8> {
    [b"export", &export.as_bytes()[..]].concat()
}

async fn read_contents(connection: &mut PgConnection, site: SiteId, export: Uuid) -> Result<SiteContents> {
    let query = sqlx::query_as(
        "SELECT EXISTS (SELECT FROM imports WHERE site = $1 AND fingerprint = $2),
                EXISTS (SELECT FROM tallies WHERE site = $1 AND series <> $3)
                OR EXISTS (SELECT FROM articles WHERE site = $1 AND (base_views > 0 OR base_pv > 0))",
    );
    let query = query.bind(site).bind(fingerprint(export)).bind(Series::INTAKE.id);
    Ok(match query.fetch_one(connection).await? {
        (true, _) => SiteContents::ThisExport,
        (false, true) => SiteContents::OtherData,
        (false, false) => SiteContents::Empty,
    })
}

impl SiteWriter<'_> {
    pub async fn add_rows(&mut self, table: &CopiedTable, rows: &[Vec<Scalar<'_>>]) -> Result<()> {
        let names: Vec<&str> = table.columns.iter().map(|(name, _)| *name).collect();
        let arrays: Vec<String> = (2..)
            .zip(table.columns)
            .map(|(number, (_, kind))| format!("unnest(${number}::{}[])", kind.in_sql()))
            .collect();
        let statement = format!(
            "INSERT INTO {} (site, {}) SELECT $1, {} {}",
            table.name,
            names.join(", "),
            arrays.join(", "),
            (table.on_conflict)(rows)
        );
        let mut query = sqlx::query(AssertSqlSafe(statement)).bind(self.site.id);
        for (position, (_, kind)) in table.columns.iter().enumerate() {
            let column = rows.iter().map(|row| &row[position]);
            query = match kind {
                ScalarType::Integer => query.bind(column.map(Scalar::integer).collect::<Vec<_>>()),
                ScalarType::Text => query.bind(column.map(Scalar::text).collect::<Vec<_>>()),
                ScalarType::Bytes => query.bind(column.map(Scalar::bytes).collect::<Vec<_>>()),
            };
        }
        query.execute(&mut *self.revision.transaction).await?;
        Ok(())
    }

    pub async fn add_detail(&mut self, date: NaiveDate, pseudonym: u64, record: &Record<'_>) -> Result<()> {
        if self.rows.has_other_date_than(date) || self.rows.size_in_rows() >= MAX_SHARD_SIZE {
            self.write_detail().await?;
        }
        self.rows.add_exported(date, pseudonym, record);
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
