use std::net::IpAddr;
use std::path::Path;

use anyhow::Context;
use maxminddb::{PathElement, Reader};

/// Where the makers of `.mmdb` files put a country's code: MaxMind, DB-IP and IP2Location, then
/// the two flat layouts of IPinfo and others.
const CODE_PATHS: [&[&str]; 4] =
    [&["country", "iso_code"], &["country_code"], &["country"], &["registered_country", "iso_code"]];

pub struct Countries(Option<Reader<Vec<u8>>>);

impl Countries {
    pub fn open(file: Option<&Path>) -> anyhow::Result<Self> {
        let open = |file: &Path| {
            Reader::open_readfile(file)
                .with_context(|| format!("set HITMETER_GEOIP_DB to an .mmdb file; cannot read {}", file.display()))
        };
        Ok(Self(file.map(open).transpose()?))
    }

    /// The ISO 3166 code.
    pub fn of(&self, address: IpAddr) -> Option<String> {
        let record = self.0.as_ref()?.lookup(address).ok()?;
        CODE_PATHS.iter().find_map(|keys| {
            let path: Vec<PathElement> = keys.iter().map(|key| PathElement::Key(key)).collect();
            let code: &str = record.decode_path(&path).ok()??;
            (code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then(|| code.to_ascii_uppercase())
        })
    }
}
