//! All of hitmeter's tables as one file. It needs no `pg_dump`, which the image lacks and which must
//! be no older than the server.

mod file;
mod load;

use std::io::{Read, Write};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

pub use self::file::{Header, Reader};
use self::file::{Table, Writer};
pub use self::load::{Restore, copy_in};
use super::migrate::{self, last_migration};
use super::{Postgres, Transaction, WITHOUT_TIME_LIMITS};

/// These tables describe the running replicas and Redis, which a restore does not change.
const LEFT_OUT: [&str; 4] = ["ended_runs", "replicas", "backlogs", "lineages"];

fn table_names() -> Vec<String> {
    migrate::table_names().into_iter().filter(|name| !LEFT_OUT.contains(&name.as_str())).collect()
}

/// Writes one state of the database.
pub async fn write(postgres: &Postgres, output: impl Write, made_at: DateTime<Utc>) -> anyhow::Result<()> {
    let mut snapshot = postgres.snapshot().await?;
    // The lock comes before the first query, which would otherwise see a restore's tables as empty.
    let lock = format!("{WITHOUT_TIME_LIMITS}; LOCK {} IN ACCESS SHARE MODE", table_names().join(", "));
    sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut *snapshot).await?;
    copy_out(&mut snapshot, output, made_at).await
}

/// Writes a backup of the tables that the transaction sees, which must have this release's schema.
pub async fn copy_out(transaction: &mut Transaction, output: impl Write, made_at: DateTime<Utc>) -> anyhow::Result<()> {
    let (version, tables) = (env!("CARGO_PKG_VERSION").to_owned(), tables(transaction, &table_names()).await?);
    let header = Header { version, migration: last_migration(), made_at, tables };
    let mut writer = Writer::begin(output, &header)?;
    for table in &header.tables {
        let mut rows = transaction.copy_out_raw(&format!("COPY {} TO STDOUT (FORMAT binary)", table.in_sql())).await?;
        while let Some(row) = rows.try_next().await? {
            writer.add(&row)?;
        }
        writer.end_table()?;
    }
    Ok(writer.finish()?)
}

/// Reads a backup to its end, and fails unless it is whole and this release can restore it.
pub fn verify(input: impl Read) -> anyhow::Result<Header> {
    let (mut reader, header) = Reader::begin(input)?;
    for _ in &header.tables {
        while reader.next_block()?.is_some() {}
    }
    reader.finish()?;
    ensure!(
        header.migration <= last_migration(),
        "it was made by a later release of hitmeter ({}): restore it with that",
        header.version
    );
    Ok(header)
}

/// The tables as the database has them now.
async fn tables(transaction: &mut Transaction, names: &[String]) -> sqlx::Result<Vec<Table>> {
    let query = sqlx::query_as(
        "SELECT name, ARRAY(SELECT attname::text FROM pg_attribute
                            WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped
                            ORDER BY attnum) AS columns
         FROM unnest($1::text[]) WITH ORDINALITY tables (name, place) ORDER BY place",
    );
    query.bind(names).fetch_all(&mut **transaction).await
}

impl Table {
    /// The name with its list of columns. They are quoted, since they may come from a file.
    fn in_sql(&self) -> String {
        let quoted = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
        let columns: Vec<String> = self.columns.iter().map(quoted).collect();
        format!("{} ({})", quoted(&self.name), columns.join(", "))
    }
}
