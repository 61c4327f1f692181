//! The manual's PgBouncer block, and what it says of transaction pooling.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::blocks::{Block, block};
use crate::cli::command::Hitmeter;
use crate::faults::rig::Replica;
use crate::harness::stores::{Daemon, Port, Postgres, Redis, system_program};

/// PgBouncer in front of a new database.
struct PgBouncer {
    url: String,
    _daemon: Daemon,
    folder: TempDir,
    _port: Port,
}

impl PgBouncer {
    async fn start(settings: &str) -> Self {
        Self::before(Postgres::shared(), settings).await
    }

    async fn before(postgres: &Postgres, settings: &str) -> Self {
        let direct_url = postgres.create_database().await;
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n{settings}",
            postgres.port(),
            port.number()
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        Postgres::hand_over(folder.path());
        let mut command = Postgres::unprivileged(&system_program("pgbouncer"));
        let mut daemon = Daemon::spawn(command.arg("pgbouncer.ini"), folder.path(), Signal::SIGKILL);
        daemon.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).is_ok());
        let url = direct_url.replace(&format!(":{}", postgres.port()), &format!(":{}", port.number()));
        Self { url, _daemon: daemon, folder, _port: port }
    }
}

fn manuals_block() -> Block {
    block("configuration.md", "PgBouncer", "ini")
}

fn can_carry_prepared_statements() -> bool {
    let output = Command::new(system_program("pgbouncer")).arg("--version").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let version: Vec<u32> = text.split([' ', '.', '\n']).filter_map(|part| part.parse().ok()).take(2).collect();
    version >= vec![1, 21]
}

async fn count_and_run_every_job_on_two_replicas(settings: &str) {
    let (pgbouncer, redis) = (PgBouncer::start(settings).await, Redis::start());
    let replicas = [(); 2].map(|()| Replica::start(&pgbouncer.url, &redis.url(), &[]));
    for job in ["checkpoint", "persist", "reconcile", "archive"] {
        for replica in &replicas {
            assert_eq!(replica.api.post("/hit", json!({"url": "/a"})).await.body["status"], "counted");
            replica.api.run_job(job).await;
        }
    }
    assert_eq!(replicas[0].api.read("/stats/site").await["lifetime"]["pv"], 8);
    assert!(replicas[1].doctor(&[]).status.success());
}

#[tokio::test(flavor = "multi_thread")]
async fn two_replicas_count_and_run_every_job_through_pgbouncer() {
    count_and_run_every_job_on_two_replicas(&manuals_block().text).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn transaction_pooling_is_refused_at_start_unless_it_carries_prepared_statements() {
    let mut losing = manuals_block().with("= session", "= transaction").text;
    if can_carry_prepared_statements() {
        count_and_run_every_job_on_two_replicas(&format!("{losing}max_prepared_statements = 200\n")).await;
        losing += "max_prepared_statements = 0\n";
    }
    let redis = Redis::start();
    for variant in ["", "default_pool_size = 1", "server_round_robin = 1", "server_reset_query_always = 1"] {
        let pgbouncer = PgBouncer::start(&format!("{losing}{variant}\n")).await;
        for parameters in ["", "?statement-cache-capacity=0"] {
            let serve = Hitmeter::new("serve", &pgbouncer.folder.path().join("data"))
                .env("DATABASE_URL", &format!("{}{parameters}", pgbouncer.url))
                .env("REDIS_URL", &redis.url());
            serve.run().await.fails().says("does not carry prepared statements").says("use session pooling");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_starts_while_the_postgres_behind_pgbouncer_is_away() {
    let (postgres, redis) = (Postgres::start(), Redis::start());
    let pgbouncer = PgBouncer::before(&postgres, &format!("{}\nserver_login_retry = 1", manuals_block().text)).await;
    let replica = Replica::start(&pgbouncer.url, &redis.url(), &[]);
    replica.kill();
    postgres.kill();
    replica.restart();
    assert_eq!(replica.api.post("/hit", "").await.body["status"], "counted");
    postgres.restart();
    assert_eq!(replica.api.read("/stats/site").await["lifetime"]["pv"], 1);
}
