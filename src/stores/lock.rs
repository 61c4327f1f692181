//! Locks in Postgres, and the leases that end them when their holder falls silent.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};
use tokio::time::sleep;

use super::{Postgres, Transaction, has_sql_state};
use crate::error::{Code, Result};

const RENEW_EVERY: Duration = Duration::from_secs(5);
/// Begins a leased transaction. Its commit waits for the disk whatever the server's setting is, because Redis and the
/// spools then drop what it has saved. What follows a lock must see what its last holder committed.
const BEGIN_LEASED: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL jit = off;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Advisory locks. All are held by a transaction, so they work through a transaction pooler and
/// end with their holder.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Held by whatever changes a site's stored tallies.
    Site(i32),
    /// Held by whatever changes a site's history or zone, and shared by work that relies on them
    /// not changing. It is taken before `Site`.
    Revision(i32),
    /// Held while a site is opened in Redis. It is taken after `Revision`, and before `Site`.
    Recovery(i32),
    /// Held by a restore, and shared by recoveries, revisions and imports.
    Restore,
    Job(i32),
    Migration,
}

impl Postgres {
    /// A transaction that Postgres ends once it has been idle for 20 seconds, so that a replica that
    /// freezes or loses its network does not keep its locks from the others.
    pub async fn leased(&self) -> Result<Transaction> {
        Ok(self.pool.begin_with(BEGIN_LEASED).await?)
    }

    pub async fn locked(&self, lock: Lock) -> Result<Transaction> {
        let mut transaction = self.leased().await?;
        lock.take(&mut transaction).await?;
        Ok(transaction)
    }

    pub async fn try_locked(&self, lock: Lock) -> Result<Option<Transaction>> {
        let mut transaction = self.leased().await?;
        let (class, id) = lock.key();
        let query = sqlx::query_scalar("SELECT pg_try_advisory_xact_lock($1, $2)").bind(class).bind(id);
        let taken: bool = query.fetch_one(&mut *transaction).await?;
        Ok(taken.then_some(transaction))
    }
}

/// Runs `work` while keeping a [leased](Postgres::leased) transaction from falling idle.
pub async fn renewing<T>(lease: &mut Transaction, work: impl Future<Output = Result<T>>) -> Result<T> {
    let renew = async {
        loop {
            sleep(RENEW_EVERY).await;
            if let Err(error) = sqlx::query("SELECT").execute(&mut **lease).await {
                return error;
            }
        }
    };
    tokio::select! {
        outcome = work => outcome,
        error = renew => Err(error.into()),
    }
}

impl Lock {
    pub async fn take(self, transaction: &mut sqlx::Transaction<'_, sqlx::Postgres>) -> Result<()> {
        let (class, id) = self.key();
        sqlx::query("SELECT pg_advisory_xact_lock($1, $2)").bind(class).bind(id).execute(&mut **transaction).await?;
        Ok(())
    }

    /// Fails if the lock is not free within `timeout`.
    pub async fn take_within(self, transaction: &mut Transaction, timeout: Duration) -> Result<()> {
        let (class, id) = self.key();
        let statements = format!(
            "SET LOCAL lock_timeout = {}; SELECT pg_advisory_xact_lock({class}, '{id}'); SET LOCAL lock_timeout TO DEFAULT",
            timeout.as_millis()
        );
        match sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut **transaction).await {
            Err(error) if has_sql_state(&error, LOCK_NOT_AVAILABLE) => Err(Code::Overloaded
                .because(format!("it was locked for more than {timeout:?}, and is left for the next run"))),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    pub async fn share(self, transaction: &mut Transaction) -> Result<()> {
        let (class, id) = self.key();
        let query = sqlx::query("SELECT pg_advisory_xact_lock_shared($1, $2)").bind(class).bind(id);
        query.execute(&mut **transaction).await?;
        Ok(())
    }

    /// Returns `false` if the lock is held or awaited exclusively.
    pub async fn try_share(self, connection: &mut PgConnection) -> Result<bool> {
        let (class, id) = self.key();
        let query = sqlx::query_scalar("SELECT pg_try_advisory_xact_lock_shared($1, $2)").bind(class).bind(id);
        Ok(query.fetch_one(connection).await?)
    }

    /// Whether the lock is neither held nor awaited exclusively.
    pub async fn is_free(self, postgres: &Postgres) -> Result<bool> {
        self.try_share(&mut *postgres.pool.acquire().await?).await
    }

    fn key(self) -> (i32, i32) {
        match self {
            Self::Site(id) => (i32::from_be_bytes(*b"hmSI"), id),
            Self::Revision(id) => (i32::from_be_bytes(*b"hmRE"), id),
            Self::Recovery(id) => (i32::from_be_bytes(*b"hmRC"), id),
            Self::Restore => (i32::from_be_bytes(*b"hmRS"), 0),
            Self::Migration => (i32::from_be_bytes(*b"hmMI"), 0),
            Self::Job(id) => (i32::from_be_bytes(*b"hmJO"), id),
        }
    }
}
