//! What a replica keeps in its data folder.

use std::fs;
use std::path::PathBuf;

use super::Replica;
use crate::harness::eventually;

impl Replica {
    pub fn spool_folder(&self) -> PathBuf {
        self.folder().join("spool")
    }

    /// The files of events that wait for Redis.
    pub fn spooled(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.spool_folder()).unwrap();
        entries
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "spool"))
            .collect()
    }

    /// Waits until nothing that it answered `queued` is left to replay.
    pub async fn replayed(&self) {
        eventually("the spool is replayed", async || self.spooled().is_empty()).await;
    }
}
