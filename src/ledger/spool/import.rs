//! Puts batches from another source into the spool, as segments that a stopped replica has left.

use std::io::{self, BufWriter, Write};

use tempfile::NamedTempFile;

use super::folder::{self, Folder};
use super::{Spool, frame, payload};
use crate::ledger::log_entry::Entry;

/// Once this is dropped, a replica takes the segments over and replays them.
pub struct SpoolImport(Folder);

impl SpoolImport {
    pub fn begin(spool: &Spool) -> io::Result<Self> {
        Folder::create(&spool.folder, &spool.installation).map(Self)
    }

    /// Writes and syncs one segment, which appears whole or not at all. Each writer's batches must be in order.
    pub fn add_segment(&mut self, entries: impl Iterator<Item = io::Result<Entry>>) -> io::Result<()> {
        let mut file = BufWriter::new(NamedTempFile::new_in(&self.0.path)?);
        file.write_all(frame::HEADER)?;
        for entry in entries {
            let Entry { header, batch } = entry?;
            file.write_all(&payload::encode(header, &batch)?)?;
        }
        let (file, path) = (file.into_inner()?, self.0.next_path());
        file.as_file().sync_all()?;
        file.persist(&path)?;
        folder::sync_parent(&path)
    }
}
