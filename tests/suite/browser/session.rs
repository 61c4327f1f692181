//! Running browsers. A start costs more than most tests, so a browser is reset and used again.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::launch::{Driver, Engine, WINDOW_SIZE, capabilities};
use crate::harness::stores::scratch_folder;
use crate::harness::{BROWSER, plain_client};

/// Sessions with the default settings that no test is using.
static IDLE: Mutex<Vec<Session>> = Mutex::new(Vec::new());

/// Runs the connections to the drivers, which outlive each test's own runtime.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

const CLEAR_FIREFOX: &str = "Services.clearData.deleteData(Ci.nsIClearDataService.CLEAR_ALL, () => arguments[0]())";

/// A WebDriver session, with its driver and its browser.
pub struct Session {
    pub engine: Engine,
    pub client: Client,
    url: String,
    _driver: Driver,
    folder: TempDir,
}

impl Session {
    pub async fn start(engine: Engine, language: &str, chromium_flags: &[&str]) -> Self {
        let folder = scratch_folder("browser");
        let driver = Driver::start(engine, folder.path()).await;
        let downloads = folder.path().join("downloads");
        fs::create_dir(&downloads).unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities(engine, &downloads, language, chromium_flags).as_object().unwrap().clone());
        let address = driver.address.clone();
        let client = RUNTIME.spawn(async move { builder.connect(&address).await });
        let client = client.await.unwrap().expect("a browser that starts");
        let id = client.session_id().await.unwrap().expect("a session");
        Self { engine, client, url: format!("{}/session/{id}", driver.address), _driver: driver, folder }
    }

    /// An idle session, or else a new one. Its user agent is ordinary, since hitmeter takes a headless one for a bot.
    pub async fn take(engine: Engine) -> Self {
        let idle = IDLE.lock().extract_if(.., |session| session.engine == engine).next();
        match idle {
            Some(session) => session,
            None => Self::start(engine, "en-US", &[&format!("--user-agent={BROWSER}")]).await,
        }
    }

    /// Resets a session that came from [`Self::take`], and keeps it for another test.
    pub fn give_back(self) {
        // This is called from `drop`, which cannot await, on a thread that already runs a runtime.
        std::thread::scope(|scope| _ = scope.spawn(|| RUNTIME.block_on(self.reset())));
        IDLE.lock().push(self);
    }

    /// Leaves one new tab, and no storage, cookie, cached file, download or log entry.
    pub async fn reset(&self) {
        let old_tabs = self.client.windows().await.unwrap();
        let new_tab = self.client.new_window(true).await.unwrap().handle;
        for tab in old_tabs {
            self.client.switch_to_window(tab).await.unwrap();
            self.client.close_window().await.unwrap();
        }
        self.client.switch_to_window(new_tab).await.unwrap();
        match self.engine {
            Engine::Chromium => {
                self.devtools("Storage.clearDataForOrigin", json!({"origin": "*", "storageTypes": "all"})).await;
                self.devtools("Network.clearBrowserCookies", json!({})).await;
                self.devtools("Network.clearBrowserCache", json!({})).await;
                self.console().await;
            }
            Engine::Firefox => {
                self.command("moz/context", json!({"context": "chrome"})).await;
                self.client.execute_async(CLEAR_FIREFOX, Vec::new()).await.unwrap();
                self.command("moz/context", json!({"context": "content"})).await;
                self.client.set_window_size(WINDOW_SIZE.0, WINDOW_SIZE.1).await.unwrap();
            }
        }
        fs::remove_dir_all(self.downloads()).unwrap();
        fs::create_dir(self.downloads()).unwrap();
        fs::write(self.log_file(), "").unwrap();
    }

    pub fn downloads(&self) -> PathBuf {
        self.folder.path().join("downloads")
    }

    /// The output of the driver and the browser.
    pub fn log_file(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    /// Chromium's console entries since the last call, each with `level`, `source` and `message`.
    pub async fn console(&self) -> Vec<Value> {
        let entries = self.command("se/log", json!({"type": "browser"})).await;
        entries.as_array().expect("log entries").clone()
    }

    /// A command of Chromium's DevTools protocol.
    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.command("goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    /// One of the browser's own additions to WebDriver.
    async fn command(&self, path: &str, body: Value) -> Value {
        let reply = plain_client().post(format!("{}/{path}", self.url)).json(&body).send().await;
        let reply = reply.expect("the driver's reply");
        let (status, mut answer) = (reply.status(), reply.json::<Value>().await.expect("JSON"));
        assert!(status.is_success(), "{path} {body}: {answer}");
        answer["value"].take()
    }
}
