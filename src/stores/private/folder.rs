//! The folders of the private stores.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

/// A folder that only its owner can enter, held open.
pub struct PrivateFolder {
    pub path: PathBuf,
    /// Inherited by child processes.
    descriptor: OwnedFd,
}

impl PrivateFolder {
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        Ok(Self { path: path.to_owned(), descriptor: open(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY, Mode::empty())? })
    }

    /// A path to the folder for this process and its children. On Linux it goes through the descriptor:
    /// that is short enough for a socket's address however deep the folder lies, and lets a server
    /// that has given up root into its folder, though not into the ones above.
    pub fn short_path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.descriptor.as_raw_fd()).into()
        } else {
            self.path.clone()
        }
    }
}
