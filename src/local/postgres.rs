use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::unistd::{Uid, User};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{Connection, PgConnection};
use tokio::process::Command;

use super::{Folder, State, is_listening, not_installed};

/// Folders whose children are installations, with their programs in `bin`.
const INSTALLATIONS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

pub struct PrivatePostgres {
    folder: Folder,
    /// Postgres refuses to run as root.
    user: Option<User>,
}

impl PrivatePostgres {
    pub fn new(stores: &Path) -> anyhow::Result<Self> {
        let folder = Folder::private(&stores.join("postgres"))?;
        let mut user = None;
        if Uid::effective().is_root() {
            let found = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
            let found = found.context(
                "Postgres does not run as root, and there is no user postgres or nobody: run hitmeter as another user",
            )?;
            nix::unistd::chown(&folder.path, Some(found.uid), Some(found.gid))?;
            user = Some(found);
        }
        Ok(Self { folder, user })
    }

    pub fn url(&self) -> String {
        let socket_folder = self.folder.shortcut().display().to_string();
        format!(
            "postgres://hitmeter@localhost:5432/postgres?sslmode=disable&host={}",
            utf8_percent_encode(&socket_folder, NON_ALPHANUMERIC)
        )
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.shortcut().join(".s.PGSQL.5432")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.folder.path.join("data/postmaster.pid")
    }

    pub fn is_initialised(&self) -> bool {
        self.folder.path.join("data").exists()
    }

    /// Makes the cluster under another name first, so that a kill leaves no half of one.
    pub async fn initialise(&self) -> anyhow::Result<()> {
        if self.is_initialised() {
            return Ok(());
        }
        let draft = format!("draft-{}", std::process::id());
        let mut initdb = self.program("initdb")?;
        initdb.args(["--username=hitmeter", "--auth=trust", "--encoding=UTF8", "--locale=C", "--pgdata"]);
        let output = initdb.arg(self.folder.shortcut().join(&draft)).output().await.context("cannot run initdb")?;
        ensure!(
            output.status.success(),
            "initdb failed: {}",
            String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")
        );
        Ok(fs::rename(self.folder.path.join(draft), self.folder.path.join("data"))?)
    }

    pub fn command(&self) -> anyhow::Result<Command> {
        self.remove_stale_locks();
        let mut postgres = self.program("postgres")?;
        postgres.arg("-D").arg(self.folder.shortcut().join("data"));
        postgres.arg("-k").arg(format!("\"{}\"", self.folder.shortcut().display()));
        postgres.args(["-p", "5432", "-c", "listen_addresses=", "-c", "log_checkpoints=off"]);
        Ok(postgres)
    }

    pub async fn state(&self) -> State {
        if !is_listening(&self.socket()) {
            return State::Down;
        }
        match tokio::time::timeout(Duration::from_secs(5), PgConnection::connect(&self.url())).await {
            Ok(Ok(connection)) => connection.close().await.map_or(State::Starting, |()| State::Up),
            _ => State::Starting,
        }
    }

    /// Postgres clears these itself, unless the pid in them still exists. In a container without
    /// an init process, that of a killed server does, as a zombie.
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
        let mut command = Command::new(self.programs()?.join(name));
        command.current_dir("/").env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }

    /// The folder of the version that made the data, or for new data of the newest.
    fn programs(&self) -> anyhow::Result<PathBuf> {
        let installed = INSTALLATIONS.iter().flat_map(|(parent, prefix)| {
            let children = fs::read_dir(parent).into_iter().flatten().flatten();
            children
                .filter(move |child| child.file_name().to_string_lossy().starts_with(prefix))
                .map(|child| child.path().join("bin"))
        });
        let on_path =
            which::which("initdb").ok().and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
        let versions = installed.chain(on_path).filter_map(|folder| Some((major_version(&folder)?, folder)));
        let Ok(needed) = fs::read_to_string(self.folder.path.join("data/PG_VERSION")) else {
            return Ok(versions.max().ok_or_else(|| not_installed("Postgres", "postgresql", "postgresql@17"))?.1);
        };
        let needed = needed.trim();
        let found = versions.filter(|(version, _)| version.to_string() == needed).max();
        let program = format!("Postgres {needed}, which made {},", self.folder.path.display());
        Ok(found
            .ok_or_else(|| not_installed(&program, &format!("postgresql-{needed}"), &format!("postgresql@{needed}")))?
            .1)
    }
}

fn major_version(programs: &Path) -> Option<u32> {
    let output = std::process::Command::new(programs.join("postgres")).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
