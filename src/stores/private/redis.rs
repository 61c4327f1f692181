//! The private Redis server.

use std::path::{Path, PathBuf};

use anyhow::Context;
use tokio::process::Command;

use super::launch::{Failure, PrivateServer, State, last_line};
use super::{PrivateFolder, is_listening, memory, not_installed, quoted, redis_log};
use crate::stores::Redis;

/// Nothing is ever evicted. The spool brings back what a crash loses of the last second.
const SETTINGS: [(&str, &str); 8] = [
    ("--port", "0"),
    ("--unixsocket", "redis.sock"),
    ("--unixsocketperm", "700"),
    ("--pidfile", "redis.pid"),
    ("--appendonly", "yes"),
    ("--appendfsync", "everysec"),
    ("--save", ""),
    ("--maxmemory-policy", "noeviction"),
];

/// What Redis logs of damage that its checker can cut off.
const BROKEN_COMMAND: [&str; 3] = ["Bad file format", "Unknown command", "Unexpected end of file"];
/// What Redis logs of a snapshot from a later version, or from the other of Redis and Valkey.
const FOREIGN_SNAPSHOT: [&str; 3] = ["Can't handle RDB format", "Wrong signature", ".base.rdb: make a backup"];
/// What Redis logs of a damaged snapshot or manifest, and of a missing part.
const BROKEN_FILE: [&str; 5] =
    ["error in RDB", "Error reading the RDB", "AOF manifest", "Unable to obtain the AOF", "doesn't exist"];

pub struct PrivateRedis {
    folder: PrivateFolder,
    /// The limit on its memory, if one was chosen.
    chosen_mib: Option<u32>,
}

impl PrivateRedis {
    pub fn new(stores: &Path, chosen_mib: Option<u32>) -> anyhow::Result<Self> {
        Ok(Self { folder: PrivateFolder::create(&stores.join("redis"))?, chosen_mib })
    }

    /// Another command may have started Redis without the chosen limit.
    pub async fn apply_chosen_limit(&self) -> anyhow::Result<()> {
        if self.chosen_mib.is_some() {
            let mut set = redis::cmd("CONFIG");
            let set = set.arg("SET").arg("maxmemory").arg(self.max_memory());
            if let Err(error) = Redis::new(&self.url())?.send::<()>(set).await {
                tracing::warn!(%error, "HITMETER_REDIS_MIB may hold only from the private Redis's next start");
            }
        }
        Ok(())
    }

    fn max_memory(&self) -> String {
        format!("{}mb", self.chosen_mib.map_or_else(memory::default_mib, u64::from))
    }

    pub fn url(&self) -> String {
        format!("redis+unix://{}", self.socket().display())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.short_path().join("redis.sock")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.folder.path.join("redis.pid")
    }
}

impl PrivateServer for PrivateRedis {
    const NAME: &str = "redis";

    fn command(&self) -> anyhow::Result<Command> {
        let mut command =
            Command::new(program("server").ok_or_else(|| not_installed("Redis", "redis-server", "redis"))?);
        command.current_dir(&self.folder.path).args(SETTINGS.into_iter().flat_map(<[&str; 2]>::from));
        command.arg("--maxmemory").arg(self.max_memory());
        if let Some(log) = redis_log::newest_part(&self.folder.path) {
            redis_log::cut_zero_tail(&log).with_context(|| format!("cannot check {}", log.display()))?;
        }
        Ok(command)
    }

    async fn state(&self) -> State {
        if !is_listening(&self.socket()) {
            return State::Down;
        }
        // DBSIZE is refused while the data is being loaded.
        match Redis::new(&self.url()) {
            Ok(redis) if redis.send::<i64>(&redis::cmd("DBSIZE")).await.is_ok() => State::Up,
            _ => State::Starting,
        }
    }

    fn failure(&self, output: &str) -> Failure {
        let line_with = |signs: &[&str]| output.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
        let folder = self.folder.path.display();
        let start_empty =
            format!("move {folder} away to start with an empty Redis, which the server fills again from its own log");
        let (cause, advice) = if let Some(cause) = line_with(&FOREIGN_SNAPSHOT) {
            (cause, Some(format!("install the Redis or Valkey that wrote its data, or {start_empty}")))
        } else if let Some(cause) = line_with(&BROKEN_COMMAND)
            && let Some(log) = redis_log::newest_part(&self.folder.path)
        {
            let checker = program("check-aof").unwrap_or("redis-check-aof".into());
            // The advice names the log file, because the checker of Valkey 9.1 fails on the manifest.
            let fix = format!("{} --fix {}", quoted(&checker), quoted(&log));
            let advice = format!(
                "its log of writes is damaged. Keep a copy of {folder} and run `{fix}`, which drops the writes \
                 from the damage on. If that does not help, {start_empty}"
            );
            (cause, Some(advice))
        } else if let Some(cause) = line_with(&BROKEN_FILE) {
            (cause, Some(format!("its data cannot be read, so {start_empty}")))
        } else {
            (last_line(output), None)
        };
        Failure { cause: cause.trim().to_owned(), advice, is_transient: false }
    }
}

/// Finds `redis-NAME`, or else `valkey-NAME`.
fn program(name: &str) -> Option<PathBuf> {
    ["redis", "valkey"].into_iter().find_map(|maker| which::which(format!("{maker}-{name}")).ok())
}
