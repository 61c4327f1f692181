//! `hitmeter geoip`: downloads and installs a country database. It needs neither Redis nor Postgres, because running
//! servers watch the file.

mod download;

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use super::terminal::println;
use crate::country::{self, CountryDatabase};
use crate::server::config::data_dir_or_default;
use crate::time::Clock;

const DB_IP_URL: &str = "https://download.db-ip.com/free/dbip-country-lite-{month}.mmdb.gz";
const GZIP_START: [u8; 2] = [0x1f, 0x8b];
const MAX_UNPACKED_MIB: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Fetch DB-IP's free country database; a running server takes it up by itself
    ///
    /// The old file stays, and the command fails, if the download is damaged, has no countries, is over 64 MiB, unpacks
    /// to over 256 MiB, or takes too long.
    Update(Update),
}

#[derive(clap::Args)]
struct Update {
    /// A country or city .mmdb file, plain or gzipped; {month} is this month as YYYY-MM, or after a 404 the one before
    #[arg(long, env = "HITMETER_GEOIP_URL", default_value = DB_IP_URL, hide_env_values = true)]
    url: String,
    /// The file to replace [default: countries.mmdb in the data folder]
    ///
    /// Its folder must be writable. In a container, mount the folder and not the file.
    #[arg(long, env = "HITMETER_GEOIP_DB")]
    geoip_db: Option<PathBuf>,
    /// The server's data folder [default: the platform's data folder]
    #[arg(long, env = "HITMETER_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// Seconds that a download may take
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout_seconds: u64,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Action::Update(update) = args.action;
    let file = country::database_file(update.geoip_db.as_deref(), &data_dir_or_default(update.data_dir)?);
    let today = Clock::system().now().date_naive();
    let download = download::newest(&update.url, today, Duration::from_secs(update.timeout_seconds)).await?;

    let refusal = || format!("{} is refused, and nothing has changed", download.source);
    let bytes = unpacked(download.body).with_context(refusal)?;
    let database = checked(&bytes).with_context(refusal)?;
    replace(&file, &bytes).with_context(|| {
        format!("set HITMETER_DATA_DIR or HITMETER_GEOIP_DB to a writable place; cannot write {}", file.display())
    })?;

    println!("Saved {} from {} as {}", database.kind().escape_debug(), download.source, file.display());
    if let Some(credit) = database.credit() {
        println!("{} ({})", credit.text, credit.url);
        println!("Its licence, CC BY 4.0, asks for that link on pages that show its countries. The dashboard has it.");
    }
    Ok(())
}

fn unpacked(body: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    if !body.starts_with(&GZIP_START) {
        return Ok(body);
    }
    let limit = MAX_UNPACKED_MIB << 20;
    let mut bytes = Vec::new();
    let mut unpacking = MultiGzDecoder::new(body.as_slice()).take(limit as u64 + 1);
    unpacking.read_to_end(&mut bytes).context("its gzip is damaged or cut short")?;
    ensure!(bytes.len() <= limit, "it unpacks to more than {MAX_UNPACKED_MIB} MiB");
    Ok(bytes)
}

fn checked(bytes: &[u8]) -> anyhow::Result<CountryDatabase> {
    // Proxies and captive portals can answer with status 200 and a page of their own.
    ensure!(!bytes.trim_ascii_start().starts_with(b"<"), "it is an HTML page, not a database");
    let database = CountryDatabase::parse(bytes.to_vec())?;
    database.check_every_record()?;
    database.check_has_countries()?;
    Ok(database)
}

/// Replaces the file by an atomic rename, so that a server reads either the old file or all of the new one.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mut new = NamedTempFile::new_in(folder)?;
    new.write_all(bytes)?;
    // The server may run as another user.
    new.as_file().set_permissions(Permissions::from_mode(0o644))?;
    new.as_file().sync_all()?;
    new.persist(&file)?;
    Ok(())
}
