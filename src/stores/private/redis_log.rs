//! Redis's append-only log of writes, as it lies on disk.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const CHUNK_BYTES: u64 = 64 << 10;

/// The file that Redis appends to. Redis 6 has only one. Later versions keep several, which a
/// manifest lists from old to new in lines such as `file appendonly.aof.1.incr.aof seq 1 type i`.
pub fn newest_part(redis_folder: &Path) -> Option<PathBuf> {
    let manifest = redis_folder.join("appendonlydir/appendonly.aof.manifest");
    let path = match fs::read_to_string(&manifest) {
        Ok(parts) => manifest.with_file_name(parts.lines().rfind(|part| part.contains(" type i"))?.split(' ').nth(1)?),
        Err(_) => redis_folder.join("appendonly.aof"),
    };
    path.exists().then_some(path)
}

/// Cuts off the zeros that a power cut can leave at the end of the log. The spool has the writes that they stand for.
/// Every command ends in a line feed, so this cuts no whole command, and Redis itself drops a partial one.
pub fn cut_zero_tail(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let length = file.metadata()?.len();
    let kept = length_without_zero_tail(&file, length)?;
    if kept < length && !starts_with_snapshot(&file) {
        file.set_len(kept)?;
        file.sync_all()?;
        tracing::warn!(
            file = %path.display(),
            zero_bytes = length - kept,
            "cut off the zeros that a crash left at the end of Redis's log"
        );
    }
    Ok(())
}

fn length_without_zero_tail(file: &File, length: u64) -> io::Result<u64> {
    let mut end = length;
    while end > 0 {
        let start = end.saturating_sub(CHUNK_BYTES);
        let mut chunk = vec![0; (end - start) as usize];
        file.read_exact_at(&mut chunk, start)?;
        if let Some(last) = chunk.iter().rposition(|byte| *byte != 0) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// Redis 6 starts a rewritten log with a snapshot, whose checksum may rightly end in a zero.
fn starts_with_snapshot(file: &File) -> bool {
    let mut signature = [0; 5];
    file.read_exact_at(&mut signature, 0).is_ok() && &signature == b"REDIS"
}
