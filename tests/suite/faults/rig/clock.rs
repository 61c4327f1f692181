//! A wall clock that a test can step, for the processes that are started with its settings.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use chrono::TimeDelta;
use tempfile::TempDir;

/// The environment variables that load libfaketime, as the `faketime` command sets them.
static PRELOAD: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    // The command fails if a killed process with the same id has left its semaphore. The next try has another id.
    let run = || Command::new("faketime").args(["-m", "-f", "+0", "env"]).output().expect("the tests need faketime");
    let output = std::iter::repeat_with(run).take(20).find(|output| output.status.success()).unwrap_or_else(run);
    let environment = String::from_utf8_lossy(&output.stdout);
    let variables: Vec<_> = (environment.lines().filter_map(|line| line.split_once('=')))
        .filter(|(name, _)| *name == "LD_PRELOAD" || name.starts_with("DYLD_"))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    assert!(!variables.is_empty(), "faketime names no library: {}", String::from_utf8_lossy(&output.stderr));
    variables
});

/// libfaketime shifts the time by what a file says.
pub struct FakeClock {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl FakeClock {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("shift");
        let settings = [
            ("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap()),
            ("FAKETIME_NO_CACHE", "1"),
            ("DONT_FAKE_MONOTONIC", "1"),
        ];
        let mut variables = PRELOAD.clone();
        variables.extend(settings.map(|(name, value)| (name.into(), value.into())));
        let clock = Self { folder, variables };
        clock.shift(TimeDelta::zero());
        clock
    }

    pub fn settings(&self) -> Vec<(&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    /// Sets the clock this far from the true time.
    pub fn shift(&self, by: TimeDelta) {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("{:+}", by.num_seconds())).unwrap();
        fs::rename(draft, self.folder.path().join("shift")).unwrap();
    }
}
