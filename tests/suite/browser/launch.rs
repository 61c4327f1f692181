//! Starts a headless Chromium or Firefox that can reach loopback only.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, Uid};
use regex::Regex;
use serde_json::{Value, json};

use crate::harness::retrying;
use crate::harness::stores::{Port, Watchdog};

pub const WINDOW_SIZE: (u32, u32) = (1280, 900);

const CHROMIUM_FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Chromium,
    Firefox,
}

/// Leads a process group, so that the browser ends with it even when a test panics.
pub struct Driver {
    process: Child,
    pub address: String,
    _port: Port,
    _watchdog: Watchdog,
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.process.id().cast_signed()), Signal::SIGKILL);
        let _ = self.process.wait();
    }
}

impl Driver {
    /// All that it and its browser write goes into `folder`, and their output into `folder/log`.
    pub async fn start(engine: Engine, folder: &Path) -> Self {
        // Left to choose, chromedriver takes a port that is free for IPv6, and fails if IPv4's is not.
        let port = Port::reserve();
        let (program, arguments): (&str, &[&str]) = match engine {
            Engine::Chromium => ("chromedriver", &[]),
            Engine::Firefox => ("geckodriver", &["--websocket-port=0", "--allow-system-access"]),
        };
        let log = File::options().create(true).append(true).open(folder.join("log")).expect("a log file");
        let process = Command::new(program)
            .arg(format!("--port={}", port.number()))
            .args(arguments)
            .env("TMPDIR", folder)
            // Far from any site's zone, as the dashboard must not depend on the browser's.
            .env("TZ", "Pacific/Pago_Pago")
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{program}, which scripts/test installs: {error}"));
        let watchdog = Watchdog::stopping(Pid::from_raw(-process.id().cast_signed()), Signal::SIGKILL, folder);
        let mut driver = Self { process, address: String::new(), _port: port, _watchdog: watchdog };
        let listening = Regex::new(r"(?:successfully on port |Listening on 127.0.0.1:)(\d+)[.\n]").unwrap();
        driver.address = retrying(async || {
            let log = fs::read_to_string(folder.join("log")).unwrap();
            let port = listening.captures(&log).ok_or_else(|| format!("{program} does not listen: {log}"))?;
            Ok(format!("http://127.0.0.1:{}", &port[1]))
        })
        .await;
        driver
    }
}

/// `flags` are for Chromium alone. Downloads go into `downloads`.
pub fn capabilities(engine: Engine, downloads: &Path, language: &str, flags: &[&str]) -> Value {
    let (width, height) = WINDOW_SIZE;
    let size = format!("--window-size={width},{height}");
    let mut flags = [&CHROMIUM_FLAGS[..], flags, &[&size]].concat();
    if Uid::effective().is_root() {
        flags.push("--no-sandbox");
    }
    let mut capabilities = match engine {
        Engine::Chromium => json!({
            "goog:loggingPrefs": {"browser": "ALL"},
            "goog:chromeOptions": {
                "args": flags,
                "prefs": {"download.default_directory": downloads, "intl.accept_languages": language},
            },
        }),
        Engine::Firefox => json!({"moz:firefoxOptions": {
            "args": ["-headless", format!("-width={width}"), format!("-height={height}")],
            "prefs": {
                "browser.download.dir": downloads,
                "browser.download.folderList": 2,
                "browser.download.alwaysOpenPanel": false,
                "intl.accept_languages": language,
                "network.dns.disabled": true,
                "network.proxy.type": 0,
            },
        }}),
    };
    capabilities["pageLoadStrategy"] = "eager".into();
    capabilities["unhandledPromptBehavior"] = "ignore".into();
    capabilities
}
