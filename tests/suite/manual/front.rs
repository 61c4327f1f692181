//! A real Caddy or nginx that runs a block of the manual, on loopback only.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use regex::Regex;
use reqwest::{Certificate, Client, Method, RequestBuilder};
use tempfile::TempDir;

use super::blocks::Block;
use crate::harness::stores::{Daemon, Port, make_certificates, system_program};
use crate::harness::{BROWSER, PATIENCE};

/// Caddy would otherwise ask for a certificate, open its admin port and listen on every address.
const CADDY_OPTIONS: &str = "{\nadmin off\nauto_https off\nskip_install_trust\ndefault_bind 127.0.0.1\n}\n";
const NGINX_OPTIONS: &str = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
const NGINX_HTTP_OPTIONS: &str = "access_log off; client_body_temp_path body; proxy_temp_path proxy; \
                                  fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;";

pub struct Front {
    /// Where hitmeter's root is through it, without the final slash.
    url: String,
    client: Client,
    _daemon: Daemon,
    _folder: TempDir,
    _port: Port,
}

/// A server that is ready to be started.
struct Configured {
    command: Command,
    url: String,
}

/// The addresses at which a block looks for hitmeter.
pub fn upstreams(block: &Block) -> Vec<String> {
    let address = Regex::new(r"\d+\.\d+\.\d+\.\d+:\d+").unwrap();
    address.find_iter(&block.text).map(|found| found.as_str().to_owned()).collect()
}

pub fn is_caddy_2_6() -> bool {
    let output = Command::new(system_program("caddy")).arg("version").output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim_start_matches('v').starts_with("2.6.")
}

impl Front {
    /// `ports` are on loopback, one for each of the block's upstreams.
    pub fn start(block: &Block, ports: &[u16]) -> Self {
        let examples = upstreams(block);
        assert_eq!(examples.len(), ports.len(), "{block:?}");
        let mut block = block.clone();
        for (example, port) in examples.iter().zip(ports) {
            block = block.with(example, &format!("127.0.0.1:{port}"));
        }
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let address = format!("127.0.0.1:{}", port.number());
        let Configured { mut command, url } = match block.language.as_str() {
            "caddyfile" => caddy(block, folder.path(), &address),
            _ => nginx(block, folder.path(), &address),
        };
        command.env_clear().env("HOME", folder.path());
        let mut daemon = Daemon::spawn(&mut command, folder.path(), Signal::SIGKILL);
        daemon.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).is_ok());

        let authority = fs::read(folder.path().join("ca.crt")).ok().map(|pem| Certificate::from_pem(&pem).unwrap());
        let client = Client::builder().no_proxy().tls_certs_only(authority).user_agent(BROWSER).timeout(PATIENCE);
        // A new connection each time, so that the client has no cause to repeat a request itself.
        let client = client.pool_max_idle_per_host(0).build().unwrap();
        Self { url, client, _daemon: daemon, _folder: folder, _port: port }
    }

    pub fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }
}

fn caddy(block: Block, folder: &Path, address: &str) -> Configured {
    let url = format!("http://{address}");
    let site = block.with("stats.example.com", &url).text;
    fs::write(folder.join("Caddyfile"), format!("{CADDY_OPTIONS}{site}")).unwrap();
    let mut command = Command::new(system_program("caddy"));
    command.args(["run", "--config", "Caddyfile"]);
    Configured { command, url }
}

fn nginx(block: Block, folder: &Path, address: &str) -> Configured {
    let (server, url) = if let Some(location) = block.text.strip_prefix("location ") {
        let (prefix, _) = location.split_once("/ {").unwrap();
        (format!("server {{ listen {address};\n{}}}", block.text), format!("http://{address}{prefix}"))
    } else {
        make_certificates(folder);
        let block = block.with("listen 443", &format!("listen {address}"));
        (block.with("/etc/ssl/stats.example.com", "server").text, format!("https://{address}"))
    };
    let settings = format!("{NGINX_OPTIONS}\nhttp {{ {NGINX_HTTP_OPTIONS}\n{server}\n}}");
    fs::write(folder.join("nginx.conf"), settings).unwrap();
    let mut command = Command::new(system_program("nginx"));
    command.arg("-p").arg(folder).args(["-c", "nginx.conf"]);
    Configured { command, url }
}
