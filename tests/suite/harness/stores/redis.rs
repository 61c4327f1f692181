//! A Redis server in a temporary folder.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, RedisResult, Value};
use tempfile::TempDir;

use super::{Daemon, Port, scratch_folder};

pub struct Redis {
    daemon: Mutex<Option<Daemon>>,
    folder: TempDir,
    port: Port,
    arguments: Vec<String>,
}

impl Redis {
    /// A server that logs every write before it answers, and so loses nothing to a kill.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// The same, with `redis-server` arguments that override the defaults.
    pub fn start_with(arguments: &[&str]) -> Self {
        let folder = scratch_folder("redis");
        let port = Port::reserve();
        let defaults =
            format!("port {}\nbind 127.0.0.1\nsave \"\"\nappendonly yes\nappendfsync always\n", port.number());
        fs::write(folder.path().join("redis.conf"), defaults).unwrap();
        let redis = Self {
            daemon: Mutex::default(),
            folder,
            port,
            arguments: arguments.iter().map(ToString::to_string).collect(),
        };
        redis.restart();
        redis
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// Where the server keeps its snapshot and its log of writes.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn command(&self, words: &[&str]) -> Value {
        self.try_command(words).await.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        redis::from_redis_value(self.command(words).await).unwrap()
    }

    pub async fn try_command(&self, words: &[&str]) -> RedisResult<Value> {
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = Client::open(self.url())?.get_multiplexed_async_connection_with_config(&patient).await?;
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await
    }

    /// `kill -9`.
    pub fn kill(&self) {
        if let Some(daemon) = self.daemon.lock().take() {
            daemon.kill();
        }
    }

    /// Kills the server if it runs, then starts it on the same port with the same folder.
    pub fn restart(&self) {
        self.kill();
        let mut command = Command::new(which::which("redis-server").unwrap_or("valkey-server".into()));
        command.arg("./redis.conf").args(&self.arguments);
        let mut daemon = Daemon::spawn(&mut command, self.folder(), Signal::SIGKILL);
        daemon.wait_until(|| self.has_loaded().unwrap_or(false));
        *self.daemon.lock() = Some(daemon);
    }

    /// Returns an RDB snapshot, and deletes its file so that a restart does not load it.
    pub async fn snapshot(&self) -> Vec<u8> {
        self.command(&["SAVE"]).await;
        let file = self.folder().join("dump.rdb");
        let snapshot = fs::read(&file).unwrap();
        fs::remove_file(file).unwrap();
        snapshot
    }

    /// Kills the server if it runs, then starts it with nothing but `snapshot`, or with nothing at all.
    pub fn restart_from(&self, snapshot: Option<&[u8]>) {
        self.kill();
        _ = fs::remove_dir_all(self.folder().join("appendonlydir"));
        // Redis loads the second file if its append-only file is on, and otherwise the first.
        let files = ["dump.rdb", "appendonly.aof"].map(|name| self.folder().join(name));
        if let Some(snapshot) = snapshot {
            files.iter().for_each(|file| fs::write(file, snapshot).unwrap());
        }
        self.restart();
        files.iter().for_each(|file| _ = fs::remove_file(file));
    }

    pub fn freeze(&self) {
        self.daemon.lock().as_ref().unwrap().freeze();
    }

    pub fn thaw(&self) {
        self.daemon.lock().as_ref().unwrap().thaw();
    }

    fn has_loaded(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port()))?;
        stream.write_all(b"PING\r\n")?;
        let mut reply = [0; 5];
        stream.read_exact(&mut reply)?;
        Ok(&reply != b"-LOAD")
    }
}
