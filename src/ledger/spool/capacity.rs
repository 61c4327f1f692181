//! The spool's limit, and what a caller is told when there is no room.

use std::io;
use std::path::Path;

use super::Spool;
use crate::error::{Code, Error};

/// Less room than this, and the next batch may not fit.
const NEARLY_FULL: u64 = 64 << 10;
/// A larger spool takes too long to replay.
const MAX_WITHOUT_A_SAVE: u64 = 256 << 20;
const SPOOL_IS_FULL: &str = "the spool is full (HITMETER_SPOOL_MIB)";
const DISK_IS_FULL: &str = "the disk of the data folder is full (HITMETER_DATA_DIR)";

/// Whether a frame must fit within the spool's limit.
#[derive(Clone, Copy, PartialEq)]
pub enum SizeLimit {
    Enforced,
    Ignored,
}

impl Spool {
    pub fn free_disk(&self) -> io::Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.folder)?;
        Ok(disk.blocks_available() as u64 * disk.fragment_size() as u64)
    }

    /// Why the next batch may not fit, if that is so.
    pub fn lack_of_room(&self) -> Option<Error> {
        lack_of_room(self.limit.saturating_sub(self.used_bytes()), self.free_disk().ok()).map(no_room)
    }

    /// The spool's size from which its sites are saved without waiting for a checkpoint.
    pub(super) fn save_threshold(&self) -> u64 {
        (self.limit / 4).min(MAX_WITHOUT_A_SAVE)
    }
}

fn no_room(cause: &str) -> Error {
    Code::SpoolFull.because(format!("Redis or Postgres is unavailable, and {cause}"))
}

fn lack_of_room(left_in_spool: u64, left_on_disk: Option<u64>) -> Option<&'static str> {
    match left_on_disk {
        _ if left_in_spool < NEARLY_FULL => Some(SPOOL_IS_FULL),
        Some(NEARLY_FULL..) => None,
        Some(_) => Some(DISK_IS_FULL),
        None => Some("the spool's folder cannot be used (HITMETER_DATA_DIR)"),
    }
}

pub fn full_spool() -> Error {
    no_room(SPOOL_IS_FULL)
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => no_room(DISK_IS_FULL),
        _ => no_room(&format!("the spool cannot be written: {}: {error}", path.display())),
    }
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
            assert!(unwritable(Path::new("spool"), &cause.into()).message.ends_with(DISK_IS_FULL), "{cause}");
        }
    }
}
