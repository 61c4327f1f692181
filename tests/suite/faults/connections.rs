//! Reaching the stores over TLS.

use std::fs;

use super::outages::{hit, lifetime_pv};
use super::rig::Replica;
use crate::harness::stores::{Port, Postgres, Redis, make_certificates};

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
