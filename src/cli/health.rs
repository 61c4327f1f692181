//! `hitmeter health`: a health check for container images that have no curl.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::terminal::println;
use crate::server::config::{DEFAULT_LISTEN, listen_address};

#[derive(clap::Args)]
pub struct Args {
    /// Address and port that the server listens on
    #[arg(long, env = "HITMETER_LISTEN", default_value = DEFAULT_LISTEN, value_parser = listen_address)]
    listen: SocketAddr,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let url = format!("http://{}/readyz", reachable(args.listen));
    // Loads no root certificates: this is plain HTTP, and a small image may have none.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(10)).build()?;
    let response = client.get(&url).send().await.with_context(|| format!("no answer from {url}"))?;
    let ready = response.status().is_success();
    println!("{}", response.text().await?);
    ensure!(ready, "the server is not ready");
    Ok(())
}

/// The address at which to reach a listener. A wildcard address becomes loopback.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
