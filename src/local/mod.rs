//! Private Redis and Postgres servers, for running without store URLs.
//!
//! They live in `stores/` of the data folder, which only its owner can enter, and listen on Unix
//! sockets there. Every process that uses them holds a shared lock; whoever finds them down starts
//! them, and the last to leave stops them. Servers orphaned by a kill are simply used again.

mod folder;
mod postgres;
mod redis;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Once;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;

use self::folder::Folder;
use self::postgres::PrivatePostgres;
use self::redis::PrivateRedis;

/// Recovery after a crash can take a while.
const START_DEADLINE: Duration = Duration::from_secs(300);
/// A killed server's children take a moment to let go of its files.
const RESTARTS: u32 = 10;
const STOP_DEADLINE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(25);

pub struct PrivateStores {
    pub path: PathBuf,
    /// They did not exist before this start.
    pub are_new: bool,
    postgres: PrivatePostgres,
    redis: PrivateRedis,
    users: File,
    released: Once,
}

/// What a server's socket says of it.
#[derive(PartialEq)]
enum State {
    Down,
    Starting,
    Up,
}

impl PrivateStores {
    pub async fn start(data_dir: &Path) -> anyhow::Result<Self> {
        let path = data_dir.join("stores");
        Folder::private(&path)
            .with_context(|| format!("set HITMETER_DATA_DIR to a writable folder; cannot use {}", path.display()))?;
        let users = lock(path.join("users.lock"), File::lock_shared).await?;
        let postgres = PrivatePostgres::new(&path)?;
        let stores = Self {
            are_new: !postgres.is_initialised(),
            postgres,
            redis: PrivateRedis::new(&path)?,
            path,
            users,
            released: Once::new(),
        };
        stores.ensure_running().await?;
        Ok(stores)
    }

    /// Of Postgres, then of Redis.
    pub fn urls(&self) -> (String, String) {
        (self.postgres.url(), self.redis.url())
    }

    pub async fn ensure_running(&self) -> anyhow::Result<()> {
        let _alone = lock(self.path.join("start.lock"), File::lock).await?;
        self.postgres.initialise().await?;
        tokio::try_join!(
            self.bring_up("postgres", || self.postgres.state(), || self.postgres.command()),
            self.bring_up("redis", || self.redis.state(), || self.redis.command()),
        )?;
        Ok(())
    }

    /// Stops the servers unless another process is using them.
    pub fn release(&self) {
        self.released.call_once(|| {
            if self.users.unlock().is_ok() && self.users.try_lock().is_ok() {
                stop(&self.postgres.pid_file(), &self.postgres.socket(), Signal::SIGINT);
                stop(&self.redis.pid_file(), &self.redis.socket(), Signal::SIGTERM);
                let _ = self.users.unlock();
            }
        });
    }

    async fn bring_up<S: Future<Output = State>>(
        &self,
        name: &str,
        state: impl Fn() -> S,
        command: impl Fn() -> anyhow::Result<Command>,
    ) -> anyhow::Result<()> {
        let log_path = self.path.join(format!("{name}.log"));
        let (started, mut starts, mut child) = (Instant::now(), 0, None::<tokio::process::Child>);
        loop {
            let state = state().await;
            if state == State::Up {
                return Ok(());
            }
            if starts > RESTARTS || started.elapsed() > START_DEADLINE {
                let log = std::fs::read_to_string(&log_path).unwrap_or_default();
                let cause = log.lines().rfind(|line| line.contains("FATAL")).or(log.lines().last()).unwrap_or_default();
                bail!("the private {name} does not start ({cause}): see {}", log_path.display());
            }
            if state == State::Down && child.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None))) {
                tokio::time::sleep(POLL * 4 * starts).await;
                let log = File::options().create(true).append(true).open(&log_path)?;
                let mut command = command()?;
                // In a group of its own, or Ctrl-C would stop it before the last requests are answered.
                command.process_group(0).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
                child = Some(command.spawn().with_context(|| format!("cannot start the private {name}"))?);
                starts += 1;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Drop for PrivateStores {
    fn drop(&mut self) {
        self.release();
    }
}

async fn lock(path: PathBuf, take: fn(&File) -> std::io::Result<()>) -> anyhow::Result<File> {
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(tokio::task::spawn_blocking(move || take(&file).map(|()| file)).await??)
}

fn is_listening(socket: &Path) -> bool {
    std::os::unix::net::UnixStream::connect(socket).is_ok()
}

/// Both servers remove their pid file as they end.
fn stop(pid_file: &Path, socket: &Path, signal: Signal) {
    let pid = std::fs::read_to_string(pid_file).ok().and_then(|text| text.lines().next()?.parse().ok());
    // The file of a server that is not listening is stale, and its pid may be anybody's.
    if let Some(pid @ 2..) = pid
        && is_listening(socket)
        && kill(Pid::from_raw(pid), signal).is_ok()
    {
        let asked = Instant::now();
        while pid_file.exists() && asked.elapsed() < STOP_DEADLINE {
            std::thread::sleep(POLL);
        }
    }
}

fn not_installed(program: &str, apt: &str, brew: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "{program} is not installed: install it (apt install {apt}, or brew install {brew}), or set DATABASE_URL and REDIS_URL"
    )
}
