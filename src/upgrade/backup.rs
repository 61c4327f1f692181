//! Makes a backup of this release from one with an earlier schema.
//!
//! The backup is loaded into temporary tables, which its own migrations make and the later ones then convert. The
//! transaction is rolled back, so the database's own tables are neither locked nor changed. Temporary tables need no
//! right to create a schema, which hosts often deny.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::ops::RangeBounds;

use anyhow::Context;
use sqlx::AssertSqlSafe;

use crate::stores::backup::{self, Reader};
use crate::stores::{Postgres, Transaction, WITHOUT_TIME_LIMITS, last_migration, migrations};

/// New tables go to the first schema of the path. Functions are never looked up there, so the rest of the path stays.
const USE_TEMPORARY_SCHEMA: &str =
    "SELECT set_config('search_path', 'pg_temp, ' || current_setting('search_path'), true)";
/// The migration that made the table `revoked_keys`.
const FIRST_WITH_REVOKED_KEYS: i64 = 14;

/// Gives `input` itself if it has this release's schema. `temporary_file` makes a place for the converted backup.
pub async fn convert_backup(
    postgres: &Postgres,
    mut input: File,
    temporary_file: impl FnOnce() -> anyhow::Result<File>,
) -> anyhow::Result<File> {
    let (_, header) = Reader::begin(&input)?;
    input.rewind()?;
    if header.migration == last_migration() {
        return Ok(input);
    }
    let mut output = temporary_file()?;
    let converted = convert(postgres, &input, &output).await;
    converted.with_context(|| format!("cannot convert the backup of release {}", header.version))?;
    output.rewind()?;
    Ok(output)
}

async fn convert(postgres: &Postgres, input: &File, output: &File) -> anyhow::Result<()> {
    let (reader, header) = Reader::begin(input)?;
    let mut transaction = postgres.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    let setup = format!("{WITHOUT_TIME_LIMITS}; {USE_TEMPORARY_SCHEMA}");
    sqlx::raw_sql(AssertSqlSafe(setup)).execute(&mut *transaction).await?;
    migrate(&mut transaction, ..=header.migration).await?;
    backup::copy_in(&mut transaction, reader, &header).await?;
    migrate(&mut transaction, header.migration + 1..).await?;
    backup::copy_out(&mut transaction, BufWriter::new(output), header.made_at).await?;
    let keys = sqlx::query_as("SELECT id, ARRAY(SELECT id FROM keys) FROM installation");
    let (installation, keys): (String, Vec<String>) = keys.fetch_one(&mut *transaction).await?;
    transaction.rollback().await?;
    if header.migration < FIRST_WITH_REVOKED_KEYS {
        note_revoked_keys(postgres, &installation, &keys).await?;
    }
    Ok(())
}

async fn migrate(transaction: &mut Transaction, versions: impl RangeBounds<i64>) -> sqlx::Result<()> {
    let wanted =
        migrations().iter().filter(|migration| versions.contains(&migration.version)).cloned().collect::<Vec<_>>();
    for migration in wanted {
        sqlx::raw_sql(migration.sql).execute(&mut **transaction).await?;
    }
    Ok(())
}

/// Release 0.2.0 noted no revocations. But a database that was never restored has had every key of its own backup,
/// so the keys that it lacks have been revoked.
async fn note_revoked_keys(postgres: &Postgres, installation: &str, keys_in_backup: &[String]) -> sqlx::Result<()> {
    let query = sqlx::query(
        "INSERT INTO revoked_keys SELECT key FROM unnest($2::text[]) key, installation
         WHERE id = $1 AND restored_over IS NULL AND key NOT IN (SELECT id FROM keys) ON CONFLICT DO NOTHING",
    );
    query.bind(installation).bind(keys_in_backup).execute(&postgres.pool).await.map(drop)
}
