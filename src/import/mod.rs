//! History from files, counted straight into Postgres so that rows' ids commit with their counts.
//!
//! A row counts unless the site has had it (`known`), or has counted its hour another way (`overlap`).

mod background;
mod context;
mod export_files;
mod feature;
pub mod logs;
mod names;
mod overlap;
pub mod plausible;
mod report;
mod seen_rows;
pub mod source;
mod transaction;
pub mod umami;

pub use self::feature::ImportFeature;
pub use self::report::Report;
use crate::catalog::sites::Site;
use crate::stores::{Postgres, Transaction};

/// Rows in one transaction. Their events are most of an import's memory, and fewer would rewrite a
/// month's tallies more often.
const BATCH_ROWS: u64 = 50_000;
/// A part of very long rows ends early.
const BATCH_BYTES: usize = 32 << 20;

/// Waits until no other import is saving into the site. The lock lasts as long as the transaction.
async fn lock_imports(postgres: &Postgres, site: &Site) -> sqlx::Result<Transaction> {
    // It idles for as long as the import runs, which a server's own limit must not cut short.
    let without_timeouts = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0";
    let mut transaction = postgres.pool.begin_with(without_timeouts).await?;
    let lock = sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended('import', $1))");
    lock.bind(i64::from(site.id)).execute(&mut *transaction).await?;
    Ok(transaction)
}

/// Yields to the runtime once in [`BATCH_ROWS`] rows, so that Ctrl-C can stop a loop that otherwise never awaits.
async fn allow_interrupt(rows_read: u64) {
    if rows_read.is_multiple_of(BATCH_ROWS) {
        tokio::task::yield_now().await;
    }
}
