//! What a replica keeps in its data folder.

use std::fs;
use std::path::PathBuf;

use super::Replica;
use crate::harness::eventually;

impl Replica {
    pub fn spool_folder(&self) -> PathBuf {
        self.folder().join("spool")
    }

    /// The spool's segments, oldest first.
    pub fn spooled(&self) -> Vec<PathBuf> {
        let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        let files = list(self.spool_folder()).flat_map(list);
        let mut segments: Vec<PathBuf> =
            files.filter(|path| path.extension().is_some_and(|end| end == "log")).collect();
        segments.sort();
        segments
    }

    /// Waits until every event that was answered `queued` has been replayed.
    pub async fn replayed(&self) {
        eventually("the spool is replayed", async || self.api.get("/readyz").await.body["spool"] == "empty").await;
    }
}
