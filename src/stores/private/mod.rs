//! Private Redis and Postgres servers, for running without store URLs.
//!
//! They live in `stores/` of the data folder, which only its owner can enter, and listen on Unix
//! sockets there. Every process that uses them holds a shared lock; whoever finds them down starts
//! them, and the last to leave stops them. Servers orphaned by a kill are simply used again.

mod folder;
mod launch;
mod memory;
mod ownership;
mod postgres;
mod postgres_programs;
mod redis;
mod redis_log;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use self::folder::PrivateFolder;
use self::launch::start_and_wait;
use self::postgres::PrivatePostgres;
use self::redis::PrivateRedis;

const FOLDER: &str = "stores";
const STOP_DEADLINE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(25);

pub struct PrivateStores {
    pub path: PathBuf,
    /// Whether this start has made the stores.
    pub are_new: bool,
    postgres: PrivatePostgres,
    redis: PrivateRedis,
    /// The file on which each process that uses the servers holds a shared lock.
    users_lock: File,
    released: Once,
}

impl PrivateStores {
    /// Whether a start has made stores in this data folder. Makes nothing.
    pub fn exist(data_dir: &Path) -> anyhow::Result<bool> {
        let path = data_dir.join(FOLDER);
        let found = postgres::data_folder(&path).try_exists();
        found
            .with_context(|| format!("cannot read {}", path.display()))
            .map_err(|error| ownership::explain(&path, error))
    }

    pub async fn start(data_dir: &Path, redis_mib: Option<u32>) -> anyhow::Result<Self> {
        let path = data_dir.join(FOLDER);
        ownership::refuse_root_in_another_users_stores(&path)?;
        Self::start_in(path.clone(), redis_mib).await.map_err(|error| ownership::explain(&path, error))
    }

    async fn start_in(path: PathBuf, redis_mib: Option<u32>) -> anyhow::Result<Self> {
        PrivateFolder::create(&path)
            .with_context(|| format!("set HITMETER_DATA_DIR to a writable folder; cannot use {}", path.display()))?;
        let users_lock = lock(path.join("users.lock"), File::lock_shared).await?;
        let postgres = PrivatePostgres::new(&path)?;
        let stores = Self {
            are_new: !postgres.is_initialised(),
            postgres,
            redis: PrivateRedis::new(&path, redis_mib)?,
            path,
            users_lock,
            released: Once::new(),
        };
        stores.ensure_running().await?;
        stores.redis.apply_chosen_limit().await?;
        Ok(stores)
    }

    /// The URLs of Postgres and of Redis.
    pub fn urls(&self) -> (String, String) {
        (self.postgres.url(), self.redis.url())
    }

    pub async fn ensure_running(&self) -> anyhow::Result<()> {
        let _alone = lock(self.path.join("start.lock"), File::lock).await?;
        self.postgres.initialise().await?;
        // Both starts run to their end, since a server that is left half started could not be stopped.
        let (postgres, redis) =
            tokio::join!(start_and_wait(&self.postgres, &self.path), start_and_wait(&self.redis, &self.path));
        postgres.and(redis)
    }

    /// Stops the servers unless another process is using them.
    pub fn release(&self) {
        self.released.call_once(|| {
            if self.users_lock.unlock().is_ok() && self.users_lock.try_lock().is_ok() {
                stop(&self.postgres.pid_file(), &self.postgres.socket(), Signal::SIGINT);
                stop(&self.redis.pid_file(), &self.redis.socket(), Signal::SIGTERM);
                let _ = self.users_lock.unlock();
            }
        });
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

/// Signals a server, and waits for it to end. Both servers remove their pid file as they end.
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

/// A path as one word of a command that is to be pasted into a shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
