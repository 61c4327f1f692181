//! How much memory the private Redis may take.

use std::fs;
use std::path::Path;

/// The memory that is assumed if the system does not say how much there is.
const ASSUMED_BYTES: u64 = 4 << 30;

/// A quarter of what there is, since Redis can double while it rewrites its log, and other processes need memory too.
pub fn default_mib() -> u64 {
    (machine_bytes().into_iter().chain(cgroup_bytes()).min().unwrap_or(ASSUMED_BYTES) / 4) >> 20
}

fn machine_bytes() -> Option<u64> {
    let figures = fs::read_to_string("/proc/meminfo").ok()?;
    let kib: u64 = figures.split_once("MemTotal:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib << 10)
}

/// The lowest limit of a container or a systemd unit that this process is in.
fn cgroup_bytes() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let files = Path::new(own).ancestors().map(|group| group.join("memory.max"));
    let limit = |file| fs::read_to_string(Path::new("/sys/fs/cgroup").join(file)).ok()?.trim().parse().ok();
    files.chain(["memory/memory.limit_in_bytes".into()]).filter_map(limit).min()
}
