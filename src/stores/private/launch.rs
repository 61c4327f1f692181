//! Starts one private server and waits for it, or says why it does not start.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::process::{Child, Command};
use tokio::time::sleep;

use super::POLL;

/// Recovery after a crash can take a while.
const START_DEADLINE: Duration = Duration::from_secs(300);
const MAX_STARTS: u32 = 11;
/// The pause before a start grows by this each time.
const PAUSE: Duration = Duration::from_millis(100);

pub trait PrivateServer {
    const NAME: &str;

    /// Prepares the server's files, and returns the command that starts it. Only called while the server is down.
    fn command(&self) -> anyhow::Result<Command>;

    fn state(&self) -> impl Future<Output = State> + Send;

    /// Finds the cause of a failed start in its output.
    fn failure(&self, output: &str) -> Failure;
}

/// A server's state, as a connection to its socket shows it.
pub enum State {
    Down,
    Starting,
    Up,
    /// It runs, and turns clients away for a reason that waiting does not mend.
    Refusing(String),
}

pub struct Failure {
    pub cause: String,
    pub advice: Option<String>,
    /// Whether another start is worth trying.
    pub is_transient: bool,
}

/// One start of a server.
struct Attempt {
    process: Child,
    log: PathBuf,
    /// The log's length before this start.
    log_start: u64,
}

pub async fn start_and_wait<S: PrivateServer>(server: &S, stores: &Path) -> anyhow::Result<()> {
    let log = stores.join(format!("{}.log", S::NAME));
    let give_up = |cause: &str, advice: Option<String>| {
        let advice = advice.unwrap_or_else(|| format!("see {}", log.display()));
        anyhow!("the private {} does not start ({cause}): {advice}", S::NAME)
    };
    let began = Instant::now();
    let mut starts = 0;
    let mut running: Option<Attempt> = None;
    while began.elapsed() < START_DEADLINE {
        match server.state().await {
            State::Up => return Ok(()),
            State::Refusing(cause) => return Err(give_up(&cause, None)),
            State::Down if running.is_none() => {
                sleep(PAUSE * starts).await;
                let attempt = Attempt::spawn(server.command()?, &log);
                running = Some(attempt.with_context(|| format!("cannot start the private {}", S::NAME))?);
                starts += 1;
            }
            State::Down | State::Starting => {}
        }
        if let Some(attempt) = &mut running
            && let Some(status) = attempt.process.try_wait()?
        {
            let failure = server.failure(&attempt.output()?);
            let was_killed = status.code().is_none();
            if starts == MAX_STARTS || !(failure.is_transient || was_killed) {
                let cause = if failure.cause.is_empty() { status.to_string() } else { failure.cause };
                return Err(give_up(&cause, failure.advice));
            }
            running = None;
        }
        // Most starts take a few hundredths of a second.
        sleep((began.elapsed() / 10).clamp(POLL / 10, POLL)).await;
    }
    Err(give_up(&format!("no answer within {START_DEADLINE:?}"), None))
}

pub fn last_line(output: &str) -> &str {
    output.trim().lines().last().unwrap_or_default()
}

impl Attempt {
    fn spawn(mut command: Command, log: &Path) -> std::io::Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        let log_start = file.metadata()?.len();
        // In a process group of its own, or Ctrl-C would stop it before the last requests are answered.
        command.process_group(0).stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        Ok(Self { process: command.spawn()?, log: log.to_owned(), log_start })
    }

    fn output(&self) -> std::io::Result<String> {
        let mut file = File::open(&self.log)?;
        file.seek(SeekFrom::Start(self.log_start))?;
        let mut output = Vec::new();
        file.read_to_end(&mut output)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}
