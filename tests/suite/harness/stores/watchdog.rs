//! Cleans up after the test process, even if that is killed or never drops a value.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// A shell that waits for the end of its input, which comes when the test process ends. Dropping this cancels it.
pub struct Watchdog(Child);

impl Watchdog {
    /// Will send `signal` to `target`, and then remove `folder`. A negative `target` is a process group.
    pub fn stopping(target: Pid, signal: Signal, folder: &Path) -> Self {
        let signal = signal.as_str().trim_start_matches("SIG");
        Self::start(&format!("kill -s {signal} -- {target}; kill -s CONT -- {target}; sleep 2;"), folder)
    }

    /// Will remove `folder`.
    pub fn removing(folder: &Path) -> Self {
        Self::start("", folder)
    }

    fn start(commands: &str, folder: &Path) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!(r#"read -r _; {commands} rm -rf "$1""#), "watchdog"])
            .arg(folder)
            .process_group(0) // out of reach of Ctrl-C
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(shell.unwrap())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
