//! How many rows Postgres reads for a job that needs few of them.

use sqlx::{Connection, PgConnection};

use super::answers::usage;
use crate::harness::{NOW, TestApp, eventually};

const USERS: i64 = 10_000;

/// Stops the server first, since Postgres is only sure to have a connection's statistics once it has closed.
async fn tallies_read(app: &mut TestApp, observer: &mut PgConnection) -> i64 {
    app.stop().await;
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                  AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    eventually("the server's connections end", async || {
        sqlx::query_scalar::<_, i64>(others).fetch_one(&mut *observer).await.unwrap() == 0
    })
    .await;
    let read =
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid)::bigint
                FROM pg_stat_user_tables t WHERE relname = 'tallies'";
    sqlx::query_scalar(read).fetch_one(observer).await.unwrap()
}

#[tokio::test]
async fn one_users_counts_are_read_and_erased_alone_before_postgres_has_statistics() {
    let mut app = TestApp::start().await;
    let mut observer = PgConnection::connect(app.database_url()).await.unwrap();
    sqlx::raw_sql("ALTER TABLE tallies SET (autovacuum_enabled = off)").execute(&mut observer).await.unwrap();
    app.send("/count/usage", (0..USERS).map(|user| usage(&format!("user{user}"), "call", 1, NOW))).await;
    app.run_job("persist").await;
    let before = tallies_read(&mut app, &mut observer).await;

    app.restart().await;
    assert_eq!(app.read("/stats/counters/usage?label.user=user500").await["total"], 1);
    let erased = app.delete("/admin/counters/usage/data?label.user=user500").admin().await;
    assert_eq!(erased.assert_status(204).header("Hitmeter-Erased"), "1");
    app.run_job("archive").await;

    let read = tallies_read(&mut app, &mut observer).await - before;
    assert!((1..USERS / 10).contains(&read), "{read} rows were read");
}
