//! The private Postgres server.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::unistd::{Uid, User};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{Connection, PgConnection};
use tokio::process::Command;

use super::launch::{Failure, PrivateServer, State, last_line};
use super::postgres_programs::find_programs;
use super::{PrivateFolder, is_listening, ownership};

/// Postgres refuses a data folder that its group may write to, or that others may enter.
const FORBIDDEN_MODE: u32 = 0o027;

pub struct PrivatePostgres {
    folder: PrivateFolder,
    /// The user that Postgres runs as if hitmeter runs as root, since Postgres refuses to run as root.
    user: Option<User>,
}

impl PrivatePostgres {
    pub fn new(stores: &Path) -> anyhow::Result<Self> {
        let folder = PrivateFolder::create(&stores.join("postgres"))?;
        let mut user = None;
        if Uid::effective().is_root() {
            let found = ownership::unprivileged_user().context(
                "Postgres does not run as root, and there is no user postgres or nobody: run hitmeter as another user",
            )?;
            nix::unistd::chown(&folder.path, Some(found.uid), Some(found.gid))?;
            user = Some(found);
        }
        Ok(Self { folder, user })
    }

    pub fn url(&self) -> String {
        let socket_folder = self.folder.short_path().display().to_string();
        format!(
            "postgres://hitmeter@localhost:5432/postgres?sslmode=disable&host={}",
            utf8_percent_encode(&socket_folder, NON_ALPHANUMERIC)
        )
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.short_path().join(".s.PGSQL.5432")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.folder.path.join("data/postmaster.pid")
    }

    pub fn is_initialised(&self) -> bool {
        self.folder.path.join("data").exists()
    }

    /// Makes the cluster under another name first, so that a kill leaves no half-made cluster.
    pub async fn initialise(&self) -> anyhow::Result<()> {
        if self.is_initialised() {
            return Ok(());
        }
        let draft = format!("draft-{}", std::process::id());
        let mut initdb = self.program("initdb")?;
        initdb.args(["--username=hitmeter", "--auth=trust", "--encoding=UTF8", "--locale=C", "--pgdata"]);
        let output = initdb.arg(self.folder.short_path().join(&draft)).output().await.context("cannot run initdb")?;
        ensure!(
            output.status.success(),
            "initdb failed: {}",
            String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")
        );
        Ok(fs::rename(self.folder.path.join(draft), self.folder.path.join("data"))?)
    }

    /// Restores the owner and the mode that Postgres needs, which a copy of the folder may have lost.
    fn reclaim_data(&self) -> anyhow::Result<()> {
        if let Some(user) = &self.user {
            ownership::chown_all(&self.folder.path, user)?;
        }
        let data = self.folder.path.join("data");
        if fs::metadata(&data)?.permissions().mode() & FORBIDDEN_MODE != 0 {
            fs::set_permissions(&data, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Postgres clears its lock files itself, unless the pid in them still exists. In a container without an init
    /// process, the pid of a killed server still exists, as a zombie.
    fn remove_stale_locks(&self) {
        let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
        let pid_file = read(&self.pid_file());
        let status = read(&Path::new("/proc").join(pid_file.lines().next().unwrap_or("none")).join("status"));
        if status.lines().any(|line| line.starts_with("State:\tZ")) {
            let _ = fs::remove_file(self.pid_file());
            let _ = fs::remove_file(self.folder.path.join(".s.PGSQL.5432.lock"));
        }
    }

    fn program(&self, name: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(find_programs(&self.folder.path)?.join(name));
        command.current_dir("/").env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }
}

impl PrivateServer for PrivatePostgres {
    const NAME: &str = "postgres";

    fn command(&self) -> anyhow::Result<Command> {
        self.reclaim_data().with_context(|| format!("cannot take over {}", self.folder.path.display()))?;
        self.remove_stale_locks();
        let mut postgres = self.program("postgres")?;
        postgres.arg("-D").arg(self.folder.short_path().join("data"));
        postgres.arg("-k").arg(format!("\"{}\"", self.folder.short_path().display()));
        postgres.args(["-p", "5432", "-c", "listen_addresses=", "-c", "log_checkpoints=off"]);
        Ok(postgres)
    }

    async fn state(&self) -> State {
        if !is_listening(&self.socket()) {
            return State::Down;
        }
        // The classes of SQLSTATE that are transient: too many clients, and a start or a stop under way.
        let is_transient = |code: &str| code.starts_with("53") || code.starts_with("57");
        match tokio::time::timeout(Duration::from_secs(5), PgConnection::connect(&self.url())).await {
            Ok(Ok(connection)) => connection.close().await.map_or(State::Starting, |()| State::Up),
            Ok(Err(sqlx::Error::Database(error))) if !error.code().is_some_and(|code| is_transient(&code)) => {
                State::Refusing(error.message().to_owned())
            }
            _ => State::Starting,
        }
    }

    fn failure(&self, output: &str) -> Failure {
        // Each connection to a server that is still starting is logged as fatal too.
        let is_cause = |line: &&str| {
            (line.contains("FATAL:") || line.contains("PANIC:")) && !line.contains("the database system is")
        };
        let cause = output.lines().find(is_cause).map_or_else(|| last_line(output), str::trim);
        // A killed server's children take a moment to let go of its lock files and its memory.
        let is_transient = cause.contains("already exists") || cause.contains("still in use");
        Failure { cause: cause.to_owned(), advice: None, is_transient }
    }
}

pub fn data_folder(stores: &Path) -> PathBuf {
    stores.join("postgres/data")
}
