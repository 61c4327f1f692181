//! What the README says that a machine needs.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use super::blocks::project_file;
use crate::harness::stores::Postgres;

/// `1.95` and `1.95.0` give the same.
fn version(text: &str) -> Vec<u32> {
    text.split('.').map(|part| part.parse().unwrap()).chain([0, 0]).take(3).collect()
}

#[test]
fn the_stated_version_of_rust_builds_every_locked_crate() {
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
    let mut declared = 0;
    for package in metadata["packages"].as_array().unwrap() {
        if let Some(needed) = package["rust_version"].as_str() {
            assert!(version(needed) <= version(stated), "{} needs Rust {needed}", package["name"]);
            declared += 1;
        }
    }
    assert!(declared > 1);
}

#[test]
fn the_run_script_installs_nothing_on_a_machine_with_valkey_and_no_redis() {
    // With no installer on this PATH, a missing program fails the script.
    let path = TempDir::new().unwrap();
    let link = |name: &str, program| symlink(program, path.path().join(name)).unwrap();
    for name in ["bash", "dirname", "cc"] {
        link(name, which::which(name).unwrap());
    }
    link("initdb", Postgres::program("initdb"));
    link("valkey-server", which::which("valkey-server").or_else(|_| which::which("redis-server")).unwrap());
    // In place of the release build, which takes minutes.
    link("cargo", which::which("echo").unwrap());
    let output = Command::new(project_file("scripts/run")).env_clear().env("PATH", path.path()).output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"-- serve\n"), "{output:?}");
}
