//! One `hitmeter serve` process, and a client for it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use reqwest::{Client, Method};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::stores::{Daemon, Port, scratch_folder};
use crate::harness::{ADMIN_KEY, BROWSER, PATIENCE, retrying};

/// The binary under test.
pub fn program() -> OsString {
    env::var_os("HITMETER").unwrap_or(env!("CARGO_BIN_EXE_hitmeter").into())
}

pub struct Replica {
    pub api: Api,
    daemon: Mutex<Option<Daemon>>,
    command: Mutex<Command>,
    folder: TempDir,
    _port: Port,
}

impl Replica {
    pub fn start(database_url: &str, redis_url: &str, settings: &[(&str, &str)]) -> Self {
        let folder = scratch_folder("replica");
        let port = Port::reserve();
        let address = format!("127.0.0.1:{}", port.number());
        let mut command = Command::new(program());
        command
            .arg("serve")
            .env_clear()
            .env("DATABASE_URL", database_url)
            .env("REDIS_URL", redis_url)
            .env("HITMETER_LISTEN", &address)
            .env("HITMETER_DATA_DIR", folder.path())
            .env("HITMETER_ADMIN_KEY", ADMIN_KEY)
            .env("HITMETER_CHECKPOINT_SECONDS", "0")
            .envs(settings.iter().copied());
        let replica = Self {
            api: Api {
                client: Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap(),
                url: format!("http://{address}"),
                key: ADMIN_KEY.to_owned(),
            },
            daemon: Mutex::default(),
            command: Mutex::new(command),
            folder,
            _port: port,
        };
        replica.restart();
        replica
    }

    /// `kill -9`.
    pub fn kill(&self) {
        if let Some(daemon) = self.daemon.lock().take() {
            daemon.kill();
        }
    }

    /// SIGTERM, which must end in a clean exit.
    pub fn stop(&self) {
        assert!(self.daemon.lock().take().unwrap().terminate());
    }

    /// Kills the process if it runs, then starts it on the same port with the same data folder.
    pub fn restart(&self) {
        self.kill();
        let starts = || self.log().matches("hitmeter is listening").count();
        let earlier_starts = starts();
        let mut daemon = Daemon::spawn(&mut self.command.lock(), self.folder.path(), Signal::SIGKILL);
        daemon.wait_until(|| starts() > earlier_starts);
        *self.daemon.lock() = Some(daemon);
    }

    pub fn freeze(&self) {
        self.daemon.lock().as_ref().unwrap().freeze();
    }

    pub fn thaw(&self) {
        self.daemon.lock().as_ref().unwrap().thaw();
    }

    /// Changes a setting for the next start.
    pub fn set(&self, name: &str, value: &str) {
        self.command.lock().env(name, value);
    }

    /// Runs `hitmeter doctor` with this replica's settings, but for `changes`.
    pub fn doctor(&self, changes: &[(&str, &str)]) -> Output {
        self.beside(&["doctor"]).envs(changes.iter().copied()).output().unwrap()
    }

    /// Another command with this replica's settings.
    pub fn beside(&self, arguments: &[&str]) -> Command {
        let serve = self.command.lock();
        let mut command = Command::new(serve.get_program());
        command.args(arguments).env_clear().envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Runs another command with this replica's settings. Returns its output, or its error message.
    pub async fn try_command(&self, arguments: &[&str]) -> Result<String, String> {
        let output = tokio::process::Command::from(self.beside(arguments)).kill_on_drop(true).output();
        let output = tokio::time::timeout(PATIENCE, output).await.expect("the command hung").unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap()),
            false => Err(format!("{arguments:?}: {}", String::from_utf8_lossy(&output.stderr))),
        }
    }

    /// Kills the process, asserts that the next start fails, and returns the error.
    pub async fn refused_start(&self) -> String {
        self.kill();
        let mut serve = tokio::process::Command::from(self.beside(&["serve"]));
        let mut child = serve.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap();
        assert_eq!(greeting, None, "it started");
        let output = child.wait_with_output().await.unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Kills the process, and empties its data folder as a new disk would. The captured log stays.
    pub fn lose_folder(&self) {
        self.kill();
        for entry in fs::read_dir(self.folder()).unwrap().map(Result::unwrap) {
            if entry.path().is_dir() {
                fs::remove_dir_all(entry.path()).unwrap();
            } else if entry.file_name() != "log" {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// The name that `hitmeter replica list` shows.
    pub fn name(&self) -> String {
        let log = self.log();
        let line = log.lines().rfind(|line| line.contains("this replica is named")).expect("a name in the log");
        serde_json::from_str::<Value>(line).unwrap()["replica"].as_str().unwrap().to_owned()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("The log of {} ends:\n{tail}", self.api.url);
        }
    }
}

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub url: String,
    key: String,
}

#[derive(Debug)]
pub struct Answer {
    /// `None` if the connection broke.
    pub status: Option<u16>,
    pub body: Value,
}

impl Answer {
    pub fn into_result(self) -> Result<Value, String> {
        match self.status {
            Some(200..300) => Ok(self.body),
            _ => Err(format!("{self:?}")),
        }
    }

    /// Whether this is a failure that a fault may cause, and that a client should retry.
    pub fn is_unavailable(&self) -> bool {
        matches!(self.status, None | Some(503))
    }
}

impl Api {
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub fn without_key(&self) -> Self {
        self.with_key("")
    }

    /// The same key, at another replica.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.request(Method::GET, path, String::new()).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.request(Method::POST, path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: &Value) {
        self.try_put(path, body).await.into_result().unwrap();
    }

    pub async fn try_put(&self, path: &str, body: &Value) -> Answer {
        self.request(Method::PUT, path, body.to_string()).await
    }

    pub async fn delete(&self, path: &str) {
        self.request(Method::DELETE, path, String::new()).await.into_result().unwrap();
    }

    /// Reads `path` as soon as the stores allow it.
    pub async fn read(&self, path: &str) -> Value {
        retrying(async || {
            let answer = self.get(path).await;
            assert!(answer.status == Some(200) || answer.is_unavailable(), "{path}: {answer:?}");
            answer.into_result()
        })
        .await
    }

    /// The value of the one sample of `/metrics` that starts with `name`.
    pub async fn metric(&self, name: &str) -> i64 {
        let metrics = self.read("/metrics").await;
        let sample = metrics.as_str().unwrap().lines().find(|line| line.starts_with(name)).unwrap();
        sample.rsplit(' ').next().unwrap().parse().unwrap()
    }

    pub async fn try_job(&self, job: &str) -> Result<(), String> {
        let run = self.post(&format!("/admin/jobs/{job}/run"), "").await.into_result()?;
        (run["status"] == "ok").then_some(()).ok_or(run.to_string())
    }

    /// Runs `job` until one run succeeds.
    pub async fn run_job(&self, job: &str) {
        retrying(async || self.try_job(job).await).await;
    }

    pub async fn request(&self, method: Method, path: &str, body: String) -> Answer {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        request =
            if self.key.is_empty() { request.header("User-Agent", BROWSER) } else { request.bearer_auth(&self.key) };
        let exchange = async {
            let response = request.body(body).send().await?;
            reqwest::Result::Ok((response.status().as_u16(), response.text().await?))
        };
        match exchange.await {
            Ok((status, text)) => {
                Answer { status: Some(status), body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
            }
            Err(error) => {
                assert!(!error.is_timeout(), "{path} hung");
                Answer { status: None, body: format!("{error:?}").into() }
            }
        }
    }
}
