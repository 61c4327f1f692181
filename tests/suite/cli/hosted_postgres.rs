//! Postgres as hosts set it up: no superuser, no session locks, and default grants to strangers.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::command::{Hitmeter, Outcome};
use crate::harness::eventually;
use crate::harness::stores::{Postgres, Redis};

/// A database whose tables the ordinary role `app` makes. Roles belong to the whole server, so each test has a server.
struct Hosted {
    superuser: PgConnection,
    url: String,
    redis: Redis,
    data_dir: TempDir,
    _postgres: Postgres,
}

impl Hosted {
    async fn start() -> Self {
        let postgres = Postgres::start();
        let url = postgres.create_database().await;
        let mut hosted = Self {
            superuser: PgConnection::connect(&url).await.unwrap(),
            url: url.replace("postgres@", "app@"),
            redis: Redis::start(),
            data_dir: TempDir::new().unwrap(),
            _postgres: postgres,
        };
        hosted.execute("CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app").await;
        hosted
    }

    fn hitmeter(&self, words: &str) -> Hitmeter {
        Hitmeter::new(words, self.data_dir.path()).env("DATABASE_URL", &self.url).env("REDIS_URL", &self.redis.url())
    }

    async fn execute(&mut self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut self.superuser).await.unwrap();
    }

    async fn number(&mut self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&mut self.superuser).await.unwrap()
    }

    /// The tables and sequences from which `role` gets an answer.
    async fn readable_by(&mut self, role: &str) -> Vec<String> {
        let all = "SELECT relname::text FROM pg_class
                   WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i' ORDER BY 1";
        let mut readable = Vec::new();
        for name in sqlx::query_scalar::<_, String>(all).fetch_all(&mut self.superuser).await.unwrap() {
            let read = AssertSqlSafe(format!("SET LOCAL ROLE {role}; SELECT FROM {name}"));
            if sqlx::raw_sql(read).execute(&mut self.superuser).await.is_ok() {
                readable.push(name);
            }
        }
        readable
    }
}

#[tokio::test]
async fn migrations_take_no_session_lock_and_wait_for_each_other() {
    let mut hosted = Hosted::start().await;
    hosted.execute("REVOKE EXECUTE ON FUNCTION pg_advisory_lock(bigint) FROM PUBLIC").await;
    // The key of `Lock::Migration`.
    hosted.execute("SELECT pg_advisory_lock(x'686d4d49'::integer, 0)").await;
    let commands = [hosted.hitmeter("site list").spawn(), hosted.hitmeter("site list").spawn()];
    let waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
    eventually("both wait for the lock", async || hosted.number(waiting).await == 2).await;
    assert_eq!(hosted.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, 0);

    hosted.execute("SELECT pg_advisory_unlock_all()").await;
    for command in commands {
        Outcome::of(command).await.succeeds().says("default");
    }
}

#[tokio::test]
async fn strangers_lose_their_grants_on_hitmeters_tables_and_no_other_grant_changes() {
    let mut hosted = Hosted::start().await;
    let like_supabase = "
        CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE reports; CREATE ROLE anyone;
        ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT ALL ON TABLES TO anon, authenticated, reports;
        ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT ALL ON SEQUENCES TO anon, authenticated, reports;
        SET LOCAL ROLE app; CREATE TABLE recipes ()";
    hosted.execute(like_supabase).await;
    hosted.hitmeter("site set blog").run().await.succeeds();
    for role in ["anon", "authenticated"] {
        assert_eq!(hosted.readable_by(role).await, ["recipes"]);
    }
    let everything = hosted.readable_by("app").await;
    assert!(everything.contains(&"installation".to_owned()) && everything.contains(&"job_runs_id_seq".to_owned()));
    assert_eq!(hosted.readable_by("reports").await, everything);

    // Grants that come after the migrations, as those of a restore do.
    hosted.execute("GRANT SELECT ON keys TO PUBLIC; GRANT SELECT (secret) ON installation TO anon").await;
    assert_eq!(hosted.readable_by("anon").await, ["installation", "keys", "recipes"]);
    hosted.hitmeter("doctor").run().await.succeeds().says("away from this role").says("tables are closed");
    assert_eq!(hosted.readable_by("anon").await, ["recipes"]);
    assert!(hosted.readable_by("anyone").await.is_empty());
    assert_eq!(hosted.hitmeter("site list").run().await.succeeds().stderr, "");

    hosted.execute("GRANT reports TO anon").await;
    hosted.hitmeter("doctor").run().await.fails().says("problem  the role anon can read").says("installation");
    assert_eq!(hosted.readable_by("reports").await, everything);
}

#[tokio::test]
async fn doctor_gives_the_statement_for_grants_that_only_another_owner_can_revoke() {
    let mut hosted = Hosted::start().await;
    hosted.hitmeter("site set blog").run().await.succeeds();
    hosted.execute("ALTER TABLE keys OWNER TO postgres; GRANT ALL ON keys TO app, PUBLIC").await;
    hosted.hitmeter("doctor").run().await.fails().says("`REVOKE ALL ON keys FROM public`");
    hosted.execute("REVOKE ALL ON keys FROM public").await;
    hosted.hitmeter("doctor").run().await.succeeds();
}

#[tokio::test]
async fn an_ordinary_role_restores_an_old_backup_and_keeps_grants_and_views() {
    let mut hosted = Hosted::start().await;
    hosted.hitmeter("site list").run().await.succeeds();
    let own =
        "CREATE ROLE reports; CREATE VIEW names AS SELECT name FROM sites; GRANT SELECT ON traffic_daily TO reports";
    hosted.execute(own).await;
    let backup = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/0.2.0/hitmeter.backup");
    hosted.hitmeter("restore").arg(backup).run().await.succeeds().says("3 sites");
    assert_eq!(hosted.number("SELECT count(*) FROM names").await, 3);
    assert_eq!(hosted.readable_by("reports").await, ["traffic_daily"]);
}
