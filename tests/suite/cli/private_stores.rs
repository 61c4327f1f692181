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
use crate::harness::{ADMIN_KEY, TestApp, eventually, plain_client};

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

    async fn ask_redis<T: redis::FromRedisValue>(&self, words: &[&str]) -> redis::RedisResult<T> {
        let client = redis::Client::open(format!("redis+unix://{}/stores/redis/redis.sock", self.path().display()))?;
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut client.get_multiplexed_async_connection().await?).await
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
        Self::of(Hitmeter::new("serve", data.path()).env("HITMETER_ADMIN_KEY", admin_key)).await
    }

    pub async fn of(serve: Hitmeter) -> Self {
        let mut process = serve.spawn();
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

    pub fn after(&self, words: &str) -> Option<&str> {
        self.greeting.split_once(words)?.1.lines().next()
    }

    /// Counts a view, and gives the article's page views.
    pub async fn view(&self, key: &str) -> Value {
        self.call("POST", "/view/a", key).await["pv"].take()
    }

    pub async fn call(&self, method: &str, path: &str, key: &str) -> Value {
        let url = format!("{}{path}", self.after("listening on ").unwrap());
        let request = plain_client().request(method.parse().unwrap(), url).bearer_auth(key);
        request.send().await.unwrap().json().await.unwrap()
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
async fn only_init_and_serve_make_stores() {
    let (data, app) = (DataDir::new(), TestApp::start().await);
    Hitmeter::beside(&app, "backup made").run().await.succeeds();
    let restore = format!("restore {}/made", app.data_dir().display());
    let commands = [
        "site list",
        "key list",
        "import -",
        "export out",
        "article list",
        "counter list",
        "doctor",
        "backup -",
        &restore,
    ];
    for folder in [data.path(), &data.path().join("hitmetre")] {
        for words in commands {
            let refusal = Hitmeter::new(words, folder).env("DATABASE_URL", "").run().await.fails();
            let refusal = refusal.says(&format!("there are no stores in {}:", folder.display()));
            refusal.says("HITMETER_DATA_DIR").says("DATABASE_URL and REDIS_URL").says("`hitmeter init`");
        }
    }
    assert_eq!(fs::read_dir(data.path()).unwrap().count(), 0);

    Hitmeter::new("init", data.path()).run().await.succeeds().says("made private stores");
    Hitmeter::new("site set blog", data.path()).run().await.succeeds();
    Hitmeter::new("init", data.path()).run().await.succeeds().says("are ready");
    Hitmeter::new("site list", data.path()).run().await.succeeds().says("blog");
    assert_eq!(data.running_stores(), []);

    // The folder's private stores are left from a trial. The server has used external stores since.
    fs::copy(app.data_dir().join("last-known.json"), data.path().join("last-known.json")).unwrap();
    Hitmeter::new("site list", data.path()).run().await.fails().says("did not use the private stores");
    assert!(Serving::start(&data).await.end(Signal::SIGTERM).await);
    Hitmeter::new("site list", data.path()).run().await.succeeds();
}

#[tokio::test]
async fn a_first_start_outlasts_a_redis_that_stalls_or_hangs_up() {
    let data = DataDir::new();
    Hitmeter::new("init", data.path()).run().await.succeeds();
    // This command keeps the stores running while it waits for its input.
    let mut waiting = Hitmeter::new("article import -", data.path()).spawn();
    eventually("Redis is up", async || data.ask_redis::<String>(&["PING"]).await.is_ok()).await;
    data.ask_redis::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]).await.unwrap();
    let serving = Serving::start_with_key(&data, ADMIN_KEY).await;
    data.ask_redis::<()>(&["CLIENT", "UNPAUSE"]).await.unwrap();
    eventually("views count", async || serving.view(ADMIN_KEY).await.is_number()).await;
    waiting.kill().await.unwrap();
    assert!(serving.end(Signal::SIGTERM).await);
}

#[tokio::test]
async fn the_private_redis_has_a_limit_past_which_events_wait_in_the_spool() {
    let data = DataDir::new();
    let limit = async || data.ask_redis::<(String, u64)>(&["CONFIG", "GET", "maxmemory"]).await.unwrap().1;
    let serving = Serving::start_with_key(&data, ADMIN_KEY).await;
    assert!(limit().await > 0);
    assert_eq!(serving.view(ADMIN_KEY).await, 1);
    Hitmeter::new("site list", data.path()).env("HITMETER_REDIS_MIB", "8").run().await.succeeds();
    assert_eq!(limit().await, 8 << 20);

    data.ask_redis::<()>(&["SETRANGE", "filler", "9000000", "x"]).await.unwrap();
    assert_eq!(serving.call("POST", "/view/a", ADMIN_KEY).await["status"], "queued");
    data.ask_redis::<()>(&["DEL", "filler"]).await.unwrap();
    eventually("the view counts", async || serving.call("GET", "/view/a", ADMIN_KEY).await["pv"] == 2).await;
    assert!(serving.end(Signal::SIGTERM).await);
}
