//! What the README says that a machine needs.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use nix::sys::signal::Signal;
use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use super::blocks::project_file;
use crate::cli::command::Hitmeter;
use crate::cli::private_stores::{DataDir, Serving};
use crate::harness::ADMIN_KEY;
use crate::harness::stores::Postgres;

/// `1.95` and `1.95.0` give the same.
fn version(text: &str) -> Vec<u32> {
    text.split('.').map(|part| part.parse().unwrap()).chain([0, 0]).take(3).collect()
}

/// Clippy checks the project's own use of the standard library against the same version.
#[test]
fn no_locked_crate_asks_for_a_later_rust_than_the_stated_one() {
    let stated = env!("CARGO_PKG_RUST_VERSION");
    for (file, pattern) in [("README.md", r"rustup\.rs\) ([\d.]+) or later"), ("Dockerfile", r"FROM rust:([\d.]+)")] {
        let text = fs::read_to_string(project_file(file)).unwrap();
        assert_eq!(&Regex::new(pattern).unwrap().captures(&text).unwrap()[1], stated, "{file}");
    }

    let mut metadata = Command::new(env!("CARGO"));
    metadata.args(["metadata", "--locked", "--format-version=1", "--manifest-path"]).arg(project_file("Cargo.toml"));
    let output = metadata.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let mut declared = 0;
    for package in packages {
        if let Some(needed) = package["rust_version"].as_str() {
            assert!(version(needed) <= version(stated), "{} needs Rust {needed}", package["name"]);
            declared += 1;
        }
    }
    assert!(declared > packages.len() / 2, "only {declared} of {} crates state a version", packages.len());
}

/// A folder to use as the whole PATH. It has no installer, so a missing program fails `scripts/run`.
fn programs_without_redis() -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["bash", "dirname", "cc"] {
        symlink(which::which(name).unwrap(), folder.path().join(name)).unwrap();
    }
    symlink(Postgres::program("initdb"), folder.path().join("initdb")).unwrap();
    // The release build takes minutes, so this `cargo` runs the test build with the arguments after `--`.
    let binary = env!("CARGO_BIN_EXE_hitmeter");
    let cargo = folder.path().join("cargo");
    let script = format!("#!/bin/sh\nuntil [ \"$1\" = -- ]; do shift; done; shift; exec '{binary}' \"$@\"\n");
    fs::write(&cargo, script).unwrap();
    fs::set_permissions(cargo, Permissions::from_mode(0o755)).unwrap();
    folder
}

fn run_script(programs: &TempDir, data: &DataDir) -> Hitmeter {
    Hitmeter::of_binary(&project_file("scripts/run"), "", data.path())
        .env("PATH", programs.path().to_str().unwrap())
        .env("HITMETER_ADMIN_KEY", ADMIN_KEY)
}

#[tokio::test]
async fn the_run_script_names_a_store_that_it_cannot_install() {
    let (programs, data) = (programs_without_redis(), DataDir::new());
    run_script(&programs, &data).run().await.fails().says("Missing programs: redis-server.");
}

#[tokio::test]
async fn the_run_script_serves_on_a_machine_with_valkey_and_no_redis() {
    let (programs, data) = (programs_without_redis(), DataDir::new());
    let server = which::which("valkey-server").or_else(|_| which::which("redis-server")).unwrap();
    symlink(server, programs.path().join("valkey-server")).unwrap();
    let serving = Serving::of(run_script(&programs, &data)).await;
    assert_eq!(serving.view(ADMIN_KEY).await, 1);
    assert!(serving.end(Signal::SIGTERM).await);
}
