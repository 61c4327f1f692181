//! Temporary folders for the servers' data.

use nix::sys::statvfs::statvfs;
use tempfile::TempDir;

const SHARED_MEMORY: &str = "/dev/shm";
/// Several times what the suite needs. A container's default of 64 MiB is too little.
const LEAST_FREE_BYTES: u128 = 4 << 30;

/// In memory where the machine has room, so that no test waits for a disk. Tests kill processes and never the
/// machine, so they cannot tell the difference.
pub fn scratch_folder(name: &str) -> TempDir {
    let free_bytes = statvfs(SHARED_MEMORY)
        .map_or(0, |space| u128::from(space.blocks_available()) * u128::from(space.fragment_size()));
    let parent = if free_bytes >= LEAST_FREE_BYTES { SHARED_MEMORY.into() } else { std::env::temp_dir() };
    TempDir::with_prefix_in(format!("hitmeter-{name}-"), parent).expect("a temporary folder")
}
