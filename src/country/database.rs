//! One MaxMind DB file, in memory.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, bail};
use foldhash::HashSet;
use maxminddb::{LookupResult, MaxMindDbError, PathElement, Reader, WithinOptions};
use serde::Serialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

/// Where a record may have its country code. MaxMind, DB-IP and IP2Location use the first path, and IPinfo and
/// others use the next two. The last is the country in which the network is registered.
const CODE_PATHS: [&[&str]; 4] =
    [&["country", "iso_code"], &["country_code"], &["country"], &["registered_country", "iso_code"]];
const DB_IP_CREDIT: Credit = Credit { text: "IP Geolocation by DB-IP", url: "https://db-ip.com" };
const DAMAGED: &str = "it is damaged";

/// A link that the database's licence asks for on pages that show its results.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Credit {
    pub text: &'static str,
    pub url: &'static str,
}

pub struct CountryDatabase(Reader<Vec<u8>>);

type Record<'a> = LookupResult<'a, Vec<u8>>;

impl CountryDatabase {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        Self::parse(std::fs::read(file)?)
    }

    pub fn parse(bytes: Vec<u8>) -> anyhow::Result<Self> {
        Reader::from_source(bytes).map(Self).context("it is not an .mmdb file, or not all of one")
    }

    /// The database type from the file's metadata, such as `DBIP-Country-Lite`.
    pub fn kind(&self) -> &str {
        &self.0.metadata().database_type
    }

    pub fn credit(&self) -> Option<Credit> {
        let names_db_ip = |text: &str| text.to_ascii_lowercase().replace('-', "").contains("dbip");
        let mut descriptions = self.0.metadata().description.values();
        (names_db_ip(self.kind()) || descriptions.any(|text| names_db_ip(text))).then_some(DB_IP_CREDIT)
    }

    pub fn country_of(&self, address: IpAddr) -> Option<String> {
        country_code(&self.0.lookup(address).ok()?)
    }

    /// Fails if no record has a country. This is quick for a good file, as it stops at the first country.
    pub fn check_has_countries(&self) -> anyhow::Result<()> {
        for record in self.records()? {
            if country_code(&record.context(DAMAGED)?).is_some() {
                return Ok(());
            }
        }
        bail!("it has no countries: its type is {:?}", self.kind())
    }

    /// Decodes every record that a lookup can reach. `Reader::verify` is not used: it refuses some files that work.
    pub fn check_every_record(&self) -> anyhow::Result<()> {
        let mut checked = HashSet::default();
        for record in self.records()? {
            let record = record.context(DAMAGED)?;
            if checked.insert(record.offset()) {
                record.decode::<IgnoredAny>().context(DAMAGED)?;
            }
        }
        Ok(())
    }

    fn records(&self) -> anyhow::Result<impl Iterator<Item = Result<Record<'_>, MaxMindDbError>>> {
        let networks = self.0.networks(WithinOptions::default().include_networks_without_data()).context(DAMAGED)?;
        // A tree has one leaf more than it has nodes. Damage that joins branches could make the walk endless.
        Ok(networks.take(self.0.metadata().node_count as usize + 1))
    }
}

fn country_code(record: &Record) -> Option<String> {
    CODE_PATHS.iter().find_map(|keys| {
        let path: Vec<PathElement> = keys.iter().map(|key| PathElement::Key(key)).collect();
        let code: &str = record.decode_path(&path).ok()??;
        (code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then(|| code.to_ascii_uppercase())
    })
}
