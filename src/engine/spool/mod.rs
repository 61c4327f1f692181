//! Batches that wait on disk for Redis. A segment is one file of one writer's batches, in order.
//! Its writer holds a lock on it, so any unlocked segment is ready to be replayed, whether it was
//! closed or its process died.

mod catch_up;
mod earlier;
mod entry;
mod frame;
mod replay;
mod size;
mod stored;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use chrono::Utc;
use tokio::sync::Notify;

use self::size::Size;
use super::batch::Batch;
use crate::error::{Code, Error, Result};

const EXTENSION: &str = "spool";
/// Less room than this, and the next batch may not fit.
const NEARLY_FULL: u64 = 64 << 10;
const SPOOL_IS_FULL: &str = "the spool is full (HITMETER_SPOOL_MIB)";
const DISK_IS_FULL: &str = "the disk of the data folder is full (HITMETER_DATA_DIR)";

pub struct Spool {
    pub folder: PathBuf,
    pub limit: u64,
    installation: String,
    size: Size,
    closed_segment: Notify,
}

pub(super) struct Segment(File);

impl Spool {
    pub fn new(data_dir: &Path, limit: u64, installation: &str) -> Self {
        Self {
            folder: data_dir.join("spool"),
            limit,
            installation: installation.to_owned(),
            size: Size::default(),
            closed_segment: Notify::new(),
        }
    }

    /// Makes the folder, shows that it can be written, and measures it.
    pub fn prepare(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        tempfile::tempfile_in(&self.folder)?;
        self.segments().map(drop)
    }

    pub fn bytes(&self) -> u64 {
        self.size.bytes()
    }

    pub fn free_disk(&self) -> io::Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.folder)?;
        Ok(disk.blocks_available() as u64 * disk.fragment_size() as u64)
    }

    /// Why the next batch may not fit, if that is so.
    pub fn lack_of_room(&self) -> Option<&'static str> {
        lack_of_room(self.limit.saturating_sub(self.bytes()), self.free_disk().ok())
    }

    /// Files that will never be replayed: damaged ones, and those of another database.
    pub fn strays(&self) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        Ok(paths.into_iter().filter(|path| !self.is_segment(path)).collect())
    }

    /// Returns once the batch is on disk. After an error the segment must not be used again.
    pub(super) async fn append(&self, segment: &mut Option<Segment>, batch: &Batch) -> Result<()> {
        let frame = entry::encode(Utc::now().timestamp_micros(), batch).map_err(Error::internal)?;
        let length = if segment.is_some() { frame.len() } else { frame::HEADER.len() + frame.len() };
        let _room = self.size.reserve(length as u64, self.limit).ok_or_else(|| no_room(SPOOL_IS_FULL))?;
        let name = format!("{}-{}-{}.{EXTENSION}", self.installation, batch.site, batch.mark.id.simple());
        let (folder, file) = (self.folder.clone(), segment.take());
        let appended = blocking(move || match file {
            Some(Segment(file)) => append(&file, &frame).map(|()| file),
            None => create(&folder, &name, &frame),
        });
        *segment = Some(Segment(appended.await.map_err(unwritable)?));
        Ok(())
    }

    pub(super) fn wake_replay(&self) {
        self.closed_segment.notify_one();
    }

    /// This installation's segments, oldest first. Also renews the spool's size.
    fn segments(&self) -> io::Result<Vec<PathBuf>> {
        let mut found: Vec<(fs::Metadata, PathBuf)> = Vec::new();
        self.size.renew(|| {
            found = fs::read_dir(&self.folder)?
                .flatten()
                .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())))
                .filter(|(_, path)| self.is_segment(path))
                .collect();
            Ok(found.iter().map(|(metadata, _)| metadata.len()).sum())
        })?;
        found.sort_by_key(|(metadata, _)| metadata.modified().ok());
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }

    fn is_segment(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&self.installation) && path.extension().is_some_and(|extension| extension == EXTENSION)
    }
}

pub fn no_room(cause: &str) -> Error {
    Code::SpoolFull.because(format!("Redis is unavailable, and {cause}"))
}

fn lack_of_room(left_in_spool: u64, left_on_disk: Option<u64>) -> Option<&'static str> {
    match left_on_disk {
        _ if left_in_spool < NEARLY_FULL => Some(SPOOL_IS_FULL),
        Some(NEARLY_FULL..) => None,
        Some(_) => Some(DISK_IS_FULL),
        None => Some("the spool's folder cannot be used (HITMETER_DATA_DIR)"),
    }
}

fn unwritable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => no_room(DISK_IS_FULL),
        _ => no_room(&format!("the spool cannot be written: {error}")),
    }
}

/// The file gets its name only once it is locked, or a replay could take it for a finished one.
fn create(folder: &Path, name: &str, frame: &[u8]) -> io::Result<File> {
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.as_file().lock()?;
    append(draft.as_file(), &[frame::HEADER, frame].concat())?;
    let file = draft.persist(folder.join(name))?;
    File::open(folder)?.sync_all()?;
    Ok(file)
}

fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(bytes).and_then(|()| file.sync_data()).inspect_err(|_| {
        // The batch is about to be refused, so it must not be replayed.
        let _ = file.set_len(length);
    })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

#[cfg(test)]
mod tests {
    use nix::errno::Errno;

    use super::*;

    #[test]
    fn a_full_disk_is_not_called_a_full_spool() {
        const PLENTY: u64 = 1 << 30;
        assert_eq!(lack_of_room(PLENTY, Some(PLENTY)), None);
        assert_eq!(lack_of_room(0, Some(PLENTY)), Some(SPOOL_IS_FULL));
        assert_eq!(lack_of_room(PLENTY, Some(0)), Some(DISK_IS_FULL));
        for cause in [Errno::ENOSPC, Errno::EDQUOT] {
            assert!(unwritable(cause.into()).message.ends_with(DISK_IS_FULL), "{cause}");
        }
    }
}
