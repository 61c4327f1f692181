//! Puts a backup's rows in the place of the database's, in one transaction.
//!
//! The tables are emptied and not dropped, so grants and the views that others have made stay. What a
//! backup of an earlier release lacks gets its default.

use std::io::Read;

use anyhow::ensure;
use sqlx::AssertSqlSafe;

use super::WITHOUT_TIME_LIMITS;
use super::file::Reader;
use crate::stores::migrate::table_names;
use crate::stores::{Postgres, Transaction, has_sql_state};

const DEADLOCK: &str = "40P01";

/// Something that would slow the load down or change its rows.
#[derive(sqlx::FromRow)]
struct Hindrance {
    remove: String,
    put_back: String,
}

/// `replaced` is the id of the installation that the database holds until then.
pub async fn load(postgres: &Postgres, input: impl Read, replaced: &str) -> anyhow::Result<()> {
    let (mut reader, header) = Reader::begin(input)?;
    let tables = table_names();
    let mut transaction = emptied(postgres, &tables).await?;
    let hindrances = hindrances(&mut transaction, &tables).await?;
    for hindrance in &hindrances {
        run(&mut transaction, &hindrance.remove).await?;
    }
    for table in &header.tables {
        ensure!(tables.contains(&table.name), "hitmeter has no table {:?}", table.name);
        // Frozen rows show in snapshots that began before the commit, to which the tables would seem empty.
        let statement = format!("COPY {} FROM STDIN (FORMAT binary, FREEZE)", table.in_sql());
        let mut copy = transaction.copy_in_raw(&statement).await?;
        while let Some(piece) = reader.next_piece()? {
            copy.send(piece).await?;
        }
        copy.finish().await?;
    }
    reader.finish()?;
    for hindrance in &hindrances {
        run(&mut transaction, &hindrance.put_back).await?;
    }
    wind_sequences_on(&mut transaction, &tables).await?;
    run(&mut transaction, &format!("ANALYZE {}", tables.join(", "))).await?;
    let announce = sqlx::query("UPDATE installation SET restored_over = $1, catalog_version = DEFAULT");
    announce.bind(replaced).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Running servers lock the tables in other orders, so Postgres may end an attempt.
async fn emptied(postgres: &Postgres, tables: &[String]) -> sqlx::Result<Transaction> {
    loop {
        let mut transaction = postgres.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        match run(&mut transaction, &format!("{WITHOUT_TIME_LIMITS}; TRUNCATE {}", tables.join(", "))).await {
            Err(error) if has_sql_state(&error, DEADLOCK) => {}
            outcome => return outcome.map(|()| transaction),
        }
    }
}

/// The tables' own triggers, and the indexes that nothing else depends on, which are quicker to build at once.
async fn hindrances(transaction: &mut Transaction, tables: &[String]) -> sqlx::Result<Vec<Hindrance>> {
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

/// Moves each identity past its rows. None is moved back, as that would outlast a rollback.
async fn wind_sequences_on(transaction: &mut Transaction, tables: &[String]) -> sqlx::Result<()> {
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
