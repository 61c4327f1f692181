//! Which address a request comes from.

use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Once;

use axum::http::{HeaderMap, HeaderName};

use super::forwarded::hops;
use crate::ip_range::IpRange;

#[derive(Clone, Debug)]
pub struct TrustedProxies(Vec<IpRange>);

impl TrustedProxies {
    fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|range| range.contains(address))
    }
}

impl FromStr for TrustedProxies {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        if list.trim().eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        let range = |text: &str| {
            text.parse().map_err(|_| format!("{text:?} is not a range such as 10.0.0.0/8, an address, or `none`"))
        };
        list.split([',', ' ']).filter(|text| !text.is_empty()).map(range).collect::<Result<_, _>>().map(Self)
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

/// The network that one subscriber controls: an IPv4 address, or an IPv6 /64.
pub fn network_of(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64),
    }
}
