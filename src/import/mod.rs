//! Imports a site's history from access logs, and from the exports of Umami and Plausible.
//!
//! An import bypasses Redis and writes straight to Postgres. Each transaction commits some counts together with a
//! record of where they came from, so an import that is killed or repeated counts nothing twice.
//!
//! | Module | Makes | One transaction holds | Its record |
//! |---|---|---|---|
//! | [`logs`] | The same events as `/hit` | 50,000 lines | The lines' ids, in [`seen_rows`] |
//! | [`umami`] | The same events as `/hit` and `/event` | 50,000 rows | The rows' ids, in [`seen_rows`] |
//! | [`plausible`] | Daily tallies | Up to 100 whole days | Each day's lists, in [`crate::imported`] |
//!
//! A line or row is skipped if the site has imported it before ([`seen_rows`]), or has counted its hour from another
//! source ([`overlap`]). hitmeter's own exports are imported by `export`, and files of counts by `counters`.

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

/// Rows in one transaction. Larger batches take more memory, mostly for their events. Smaller batches rewrite each
/// month's tallies more often.
const BATCH_ROWS: u64 = 50_000;
/// A batch ends early at this size, which only very long rows reach.
const BATCH_BYTES: usize = 32 << 20;

/// Waits until no other import is saving into the site. The lock lasts as long as the transaction.
async fn lock_imports(postgres: &Postgres, site: &Site) -> sqlx::Result<Transaction> {
    // This transaction stays idle for the whole import, so Postgres's timeouts must not end it.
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
