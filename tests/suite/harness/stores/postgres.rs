//! A Postgres server in a temporary folder.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::{Daemon, Port};

/// Without fsync a commit still survives a kill of the server, which is all that tests do to it.
const SETTINGS: [&str; 6] = [
    "fsync=off",
    "max_connections=500",
    "shared_buffers=64MB",
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "dynamic_shared_memory_type=mmap",
];

pub struct Postgres {
    daemon: Mutex<Option<Daemon>>,
    folder: TempDir,
    port: Port,
    databases: AtomicU32,
}

impl Postgres {
    /// The one server for all tests that do it no harm.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    pub fn start() -> Self {
        let folder = TempDir::with_prefix("hitmeter-postgres-").unwrap();
        Self::hand_over(folder.path());
        let init = Self::unprivileged(&Self::program("initdb"))
            .args(["--pgdata=data", "--username=postgres", "--auth=trust"])
            .args(["--encoding=UTF8", "--locale=C", "--no-sync"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(init.status.success(), "initdb failed: {init:?}");
        let postgres =
            Self { daemon: Mutex::default(), folder, port: Port::reserve(), databases: AtomicU32::default() };
        postgres.restart();
        postgres
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Makes an empty database, and returns its URL.
    pub async fn create_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let server = format!("postgres://postgres@127.0.0.1:{}", self.port());
        let mut connection = PgConnection::connect(&format!("{server}/postgres")).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        format!("{server}/{name}")
    }

    /// Writes a file that only the server may read into its data folder.
    pub fn write_file(&self, name: &str, content: &[u8]) {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        std::io::Write::write_all(&mut file, content).unwrap();
        Self::hand_over(file.path());
        file.persist(self.folder.path().join("data").join(name)).unwrap();
    }

    /// `kill -9` for the server and every backend.
    pub fn kill(&self) {
        if let Some(daemon) = self.daemon.lock().take() {
            daemon.kill();
        }
    }

    /// Kills the server if it runs, then starts it on the same port with the same data.
    pub fn restart(&self) {
        self.kill();
        // Left by a kill. Postgres would refuse to start until init had reaped the old backends.
        let status_file = self.folder.path().join("data/postmaster.pid");
        _ = fs::remove_file(&status_file);

        let mut command = Self::unprivileged(&Self::program("postgres"));
        command.args(["-D", "data", "-p", &self.port().to_string()]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let mut daemon = Daemon::spawn(&mut command, self.folder.path(), Signal::SIGQUIT);
        daemon.wait_until(|| fs::read_to_string(&status_file).is_ok_and(|status| status.contains("\nready")));
        *self.daemon.lock() = Some(daemon);
    }

    pub fn freeze(&self) {
        self.daemon.lock().as_ref().unwrap().freeze();
    }

    pub fn thaw(&self) {
        self.daemon.lock().as_ref().unwrap().thaw();
    }

    /// The path of one of the server's programs, which Debian and Homebrew keep off PATH.
    pub fn program(name: &str) -> PathBuf {
        let versioned = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt"]
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path().join("bin/initdb"))
            .filter(|path| path.exists());
        let initdb = which::which("initdb").ok().or_else(|| versioned.max());
        let initdb = initdb.expect("the tests need the PostgreSQL server: initdb was not found");
        initdb.canonicalize().unwrap().with_file_name(name)
    }

    /// Postgres and PgBouncer refuse to run as root.
    pub fn unprivileged(program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = stand_in_for_root() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    /// Gives `path` to the user of [`Self::unprivileged`].
    pub fn hand_over(path: &Path) {
        if let Some(user) = stand_in_for_root() {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
    }
}

fn stand_in_for_root() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}
