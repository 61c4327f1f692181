//! The real binary, run as a user would run it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use nix::pty::openpty;
use nix::unistd::User;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::harness::{PATIENCE, TestApp};

/// A command that runs to its end when [`Hitmeter::run`] is awaited.
pub struct Hitmeter {
    command: Command,
    input: Vec<u8>,
}

impl Hitmeter {
    /// `words` are split at spaces. No setting comes from the developer's own environment.
    pub fn new(words: &str, data_dir: &Path) -> Self {
        Self::of_binary(Path::new(env!("CARGO_BIN_EXE_hitmeter")), words, data_dir)
    }

    pub fn of_binary(binary: &Path, words: &str, data_dir: &Path) -> Self {
        let mut command = Command::new(binary);
        command
            .args(words.split_whitespace())
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "TMPDIR"))
            .env("HITMETER_DATA_DIR", data_dir)
            .env("HITMETER_LISTEN", "127.0.0.1:0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self { command, input: Vec::new() }
    }

    /// A command that uses the app's stores and runs in its data folder, where [`save`] puts files.
    pub fn beside(app: &TestApp, words: &str) -> Self {
        let mut hitmeter = Self::new(words, app.data_dir());
        hitmeter.command.current_dir(app.data_dir());
        hitmeter.env("DATABASE_URL", app.database_url()).env("REDIS_URL", &app.redis().url())
    }

    /// Adds one argument, which may hold spaces.
    pub fn arg(mut self, argument: &str) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn user(mut self, user: &User) -> Self {
        self.command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        self
    }

    /// Runs it at a terminal on which `typed` is typed. What the terminal shows counts as its `stderr`.
    pub async fn run_at_terminal(mut self, typed: &str) -> Outcome {
        let terminal = openpty(None, None).unwrap();
        let mut screen = File::from(terminal.master);
        screen.write_all(typed.as_bytes()).unwrap();
        let mut own_end = File::from(terminal.slave);
        self.command.stdin(own_end.try_clone().unwrap()).stderr(own_end.try_clone().unwrap());
        let mut outcome = Outcome::of(self.spawn()).await;
        // Other tests' children may have inherited the terminal, so its end of file cannot be waited for.
        own_end.write_all(b"\0").unwrap();
        let mut shown = Vec::new();
        BufReader::new(screen).read_until(0, &mut shown).unwrap();
        outcome.stderr = String::from_utf8(shown).unwrap();
        outcome
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn spawn(mut self) -> Child {
        self.command.spawn().unwrap()
    }

    pub async fn run(mut self) -> Outcome {
        let input = std::mem::take(&mut self.input);
        let mut child = self.spawn();
        let mut stdin = child.stdin.take().unwrap();
        tokio::spawn(async move { stdin.write_all(&input).await });
        Outcome::of(child).await
    }
}

pub fn save(app: &TestApp, name: &str, content: impl AsRef<[u8]>) {
    std::fs::write(app.data_dir().join(name), content).unwrap();
}

#[derive(Debug)]
pub struct Outcome {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub async fn of(child: Child) -> Self {
        let output = tokio::time::timeout(3 * PATIENCE, child.wait_with_output()).await;
        let output = output.expect("a command that ends").unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    /// Asserts an orderly failure, not a panic or a signal.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(matches!(self.code, Some(1 | 2)), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }
}
