//! `hitmeter serve` with no store URLs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::command::Hitmeter;
use crate::harness::{eventually, plain_client};

const PID_FILES: [&str; 2] = ["stores/postgres/data/postmaster.pid", "stores/redis/redis.pid"];

/// A data folder whose private servers end with the test, however that ends.
pub struct DataDir(TempDir);

impl DataDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn running_stores(&self) -> Vec<Pid> {
        let pid = |file| fs::read_to_string(self.path().join(file)).ok()?.lines().next()?.parse().ok();
        PID_FILES.into_iter().filter_map(pid).map(Pid::from_raw).collect()
    }

    fn kill_stores(&self) {
        self.running_stores().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        self.kill_stores();
    }
}

pub struct Serving {
    process: Child,
    greeting: String,
}

impl Serving {
    async fn start(data: &DataDir) -> Self {
        Self::start_with_key(data, "").await
    }

    pub async fn start_with_key(data: &DataDir, admin_key: &str) -> Self {
        let mut process = Hitmeter::new("serve", data.path()).env("HITMETER_ADMIN_KEY", admin_key).spawn();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut greeting = String::new();
        while !greeting.contains("Dashboard:") {
            match lines.next_line().await.unwrap() {
                Some(line) => greeting += &(line + "\n"),
                None => panic!("{:?}", process.wait_with_output().await),
            }
        }
        Self { process, greeting }
    }

    fn after(&self, words: &str) -> Option<&str> {
        self.greeting.split_once(words)?.1.lines().next()
    }

    /// Counts a view, and gives the article's page views.
    pub async fn view(&self, key: &str) -> Value {
        let client = plain_client();
        let request = client.post(format!("{}/view/a", self.after("listening on ").unwrap())).bearer_auth(key);
        request.send().await.unwrap().json::<Value>().await.unwrap()["pv"].take()
    }

    pub async fn end(mut self, signal: Signal) -> bool {
        kill(Pid::from_raw(self.process.id().unwrap().cast_signed()), signal).unwrap();
        self.process.wait().await.unwrap().success()
    }
}

#[tokio::test]
async fn private_servers_keep_their_data_through_a_stop_and_through_kills() {
    let data = DataDir::new();
    let first = Serving::start(&data).await;
    let key = first.after("shown only this once: ").unwrap().to_owned();
    assert!(first.greeting.contains("private Postgres and Redis") && first.greeting.contains("curl "));
    assert_eq!(fs::metadata(data.path().join("stores")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(first.view(&key).await, 1);
    Hitmeter::new("site list", data.path()).run().await.succeeds().says("default");
    assert_eq!(data.running_stores().len(), 2, "a command leaves the server's stores running");
    assert!(first.end(Signal::SIGTERM).await);
    assert_eq!(data.running_stores(), []);

    let second = Serving::start(&data).await;
    assert!(!second.greeting.contains(&key));
    assert_eq!(second.view(&key).await, 2);
    second.end(Signal::SIGKILL).await;

    let third = Serving::start(&data).await;
    assert_eq!(third.view(&key).await, 3);
    third.end(Signal::SIGKILL).await;
    data.kill_stores();

    let fourth = Serving::start(&data).await;
    assert_eq!(fourth.view(&key).await, 4);
    let killed = data.running_stores();
    data.kill_stores();
    eventually("the server has started its stores again", async || {
        data.running_stores().iter().filter(|pid| !killed.contains(pid)).count() == 2
    })
    .await;
    eventually("views count again", async || fourth.view(&key).await.is_number()).await;
    assert!(fourth.end(Signal::SIGINT).await);
    assert_eq!(data.running_stores(), []);
}

#[tokio::test]
async fn a_command_says_when_it_has_made_new_stores() {
    let data = DataDir::new();
    Hitmeter::new("site list", data.path()).run().await.succeeds().says("made new, empty stores");
    assert_eq!(Hitmeter::new("site list", data.path()).run().await.succeeds().stderr, "");
}

#[tokio::test]
async fn doctor_makes_nothing_in_a_mistyped_folder() {
    let data = DataDir::new();
    for folder in [data.path(), &data.path().join("hitmetre")] {
        let outcome = Hitmeter::new("doctor", folder).env("DATABASE_URL", "").run().await;
        outcome.fails().says(&format!("there are no stores in {}:", folder.display())).says("--data-dir");
    }
    assert_eq!(fs::read_dir(data.path()).unwrap().count(), 0);
}
