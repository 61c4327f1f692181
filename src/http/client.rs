//! Which address a request comes from.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Once;

use axum::http::{HeaderMap, HeaderName};
use ipnet::{IpNet, Ipv4Net};

use super::forwarded::hops;

#[derive(Clone, Debug)]
pub struct TrustedProxies(Vec<IpNet>);

impl TrustedProxies {
    fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }
}

impl FromStr for TrustedProxies {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        if list.trim().eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        let network = |text: &str| {
            let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            network
                .map(unmapped)
                .map_err(|_| format!("{text:?} is not a range such as 10.0.0.0/8, an address, or `none`"))
        };
        list.split([',', ' ']).filter(|text| !text.is_empty()).map(network).collect::<Result<_, _>>().map(Self)
    }
}

/// Addresses are compared in canonical form, so a range of IPv4-mapped ones must be too.
fn unmapped(network: IpNet) -> IpNet {
    match (network, network.addr().to_canonical()) {
        (IpNet::V6(_), IpAddr::V4(address)) if network.prefix_len() >= 96 => {
            Ipv4Net::new_assert(address, network.prefix_len() - 96).into()
        }
        _ => network,
    }
}

pub struct ClientFinder {
    proxies: TrustedProxies,
    header: HeaderName,
    warned: Once,
}

impl ClientFinder {
    pub fn new(proxies: TrustedProxies, header: HeaderName) -> Self {
        Self { proxies, header, warned: Once::new() }
    }

    /// The nearest hop that is not a trusted proxy.
    pub fn find(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let mut client = peer.to_canonical();
        for hop in headers.get_all(&self.header).iter().rev().flat_map(|line| hops(line.as_bytes())) {
            match hop {
                Some(hop) if self.proxies.contains(client) => client = hop,
                _ => break,
            }
        }
        if !self.warned.is_completed()
            && !self.proxies.contains(peer.to_canonical())
            && headers.contains_key(&self.header)
        {
            self.warned.call_once(|| {
                tracing::warn!(
                    "a peer that is not trusted sent {}, which is ignored; if it is your reverse proxy, add it to \
                     HITMETER_TRUSTED_PROXIES, or all visitors will share its address",
                    self.header
                );
            });
        }
        client
    }
}

/// What one subscriber controls: an IPv4 address, or an IPv6 /64.
pub fn network_of(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64),
    }
}
