//! The old spool: a file for each writer, named `INSTALLATION-SITE-WRITER.spool`, with the same frames as today's.

mod payloads;

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::ledger::spool_frame::{self, Frame};
use crate::ledger::{Spool, SpoolImport};

/// Turns the old files into segments of today's spool. A file that a kill leaves in both forms counts once, as its
/// batches keep their marks.
pub async fn convert_spool(spool: &Spool, installation: &str) -> anyhow::Result<()> {
    // A folder that cannot be read is reported when the spool is prepared.
    if old_spool_files(&spool.folder, installation).unwrap_or_default().is_empty() {
        return Ok(());
    }
    let (folder, installation) = (spool.folder.clone(), installation.to_owned());
    let mut import = SpoolImport::begin(spool).with_context(|| format!("cannot write to {}", folder.display()))?;
    let convert_all = move || {
        // Replicas may share a data folder.
        let lock = File::open(&folder)?;
        lock.lock()?;
        for path in old_spool_files(&folder, &installation)? {
            convert_file(&path, &mut import).with_context(|| format!("cannot convert {}", path.display()))?;
        }
        Ok(())
    };
    tokio::task::spawn_blocking(convert_all).await?
}

pub fn old_spool_files(folder: &Path, installation: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(&format!("{installation}-")) && name.ends_with(".spool") {
            files.push(entry.path());
        }
    }
    Ok(files)
}

/// The files that an old replica is writing or replaying.
pub(super) fn locked_spool_files(folder: &Path, installation: &str) -> io::Result<Vec<PathBuf>> {
    let files = match old_spool_files(folder, installation) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        files => files?,
    };
    // Another process of this release may be looking too, or converting.
    let lock = File::open(folder).and_then(|lock| lock.lock().map(|()| lock));
    let locked = files.into_iter().filter(|path| File::open(path).is_ok_and(|file| is_locked(&file))).collect();
    drop(lock);
    Ok(locked)
}

fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
}

fn convert_file(path: &Path, import: &mut SpoolImport) -> anyhow::Result<()> {
    let file = File::open(path)?;
    if is_locked(&file) {
        bail!("hitmeter 0.1.0 or 0.2.0 is still running on this data folder: stop it, then try again");
    }
    let (mut reader, mut header, mut is_damaged) = (BufReader::new(&file), Vec::new(), false);
    reader.by_ref().take(8).read_to_end(&mut header)?;
    let decode = match header.as_slice() {
        b"HMSPOOL\x01" => payloads::decode_version_1,
        b"HMSPOOL\x05" => payloads::decode_version_5,
        // A crash came before the file's first sync, so none of it was answered.
        _ if header.len() < 8 || header == [0; 8] => return Ok(fs::remove_file(path)?),
        _ => return set_aside(path),
    };
    let entries = std::iter::from_fn(|| {
        loop {
            match spool_frame::read(&mut reader).map(|frame| frame.and_then(|payload| decode(&payload))) {
                Ok(Frame::Whole(entry)) => return Some(Ok(entry)),
                Ok(Frame::Damaged) => is_damaged = true,
                Ok(Frame::End) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
    });
    import.add_segment(entries)?;
    if is_damaged { set_aside(path) } else { Ok(fs::remove_file(path)?) }
}

/// Puts a damaged file where `doctor` finds it and no later start does.
fn set_aside(path: &Path) -> anyhow::Result<()> {
    let kept = path.with_extension("damaged");
    tracing::error!(file = %kept.display(), "a spool file is damaged; whatever could be read of it will count");
    Ok(fs::rename(path, kept)?)
}
