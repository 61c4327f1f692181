//! The connection pool, and the probe that tells whether Postgres is up.

use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::ensure;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, FromRow, PgConnection, PgPool};
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::error::{Code, Error, Result};

/// Lifts the server's time limits for one transaction, since a slow disk or pipe can hold up a backup or an export.
pub const WITHOUT_TIME_LIMITS: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0";

pub type Transaction = sqlx::Transaction<'static, sqlx::Postgres>;

const POOL_SIZE: u32 = 20;
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const PROBE_DEADLINE: Duration = Duration::from_secs(3);
/// Compiling a plan would take longer than running any of the queries, so `jit` is off.
pub(super) const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off";

#[derive(Clone)]
pub struct Postgres {
    pub pool: PgPool,
    /// A connection of its own, so that a busy pool is not taken for an absent server.
    probe: Arc<Mutex<Option<PgConnection>>>,
    /// Why the last probe failed.
    failure: Arc<watch::Sender<Option<Error>>>,
    /// The installation that the database must hold. Until this is set, Postgres counts as away.
    installation: Arc<OnceLock<String>>,
    replaced: CancellationToken,
    upgrade_needed: Arc<Notify>,
}

/// What a probe reads from the table `installation`.
#[derive(FromRow)]
struct ProbeRow {
    id: String,
    catalog_version: Uuid,
    restored_over: Option<String>,
    is_upgrading: bool,
}

/// Why there is no connection. The text says what to change.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Postgres may come back by itself.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Refused(String),
}

