//! Brings a database to this release's schema.

mod grants;
mod pooler;

use std::time::Duration;

use anyhow::{Context, ensure};
use regex::Regex;
use sqlx::migrate::Migrator;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};

pub use self::grants::public_grants;
use super::Lock;

/// The statements after the lock must see what its last holder committed, whatever the database's
/// default isolation is. A replica that freezes here must not keep the lock from the others.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'";

const SLOW_MIGRATION: Duration = Duration::from_secs(10);

/// Refuses a database that hitmeter cannot work with. `options` are those that made `connection`.
pub async fn require_usable(connection: &mut PgConnection, options: &PgConnectOptions) -> anyhow::Result<()> {
    pooler::require_prepared_statements(options).await?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(connection).await?;
    ensure!(
        ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()),
        "the database in DATABASE_URL is encoded in {encoding}: create one with ENCODING 'UTF8'"
    );
    Ok(())
}

/// Migrates the database, and revokes what public roles may do with its tables.
pub async fn migrate(mut connection: PgConnection) -> anyhow::Result<()> {
    let report_delay = async {
        tokio::time::sleep(SLOW_MIGRATION).await;
        tracing::warn!("still migrating: it waits for any session that has a transaction open on hitmeter's tables");
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = in_one_transaction(&mut connection) => outcome,
        never = report_delay => never,
    };
    let closed = connection.close().await;
    // The library's errors repeat their source in their own text, so only the outermost is kept.
    outcome.map_err(|error| anyhow::anyhow!("{error}")).context(
        "cannot migrate the database in DATABASE_URL, which must be hitmeter's own, writable, and not from a later release",
    )?;
    Ok(closed?)
}

/// A transaction pooler keeps no session, so the lock is the transaction's. With one transaction, nobody
/// sees a new table before its default grants are gone.
async fn in_one_transaction(connection: &mut PgConnection) -> anyhow::Result<()> {
    let mut transaction = connection.begin_with(BEGIN).await?;
    Lock::Migration.take(&mut transaction).await?;
    // `run` does the same, but its future cannot be spawned.
    migrations().set_locking(false).run_direct(None, &mut *transaction, false).await?;
    grants::revoke_public_grants(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

pub fn migrations() -> Migrator {
    sqlx::migrate!()
}

pub fn last_migration() -> i64 {
    migrations().iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// The tables in the order in which the migrations make them.
pub(super) fn table_names() -> Vec<String> {
    names_of("TABLE")
}

/// Reads the names from the migrations, so that none can be forgotten. `kinds` is a regular expression.
fn names_of(kinds: &str) -> Vec<String> {
    let creation = Regex::new(&format!(r"CREATE (?:{kinds}) (?:IF NOT EXISTS )?(\w+)")).expect("a valid pattern");
    let mut names = Vec::new();
    for migration in migrations().iter() {
        names.extend(creation.captures_iter(migration.sql.as_str()).map(|found| found[1].to_owned()));
    }
    names
}
