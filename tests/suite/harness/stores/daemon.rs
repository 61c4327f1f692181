//! A server process that can be killed and frozen, and that never outlives the tests.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Watchdog;

const START_DEADLINE: Duration = Duration::from_secs(120);

pub struct Daemon {
    process: Child,
    _watchdog: Watchdog,
    log: PathBuf,
    stop_signal: Signal,
}

impl Daemon {
    /// Runs `command` with its output in `folder/log`. `stop_signal` must end it and its children at once.
    pub fn spawn(command: &mut Command, folder: &Path, stop_signal: Signal) -> Self {
        let log = folder.join("log");
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let process = command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let watchdog = Watchdog::stopping(Pid::from_raw(process.id().cast_signed()), stop_signal, folder);
        Self { process, _watchdog: watchdog, log, stop_signal }
    }

    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) {
        let started = Instant::now();
        while !is_ready() {
            let exit = self.process.try_wait().unwrap();
            assert!(
                exit.is_none() && started.elapsed() < START_DEADLINE,
                "the server did not start ({exit:?}):\n{}",
                fs::read_to_string(&self.log).unwrap()
            );
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// `kill -9` for the process and its children.
    pub fn kill(mut self) {
        self.signal_family(Signal::SIGKILL);
        self.process.wait().unwrap();
    }

    /// Asks the process to stop, and says whether it then exited with success.
    pub fn terminate(mut self) -> bool {
        kill(self.pid(), Signal::SIGTERM).unwrap();
        self.process.wait().unwrap().success()
    }

    pub fn freeze(&self) {
        self.signal_family(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal_family(Signal::SIGCONT);
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }

    /// Each Postgres backend leads a process group of its own, so they are signalled one by one.
    fn signal_family(&self, signal: Signal) {
        // Stopped first, so that it starts no child behind our back.
        _ = kill(self.pid(), Signal::SIGSTOP);
        let children =
            Command::new("pgrep").args(["-P", &self.pid().to_string()]).output().expect("the tests need pgrep");
        for child in String::from_utf8_lossy(&children.stdout).lines() {
            _ = kill(Pid::from_raw(child.parse().unwrap()), signal);
        }
        _ = kill(self.pid(), signal);
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            _ = kill(self.pid(), self.stop_signal);
            _ = kill(self.pid(), Signal::SIGCONT);
            _ = self.process.wait();
        }
        // libfaketime leaves these when it is killed, and they would stop a later process with the same id.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            _ = fs::remove_file(format!("/dev/shm/{name}_{}", self.pid()));
        }
    }
}

/// Debian keeps some servers in a folder that is only on root's PATH.
pub fn system_program(name: &str) -> PathBuf {
    which::which(name).unwrap_or_else(|_| Path::new("/usr/sbin").join(name))
}
