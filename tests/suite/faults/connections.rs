//! The other ways to reach the stores: TLS, and PgBouncer.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use super::jobs::JOBS;
use super::outages::{hit, lifetime_pv};
use super::rig::Replica;
use crate::harness::stores::{Daemon, Port, Postgres, Redis};

/// Makes `ca.crt`, a `server.crt` for 127.0.0.1 that it signed, and a `stranger.crt` that signed nothing.
fn make_certificates(folder: &Path) {
    fs::write(folder.join("server.ext"), "subjectAltName=IP:127.0.0.1").unwrap();
    for arguments in [
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.crt",
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=stranger -keyout stranger.key -out stranger.crt",
        "req -newkey rsa:2048 -nodes -subj /CN=server -keyout server.key -out server.csr",
        "x509 -req -sha256 -in server.csr -CA ca.crt -CAkey ca.key -set_serial 1 -extfile server.ext -out server.crt",
    ] {
        let output = Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn both_stores_are_reached_over_tls_and_an_unknown_certificate_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    make_certificates(folder.path());
    let [ca, stranger, certificate, key] = ["ca.crt", "stranger.crt", "server.crt", "server.key"]
        .map(|name| folder.path().join(name).display().to_string());

    let postgres = Postgres::start();
    let database_url = postgres.create_database().await + "?sslmode=verify-full&sslrootcert=" + &ca;
    postgres.write_file("server.crt", &fs::read(&certificate).unwrap());
    postgres.write_file("server.key", &fs::read(&key).unwrap());
    postgres.write_file("postgresql.auto.conf", b"ssl = on\n");
    postgres.write_file("pg_hba.conf", b"hostssl all all 127.0.0.1/32 trust\n");
    postgres.restart();
    let port = Port::reserve();
    let tls_port = port.number().to_string();
    let _redis = Redis::start_with(&[
        "--tls-port",
        &tls_port,
        "--tls-cert-file",
        &certificate,
        "--tls-key-file",
        &key,
        "--tls-auth-clients",
        "no",
    ]);
    let redis_url = format!("rediss://127.0.0.1:{tls_port}");

    let trusting = Replica::start(&database_url, &redis_url, &[("SSL_CERT_FILE", &ca)]);
    assert_eq!(hit(&trusting.api, "/a").await, "counted");
    trusting.api.run_job("checkpoint").await;
    assert_eq!(lifetime_pv(&trusting.api).await, 1);

    assert!(trusting.doctor(&[]).status.success());
    for change in [("SSL_CERT_FILE", stranger.as_str()), ("DATABASE_URL", &database_url.replace(&ca, &stranger))] {
        let refusal = trusting.doctor(&[change]);
        assert!(!refusal.status.success() && format!("{refusal:?}").contains("certificate"), "{refusal:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_replicas_count_and_run_every_job_through_pgbouncer() {
    let postgres = Postgres::shared();
    let database_url = postgres.create_database().await;
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n\
         pool_mode = session\ndefault_pool_size = 40\nignore_startup_parameters = extra_float_digits\n",
        postgres.port(),
        port.number()
    );
    fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
    Postgres::hand_over(folder.path());
    let program = which::which("pgbouncer").unwrap_or("/usr/sbin/pgbouncer".into());
    let mut command = Postgres::unprivileged(&program);
    let mut pgbouncer = Daemon::spawn(command.arg("pgbouncer.ini"), folder.path(), Signal::SIGKILL);
    pgbouncer.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).is_ok());

    let pooled = database_url.replace(&postgres.port().to_string(), &port.number().to_string());
    let redis = Redis::start();
    let replicas = [(); 2].map(|()| Replica::start(&pooled, &redis.url(), &[]));
    for job in JOBS {
        for replica in &replicas {
            assert_eq!(hit(&replica.api, "/a").await, "counted");
            replica.api.run_job(job).await;
        }
    }
    assert_eq!(lifetime_pv(&replicas[0].api).await, 8);
}
