//! An IP address or CIDR range in a setting.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

/// One address, or a range in CIDR form. It is serialized as the user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IpRange {
    written: String,
    network: IpNet,
}

impl IpRange {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.network.contains(&address.to_canonical())
    }
}

impl FromStr for IpRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let network = network.map_err(|_| format!("{text:?} is not a range such as 10.0.0.0/8, or an address"))?;
        Ok(Self { written: text.to_owned(), network: unmapped(network) })
    }
}

impl TryFrom<String> for IpRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<IpRange> for String {
    fn from(range: IpRange) -> Self {
        range.written
    }
}

/// Turns an IPv4-mapped range such as `::ffff:10.0.0.0/104` into IPv4, the form in which addresses are compared.
fn unmapped(network: IpNet) -> IpNet {
    match (network, network.addr().to_canonical()) {
        (IpNet::V6(_), IpAddr::V4(address)) if network.prefix_len() >= 96 => {
            Ipv4Net::new_assert(address, network.prefix_len() - 96).into()
        }
        _ => network,
    }
}
