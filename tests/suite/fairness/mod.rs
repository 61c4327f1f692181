//! One caller cannot take the service from another. Each test has a greedy caller, and shows its victim being served.

mod batches;
mod busuanzi;
mod caps;
mod connections;
mod loads;
mod queries;
mod reads;
mod sites;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::harness::{TestApp, eventually};

const GREEDY: &str = "203.0.113.66";

/// The address of one of many clients.
fn client(number: usize) -> String {
    format!("198.51.{}.{}", number / 256, number % 256)
}

/// Holds a lock in Postgres until it is dropped. Queries that need the lock wait, as if they were slow.
struct HeldLock {
    _holder: PgConnection,
    observer: PgConnection,
}

impl HeldLock {
    async fn take(app: &TestApp, statement: &str) -> Self {
        let mut holder = PgConnection::connect(app.database_url()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {statement}"))).execute(&mut holder).await.unwrap();
        Self { _holder: holder, observer: PgConnection::connect(app.database_url()).await.unwrap() }
    }

    async fn waiting(&mut self) -> i64 {
        let query =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        sqlx::query_scalar(query).fetch_one(&mut self.observer).await.unwrap()
    }

    async fn until_waiting(&mut self, queries: i64) {
        eventually(&format!("{queries} queries wait"), async || self.waiting().await == queries).await;
    }
}
