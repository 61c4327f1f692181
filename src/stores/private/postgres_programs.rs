//! Finds Postgres's programs, which most systems keep off PATH, one folder for each version.

use std::fs;
use std::path::{Path, PathBuf};

use super::not_installed;

/// Where installations are: a folder, and the start of their names in it. Each has its programs in `bin`.
const INSTALLATIONS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

/// The programs' folder of the version that made the data in `folder`, or of the newest version if there is no data.
pub fn find_programs(folder: &Path) -> anyhow::Result<PathBuf> {
    let installed = INSTALLATIONS.iter().flat_map(|(parent, prefix)| {
        let children = fs::read_dir(parent).into_iter().flatten().flatten();
        children
            .filter(move |child| child.file_name().to_string_lossy().starts_with(prefix))
            .map(|child| child.path().join("bin"))
    });
    let on_path = which::which("initdb").ok().and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let versions = installed.chain(on_path).filter_map(|folder| Some((major_version(&folder)?, folder)));
    let Ok(needed) = fs::read_to_string(folder.join("data/PG_VERSION")) else {
        return Ok(versions.max().ok_or_else(|| not_installed("Postgres", "postgresql", "postgresql@17"))?.1);
    };
    let needed = needed.trim();
    let found = versions.filter(|(version, _)| version.to_string() == needed).max();
    let program = format!("Postgres {needed}, which made {},", folder.display());
    Ok(found
        .ok_or_else(|| not_installed(&program, &format!("postgresql-{needed}"), &format!("postgresql@{needed}")))?
        .1)
}

fn major_version(programs: &Path) -> Option<u32> {
    let output = std::process::Command::new(programs.join("postgres")).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
