//! `hitmeter backup` and `hitmeter restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::HumanBytes;
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use super::terminal::eprintln;
use crate::import::source;
use crate::server::Backend;
use crate::server::config::StoreConfig;
use crate::stores::backup;
use crate::text::pluralize;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// A file that is there is replaced once the new one is whole; - for standard output
    file: PathBuf,
    #[command(flatten)]
    stores: StoreConfig,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `hitmeter backup` made; - for standard input, which is first copied to the data folder
    file: PathBuf,
    /// Replace the data that the database has, for good
    ///
    /// This is needed if the database has figures, or more sites, counters or keys than a first start makes.
    #[arg(long, visible_alias = "force")]
    replace: bool,
    #[command(flatten)]
    stores: StoreConfig,
}

pub(super) async fn back_up(args: BackupArgs) -> anyhow::Result<()> {
    Backend::require_installation(&args.stores).await?;
    let path = &args.file;
    let cannot_write = || format!("cannot write to {}", path.display());
    // A device or a pipe must be written to, and not replaced.
    let stream = match path.metadata() {
        _ if path == "-" => Some(File::from(io::stdout().as_fd().try_clone_to_owned()?)),
        Ok(found) if !found.is_file() => Some(File::create(path).with_context(cannot_write)?),
        _ => None,
    };
    if let Some(stream) = stream {
        ensure!(!stream.is_terminal(), "a backup is not text: give a file, or send it to one");
        return Backend::with(&args.stores, async |backend| backend.back_up(stream).await).await;
    }
    // A link, such as /dev/stdout, is followed. The temporary file is readable by its owner alone.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().with_context(cannot_write)?;
    let temporary = NamedTempFile::with_prefix_in(".hitmeter-backup-", folder).with_context(cannot_write)?;
    Backend::with(&args.stores, async |backend| backend.back_up(temporary.as_file()).await).await?;
    temporary.as_file().sync_all().with_context(cannot_write)?;
    let size = temporary.persist(&path).with_context(cannot_write)?.metadata()?.len();
    File::open(folder)?.sync_all()?;
    eprintln!("wrote {} to {}", HumanBytes(size), path.display());
    Ok(())
}

pub(super) async fn restore(args: RestoreArgs) -> anyhow::Result<()> {
    let started = chrono::Utc::now();
    let cannot_restore = || format!("cannot restore {}", source::name(&args.file));
    let mut made_at = None;
    let read = async {
        let (path, stores) = (args.file.clone(), args.stores.clone());
        let (file, header) = spawn_blocking(move || verified(&path, &stores)).await?.with_context(cannot_restore)?;
        made_at = Some(header.made_at);
        Ok(file)
    };
    let sites =
        Backend::with(&args.stores, async |backend| backend.restore(&args.stores, read, args.replace, started).await)
            .await?;
    let made_at = made_at.unwrap_or_default().format("%F %T UTC");
    eprintln!("restored {} as of {made_at}", pluralize(sites.len() as u64, "site"));
    Ok(())
}

fn verified(path: &Path, stores: &StoreConfig) -> anyhow::Result<(File, backup::Header)> {
    let mut file = readable_twice(path, stores)?;
    let header = backup::verify(&file)?;
    file.rewind()?;
    Ok((file, header))
}

/// A stream is copied to a temporary file.
fn readable_twice(path: &Path, stores: &StoreConfig) -> anyhow::Result<File> {
    if source::is_file(path) {
        return Ok(File::open(path)?);
    }
    let (mut stream, mut copy) = (source::raw(path)?, stores.temporary_file()?);
    io::copy(&mut stream, &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}
