//! Brings a database to this release's schema.

use anyhow::{Context, ensure};
use sqlx::{Connection, PgConnection};

/// Takes a connection of its own, because a failed migration keeps its lock until that closes.
pub async fn migrate(mut connection: PgConnection) -> anyhow::Result<()> {
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection).await?;
    ensure!(
        ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()),
        "the database in DATABASE_URL is encoded in {encoding}: create one with ENCODING 'UTF8'"
    );
    let outcome = sqlx::migrate!().run_direct(None, &mut connection, false).await;
    connection.close().await?;
    outcome.map_err(|error| anyhow::anyhow!("{error}")).context(
        "cannot migrate the database in DATABASE_URL, which must be hitmeter's own, writable, and not from a later release",
    )
}
