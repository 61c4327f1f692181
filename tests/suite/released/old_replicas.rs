//! An old replica that is still running is named, and nothing is changed under it.

use std::fs::{self, File};
use std::time::Duration;

use sqlx::{Connection, PgConnection};
use tokio::time::sleep;

use super::sample::{self, Upgrade};
use super::{SECOND_RELEASE, sample_of};
use crate::cli::command::{Hitmeter, Outcome};
use crate::harness::TestApp;

const PAUSE: Duration = Duration::from_millis(200);

async fn old_stores() -> TestApp {
    sample::load(&sample_of(SECOND_RELEASE), Upgrade::RedisKeptRunning).await
}

/// A session with this `application_name`, and its process id.
async fn session(app: &TestApp, name: &str) -> (PgConnection, i32) {
    let mut connection =
        PgConnection::connect(&format!("{}?application_name={name}", app.database_url())).await.unwrap();
    let pid = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut connection).await.unwrap();
    (connection, pid)
}

async fn repeat(connection: &mut PgConnection, statement: &'static str) {
    loop {
        sqlx::raw_sql(statement).execute(&mut *connection).await.unwrap();
        sleep(PAUSE).await;
    }
}

async fn run_beside(app: &TestApp, words: &str, endless: impl Future) -> Outcome {
    tokio::select! {
        outcome = Hitmeter::beside(app, words).run() => outcome,
        _ = endless => unreachable!(),
    }
}

/// Runs the command, which must refuse and leave Postgres as it is.
async fn refusal(app: &TestApp, words: &str, old_replica: impl Future) -> Outcome {
    let before = app.everything_stored().await;
    let outcome = run_beside(app, words, old_replica).await.fails().says("nothing was changed");
    assert!(app.everything_stored().await == before);
    outcome
}

#[tokio::test]
async fn servers_and_commands_name_an_old_replica_by_its_postgres_session() {
    let app = old_stores().await;
    for (words, name, statement) in [
        ("serve", "hitmeter", "SELECT FROM sites"),
        ("site list", "renamed_by_a_pooler", "SELECT catalog_version FROM installation"),
    ] {
        let (mut connection, pid) = session(&app, name).await;
        let outcome = refusal(&app, words, repeat(&mut connection, statement)).await;
        outcome.says("0.2.0 is still running").says(&format!("session {pid} of user postgres, from 127.0.0.1"));
    }
}

#[tokio::test]
async fn other_programs_and_the_sessions_that_a_pooler_keeps_are_not_taken_for_a_replica() {
    let app = old_stores().await;
    let ((mut grafana, _), (mut left_over, _)) = (session(&app, "Grafana").await, session(&app, "hitmeter").await);
    sqlx::raw_sql("SELECT catalog_version FROM installation").execute(&mut left_over).await.unwrap();
    run_beside(&app, "site list", repeat(&mut grafana, "SELECT * FROM traffic_daily")).await.succeeds();
}

#[tokio::test]
async fn an_old_replica_without_postgres_shows_in_redis_and_by_its_spool_file() {
    let app = old_stores().await;
    let file = fs::read_dir(app.data_dir().join("spool")).unwrap().next().unwrap().unwrap().path();
    let spooling = File::open(&file).unwrap();
    spooling.lock().unwrap();
    let marks = app.redis().ask::<Vec<String>>(&["KEYS", "*.1}:g:*:marks"]).await.remove(0);
    let write_batches = async {
        loop {
            app.redis().command(&["HINCRBY", &marks, "writer", "1"]).await;
            sleep(PAUSE).await;
        }
    };
    refusal(&app, "serve", write_batches).await.says("site \"default\"").says(file.to_str().unwrap());
}

#[tokio::test]
async fn no_upgrade_begins_without_redis() {
    let app = old_stores().await;
    app.redis().kill();
    refusal(&app, "serve", std::future::pending::<()>()).await.says("the upgrade needs Redis");
}

#[tokio::test]
async fn no_upgrade_begins_on_a_redis_that_the_start_would_refuse() {
    let app = old_stores().await;
    app.redis().command(&["CONFIG", "SET", "maxmemory", "1gb"]).await;
    app.redis().command(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]).await;
    refusal(&app, "serve", std::future::pending::<()>()).await.says("maxmemory-policy noeviction");
}
