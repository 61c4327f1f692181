//! Replaces the database's rows with a backup's, in one transaction.
//!
//! The tables are emptied and not dropped, so grants and the views that others have made stay.

use std::io::Read;

use anyhow::bail;
use sqlx::AssertSqlSafe;

use super::file::{Header, Reader};
use super::{WITHOUT_TIME_LIMITS, table_names};
use crate::stores::{Postgres, Transaction, has_sql_state};

const DEADLOCK: &str = "40P01";

/// The statements that remove a trigger or an index for the load, and put it back.
#[derive(sqlx::FromRow)]
struct Suspension {
    remove: String,
    put_back: String,
}

/// A transaction that has all of hitmeter's tables to itself.
pub struct Restore {
    pub transaction: Transaction,
}

impl Restore {
    /// Locks all tables. Running servers lock them in other orders, so this retries after a deadlock.
    pub async fn begin(postgres: &Postgres) -> sqlx::Result<Self> {
        let lock = format!("{WITHOUT_TIME_LIMITS}; LOCK {}", table_names().join(", "));
        loop {
            let mut transaction = postgres.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
            match run(&mut transaction, &lock).await {
                Err(error) if has_sql_state(&error, DEADLOCK) => {}
                outcome => return outcome.map(|()| Self { transaction }),
            }
        }
    }

    /// The backup must have this release's schema.
    pub async fn load(&mut self, input: impl Read) -> anyhow::Result<()> {
        let (reader, header) = Reader::begin(input)?;
        let (transaction, tables) = (&mut self.transaction, table_names());
        run(transaction, &format!("TRUNCATE {}", tables.join(", "))).await?;
        copy_in(transaction, reader, &header).await?;
        advance_sequences(transaction, &tables).await?;
        Ok(run(transaction, &format!("ANALYZE {}", tables.join(", "))).await?)
    }

    /// `replaced` is the id of the installation that the database held before.
    pub async fn commit(mut self, replaced: &str) -> sqlx::Result<()> {
        let announce = sqlx::query("UPDATE installation SET restored_over = $1, catalog_version = DEFAULT");
        announce.bind(replaced).execute(&mut *self.transaction).await?;
        self.transaction.commit().await
    }
}

/// Copies a backup's rows into tables that this transaction has made or truncated.
pub async fn copy_in(
    transaction: &mut Transaction,
    mut reader: Reader<impl Read>,
    header: &Header,
) -> anyhow::Result<()> {
    let (known, tables): (_, Vec<String>) =
        (table_names(), header.tables.iter().map(|table| table.name.clone()).collect());
    if let Some(unknown) = tables.iter().find(|table| !known.contains(table)) {
        bail!("hitmeter has no table {unknown:?}");
    }
    let suspensions = suspensions(transaction, &tables).await?;
    for suspension in &suspensions {
        run(transaction, &suspension.remove).await?;
    }
    for table in &header.tables {
        // `FREEZE` makes the rows visible to snapshots from before the commit, which would otherwise see empty tables.
        let statement = format!("COPY {} FROM STDIN (FORMAT binary, FREEZE)", table.in_sql());
        let mut copy = transaction.copy_in_raw(&statement).await?;
        while let Some(block) = reader.next_block()? {
            copy.send(block).await?;
        }
        copy.finish().await?;
    }
    reader.finish()?;
    for suspension in &suspensions {
        run(transaction, &suspension.put_back).await?;
    }
    Ok(())
}

/// What to suspend for the load: the tables' own triggers, and the indexes that nothing else depends on. An index is
/// quicker to build after the load.
async fn suspensions(transaction: &mut Transaction, tables: &[String]) -> sqlx::Result<Vec<Suspension>> {
    let query = sqlx::query_as(
        "SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', tgrelid::regclass, tgname) AS remove,
                format('ALTER TABLE %s ENABLE TRIGGER %I', tgrelid::regclass, tgname) AS put_back
         FROM pg_trigger WHERE tgrelid = ANY($1::text[]::regclass[]) AND NOT tgisinternal AND tgenabled = 'O'
         UNION ALL
         SELECT format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
         FROM pg_index WHERE indrelid = ANY($1::text[]::regclass[]) AND NOT indisunique
         UNION ALL
         SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
                format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
         FROM pg_constraint WHERE conrelid = ANY($1::text[]::regclass[]) AND contype = 'p'
              AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'n' AND refobjid IN (pg_constraint.oid, conindid))",
    );
    query.bind(tables).fetch_all(&mut **transaction).await
}

/// Moves each identity column's sequence past its rows. No sequence is moved back, as a rollback would not undo that.
async fn advance_sequences(transaction: &mut Transaction, tables: &[String]) -> sqlx::Result<()> {
    let query = sqlx::query_scalar(
        "SELECT format('SELECT setval(%1$L, greatest(max(%2$I), nextval(%1$L))) FROM %3$s',
                       pg_get_serial_sequence(attrelid::regclass::text, attname), attname, attrelid::regclass)
         FROM pg_attribute WHERE attrelid = ANY($1::text[]::regclass[]) AND attidentity <> ''",
    );
    let statements: Vec<String> = query.bind(tables).fetch_all(&mut **transaction).await?;
    run(transaction, &statements.join("; ")).await
}

async fn run(transaction: &mut Transaction, statements: &str) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut **transaction).await.map(drop)
}