impl Postgres {
    /// Makes the pool, which connects only when it is first used.
    pub fn new(url: &str) -> anyhow::Result<Self> {
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "DATABASE_URL must look like postgres://user:password@host:5432/database"
        );
        let options = PgConnectOptions::from_str(url)
            .map_err(|error| anyhow::anyhow!("DATABASE_URL is not a Postgres URL ({error})"))?
            .application_name(concat!("hitmeter/", env!("CARGO_PKG_VERSION")))
            .disable_statement_logging();
        let pool = PgPoolOptions::new().max_connections(POOL_SIZE).acquire_timeout(CONNECT_DEADLINE);
        Ok(Self {
            pool: pool.connect_lazy_with(options),
            probe: Arc::default(),
            failure: Arc::new(watch::Sender::new(Some(not_reached()))),
            installation: Arc::default(),
            replaced: CancellationToken::new(),
            upgrade_needed: Arc::default(),
        })
    }

    /// The host, port and database, with no password.
    pub fn address(&self) -> String {
        let options = self.pool.connect_options();
        let server = match options.get_socket() {
            Some(folder) => folder.display().to_string(),
            None => options.get_host().to_owned(),
        };
        format!("{server}:{}/{}", options.get_port(), options.get_database().unwrap_or(options.get_username()))
    }

    /// A connection outside the pool.
    pub async fn connect(&self) -> Result<PgConnection, ConnectError> {
        let (address, advice) = (self.address(), "start it, or correct DATABASE_URL");
        let connect = async {
            let mut connection = self.pool.connect_options().connect().await?;
            // A pooler takes connections even while the server behind it is away.
            sqlx::raw_sql("SELECT").execute(&mut connection).await?;
            sqlx::Result::Ok(connection)
        };
        let error = match timeout(CONNECT_DEADLINE, connect).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error,
            Err(_) => {
                return Err(ConnectError::Unavailable(format!("Postgres at {address} does not answer: {advice}")));
            }
        };
        // These classes of SQLSTATE are a broken connection, a lack of resources, and a start or a stop.
        let is_transient = |code: &str| ["08", "53", "57"].iter().any(|class| code.starts_with(class));
        let is_away = match &error {
            sqlx::Error::Database(cause) => cause.code().is_some_and(|code| is_transient(&code)),
            sqlx::Error::Io(cause) => cause.kind() != std::io::ErrorKind::InvalidData,
            _ => false,
        };
        let message = format!("cannot use Postgres at {address} ({error}): {advice}");
        Err(if is_away { ConnectError::Unavailable(message) } else { ConnectError::Refused(message) })
    }

    /// Lets Postgres count as up, once the database is migrated and known to hold this installation.
    pub fn mark_ready(&self, installation: &str) {
        let _ = self.installation.set(installation.to_owned());
        self.failure.send_replace(None);
    }

    pub fn is_ready(&self) -> bool {
        self.installation.get().is_some()
    }

    /// Finds out whether the server answers, and gives the catalog's version.
    pub async fn probe(&self) -> Result<Uuid> {
        let installation = self.installation.get().ok_or_else(not_reached)?;
        let outcome = match timeout(PROBE_DEADLINE, self.read_probe_row()).await {
            Ok(Ok(found)) if found.id == *installation && found.is_upgrading => {
                self.upgrade_needed.notify_one();
                Err(unavailable("its data is being upgraded"))
            }
            Ok(Ok(found)) if found.id == *installation => Ok(found.catalog_version),
            Ok(Ok(found)) if found.restored_over.as_ref() == Some(installation) => {
                self.replaced.cancel();
                Err(unavailable("another installation's backup has been restored into it"))
            }
            Ok(Ok(_) | Err(sqlx::Error::RowNotFound)) => Err(unavailable("the database is now another installation's")),
            Ok(Err(error)) => Err(unavailable(error)),
            Err(_) => Err(unavailable("it does not answer")),
        };
        match (self.failure.send_replace(outcome.as_ref().err().cloned()), &outcome) {
            (None, Err(error)) => tracing::warn!(%error, "counting goes on, but saves and reads wait for Postgres"),
            (Some(_), Ok(_)) => tracing::info!("Postgres is back"),
            _ => {}
        }
        outcome
    }

    /// Returns once a probe has found that a restore has replaced this installation with another.
    pub async fn replaced(&self) {
        self.replaced.cancelled().await;
    }

    /// Returns once a probe has found an unfinished upgrade, as the restore of an old backup leaves.
    pub async fn upgrade_needed(&self) {
        self.upgrade_needed.notified().await;
    }

    async fn read_probe_row(&self) -> sqlx::Result<ProbeRow> {
        // A restore locks the table for a long time. Without the timeout, the query would go on waiting in Postgres
        // after the probe has given up.
        let query = || {
            sqlx::raw_sql(
                "SET LOCAL lock_timeout = '2s';
                 SELECT id, catalog_version, restored_over, is_upgrading FROM installation",
            )
        };
        let mut kept = self.probe.lock().await;
        // Taken out, so that a connection that fails or hangs is not used again.
        if let Some(mut connection) = kept.take()
            && let Ok(row) = query().fetch_one(&mut connection).await
        {
            *kept = Some(connection);
            return ProbeRow::from_row(&row);
        }
        let mut connection = self.pool.connect_options().connect().await?;
        let row = query().fetch_one(&mut connection).await?;
        *kept = Some(connection);
        ProbeRow::from_row(&row)
    }

    /// Runs `work`, and cancels it if a probe fails. Queries differ too much in length for one
    /// deadline, and a frozen server would keep them waiting for ever.
    pub async fn while_up<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.check().is_err() {
            self.probe().await?;
        }
        let mut failure = self.failure.subscribe();
        let away = async {
            loop {
                if failure.changed().await.is_ok()
                    && let Some(error) = failure.borrow_and_update().clone()
                {
                    return error;
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            error = away => Err(error),
        }
    }

    /// Fails with the last probe's error, if that probe failed. Does not contact Postgres.
    pub fn check(&self) -> Result<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }

    /// A transaction whose queries all see one state of the database.
    pub async fn snapshot(&self) -> Result<Transaction> {
        Ok(self.pool.begin_with(BEGIN_SNAPSHOT).await?)
    }

    pub async fn close(&self) {
        let _ = timeout(PROBE_DEADLINE, self.pool.close()).await;
    }
}

/// Whether Postgres refused with this SQLSTATE.
pub fn has_sql_state(error: &sqlx::Error, state: &str) -> bool {
    error.as_database_error().and_then(|cause| cause.code()).is_some_and(|code| code == state)
}

fn not_reached() -> Error {
    unavailable("it has not been reached since this server started")
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Code::PostgresUnavailable.because(format!("Postgres is unavailable: {cause}"))
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // Classes of SQLSTATE that blame the query: data, constraint, syntax.
        let blames_query = |code: &str| ["22", "23", "42"].iter().any(|class| code.starts_with(class));
        match &error {
            sqlx::Error::Database(cause) if cause.code().is_some_and(|code| blames_query(&code)) => {
                Self::internal(error)
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::RowNotFound => Self::internal(error),
            _ => unavailable(error),
        }
    }
}
