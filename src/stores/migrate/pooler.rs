//! Detects a pooler that loses prepared statements. Behind such a pooler, queries would fail at random, or run the
//! statement that another client has prepared under the same name.

use std::time::Duration;

use anyhow::bail;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};
use uuid::Uuid;

const DEADLINE: Duration = Duration::from_secs(5);
/// The SQLSTATEs of a prepared statement that already exists, and of one that does not.
const LOST_STATEMENT: [&str; 2] = ["42P05", "26000"];

pub async fn require_prepared_statements(options: &PgConnectOptions) -> anyhow::Result<()> {
    let is_lost = match tokio::time::timeout(DEADLINE, keeps_statements_apart(options)).await {
        Ok(Ok(kept_apart)) => !kept_apart,
        Ok(Err(sqlx::Error::Database(error))) => error.code().is_some_and(|code| LOST_STATEMENT.contains(&&*code)),
        // If there is no room for two more clients, the test shows nothing.
        Ok(Err(_)) | Err(_) => false,
    };
    if is_lost {
        bail!(
            "DATABASE_URL leads to a pooler that does not carry prepared statements from one transaction to the next: \
             use session pooling, a direct connection, or PgBouncer 1.21 or later with `max_prepared_statements = 200`"
        );
    }
    Ok(())
}

/// Two new clients give their first statements the same name. A pooler that hands both the same
/// server makes the names clash, and one that changes servers loses a statement.
async fn keeps_statements_apart(options: &PgConnectOptions) -> sqlx::Result<bool> {
    // Without a cache, statements are unnamed. A pooler would still mix them up, but this test would not notice.
    let options = options.clone().statement_cache_capacity(1);
    let (mut first, mut second) = tokio::try_join!(Client::connect(&options), Client::connect(&options))?;
    let kept_apart = run_alternately(&mut first, &mut second).await;
    for mut client in [first, second] {
        // A pooler would leave the statement on its server, where the next client would trip over it.
        let _ = client.connection.clear_cached_statements().await;
        let _ = client.connection.close().await;
    }
    kept_apart
}

async fn run_alternately(first: &mut Client, second: &mut Client) -> sqlx::Result<bool> {
    Ok(first.runs_its_own_statement().await?
        && second.runs_its_own_statement().await?
        && first.runs_its_own_statement().await?)
}

struct Client {
    connection: PgConnection,
    /// The result of its statement, which no other statement has.
    token: String,
}

impl Client {
    async fn connect(options: &PgConnectOptions) -> sqlx::Result<Self> {
        Ok(Self { connection: options.connect().await?, token: Uuid::new_v4().to_string() })
    }

    async fn runs_its_own_statement(&mut self) -> sqlx::Result<bool> {
        let statement = AssertSqlSafe(format!("SELECT '{}'", self.token));
        let answer: String = sqlx::query_scalar(statement).fetch_one(&mut self.connection).await?;
        Ok(answer == self.token)
    }
}
