//! A headless Chromium of the test's own, driven through chromedriver.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, Uid};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::becomes;
use crate::harness::{BROWSER, PATIENCE, eventually};

const FLAGS: [&str; 8] = [
    "--headless",
    "--window-size=1280,900",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

/// Leads a process group, so that the browser ends with it even when a test panics.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.0.id() as i32), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

impl Driver {
    /// Also gives its address.
    async fn start(folder: &TempDir) -> (Self, String) {
        let output = folder.path().join("chromedriver.log");
        let child = Command::new("chromedriver")
            .arg("--port=0")
            .env("TMPDIR", folder.path())
            // Far from any site's zone, as the dashboard must not depend on the browser's.
            .env("TZ", "Pacific/Pago_Pago")
            .stdout(File::create(&output).expect("a log file"))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("chromedriver on PATH (Debian: chromium-driver)");
        let driver = Self(child);
        let port = || {
            let log = fs::read_to_string(&output).ok()?;
            let (_, rest) = log.split_once("successfully on port ")?;
            Some(rest.split_once('.')?.0.to_owned())
        };
        eventually("chromedriver listens", async || port().is_some()).await;
        (driver, format!("http://127.0.0.1:{}", port().unwrap()))
    }
}

pub struct Browser {
    client: Client,
    session: String,
    _driver: Driver,
    folder: TempDir,
}

impl Browser {
    /// Has an ordinary user agent, since hitmeter takes a headless one for a bot.
    pub async fn start() -> Self {
        Self::with_flags(&[&format!("--user-agent={BROWSER}")]).await
    }

    pub async fn with_flags(more: &[&str]) -> Self {
        let folder = TempDir::new().expect("a folder for the browser");
        let (driver, address) = Driver::start(&folder).await;
        let mut flags = [&FLAGS[..], more].concat();
        if Uid::effective().is_root() {
            flags.push("--no-sandbox");
        }
        let capabilities = json!({
            "goog:loggingPrefs": {"browser": "ALL"},
            "goog:chromeOptions": {
                "args": flags,
                "prefs": {"download.default_directory": folder.path()},
            },
        });
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(capabilities.as_object().unwrap().clone())
            .connect(&address)
            .await
            .expect("a Chromium that starts");
        let id = client.session_id().await.unwrap().expect("a session");
        Self { client, session: format!("{address}/session/{id}"), _driver: driver, folder }
    }

    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.expect("a page that loads");
    }

    pub async fn back(&self) {
        self.client.back().await.expect("a page to go back to");
    }

    pub async fn reload(&self) {
        self.client.refresh().await.expect("a page that reloads");
    }

    /// Runs the body of a function in the page. A promise is awaited.
    pub async fn run(&self, script: &str) -> Value {
        let result = self.client.execute(script, Vec::new()).await;
        result.unwrap_or_else(|error| panic!("{script}: {error}"))
    }

    pub async fn until(&self, expression: &str, expected: Value) {
        let script = format!("return {expression}");
        becomes(expression, expected, async || {
            // The page may be between two documents.
            let result = self.client.execute(&script, Vec::new()).await;
            result.unwrap_or_else(|error| json!({"failed": error.to_string()}))
        })
        .await;
    }

    /// Waits until the visible elements that match hold exactly these texts.
    pub async fn sees(&self, selector: &str, texts: &[&str]) {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let visible = "filter((element) => element.checkVisibility())";
        let text = r"map((element) => element.innerText.replace(/\s+/g, ' ').trim())";
        self.until(&format!("{all}.{visible}.{text}"), json!(texts)).await;
    }

    async fn find(&self, selector: &str) -> Element {
        let wait = self.client.wait().at_most(PATIENCE);
        let found = wait.for_element(Locator::Css(selector)).await;
        found.unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    /// Tries again if a refresh replaces the element between finding and clicking it.
    pub async fn click(&self, selector: &str) {
        becomes(selector, Ok(()), async || {
            let clicked = self.find(selector).await.click().await;
            clicked.map_err(|error| error.to_string())
        })
        .await;
    }

    pub async fn press(&self, selector: &str, keys: &str) {
        let typed = self.find(selector).await.send_keys(keys).await;
        typed.unwrap_or_else(|error| panic!("{selector}: {error}"));
    }

    pub async fn downloaded(&self, name: &str) -> String {
        let path: PathBuf = self.folder.path().join(name);
        let saved = async || fs::metadata(&path).is_ok_and(|file| file.len() > 0);
        eventually(&format!("{name} is saved"), saved).await;
        fs::read_to_string(&path).expect("a text file")
    }

    /// The console's entries since the last call, each with `level`, `source` and `message`.
    pub async fn console(&self) -> Vec<Value> {
        let entries = self.command("se/log", json!({"type": "browser"})).await;
        entries.as_array().expect("log entries").clone()
    }

    /// No exception and no breach of the content security policy. A refused request is no fault.
    pub async fn assert_no_errors(&self) {
        let mut errors = self.console().await;
        errors.retain(|entry| entry["level"] == "SEVERE" && entry["source"] != "network");
        assert!(errors.is_empty(), "{errors:#?}");
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        let call = json!({"cmd": command, "params": parameters});
        self.command("goog/cdp/execute", call).await
    }

    /// Chromium's own additions to WebDriver.
    async fn command(&self, path: &str, body: Value) -> Value {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let request = client.build().unwrap().post(format!("{}/{path}", self.session));
        let reply = request.json(&body).send().await.expect("chromedriver's reply");
        let reply = reply.error_for_status().expect("a command that works");
        reply.json::<Value>().await.expect("JSON")["value"].take()
    }
}
