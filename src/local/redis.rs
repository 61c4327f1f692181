use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::{Folder, State, is_listening, not_installed};
use crate::stores::Redis;

/// Every write is synced before it is answered, and nothing is ever evicted.
const SETTINGS: [(&str, &str); 8] = [
    ("--port", "0"),
    ("--unixsocket", "redis.sock"),
    ("--unixsocketperm", "700"),
    ("--pidfile", "redis.pid"),
    ("--appendonly", "yes"),
    ("--appendfsync", "always"),
    ("--save", ""),
    ("--maxmemory-policy", "noeviction"),
];

pub struct PrivateRedis {
    folder: Folder,
}

impl PrivateRedis {
    pub fn new(stores: &Path) -> anyhow::Result<Self> {
        Ok(Self { folder: Folder::private(&stores.join("redis"))? })
    }

    pub fn url(&self) -> String {
        format!("redis+unix://{}", self.socket().display())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.shortcut().join("redis.sock")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.folder.path.join("redis.pid")
    }

    pub fn command(&self) -> anyhow::Result<Command> {
        let program = ["redis-server", "valkey-server"].into_iter().find_map(|name| which::which(name).ok());
        let mut command = Command::new(program.ok_or_else(|| not_installed("Redis", "redis-server", "redis"))?);
        command.current_dir(&self.folder.path).args(SETTINGS.into_iter().flat_map(<[&str; 2]>::from));
        Ok(command)
    }

    pub async fn state(&self) -> State {
        if !is_listening(&self.socket()) {
            return State::Down;
        }
        // DBSIZE is refused while the data is being loaded.
        match Redis::new(&self.url()) {
            Ok(redis) if redis.send::<i64>(&redis::cmd("DBSIZE")).await.is_ok() => State::Up,
            _ => State::Starting,
        }
    }
}
