//! Runs the manual's commands in a shell that has what a reader's has.

use std::env;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::faults::rig::program;
use crate::harness::stores::Postgres;

/// Gives what the script printed. It fails the test unless every command works.
pub async fn run_script(script: &str, folder: &Path, variables: &[(&str, &str)]) -> String {
    let programs = [PathBuf::from(program()), Postgres::program("psql")].map(|program| program.with_file_name(""));
    let path = env::join_paths(programs.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", script]).current_dir(folder).env_clear();
    let output = shell.env("PATH", path).env("HOME", folder).envs(variables.iter().copied()).output().await.unwrap();
    assert!(output.status.success(), "{script}{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
