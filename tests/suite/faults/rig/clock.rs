//! A wall clock that a test can step, for the processes that are started with its settings.

use std::fs;
use std::process::Command;

use chrono::TimeDelta;
use tempfile::TempDir;

/// libfaketime shifts the time by what a file says.
pub struct FakeClock {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl FakeClock {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let shown = Command::new("faketime").args(["-m", "-f", "+0", "env"]).output().expect("the tests need faketime");
        let (shown, file) = (String::from_utf8(shown.stdout).unwrap(), folder.path().join("shift"));
        let loads_it = |(name, _): &(&str, &str)| *name == "LD_PRELOAD" || name.starts_with("DYLD_");
        let variables = shown.lines().filter_map(|line| line.split_once('=')).filter(loads_it).chain([
            ("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap()),
            ("FAKETIME_NO_CACHE", "1"),
            ("DONT_FAKE_MONOTONIC", "1"),
        ]);
        let clock = Self { variables: variables.map(|(name, value)| (name.into(), value.into())).collect(), folder };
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
