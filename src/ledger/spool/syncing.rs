//! Group commit for the spool: one thread syncs once for all the frames that were written during its last sync.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, Once, OnceLock};

use tokio::sync::oneshot;

use super::{capacity, folder};
use crate::error::{Error, Result};

/// A segment that is open for appending. Clones share the file.
#[derive(Clone)]
pub struct SegmentFile(Arc<Shared>);

struct Shared {
    file: File,
    path: PathBuf,
    /// The folder is synced once, so that the file's name outlasts a power cut.
    has_synced_name: Once,
    /// The first failed sync, which fails all later syncs too. The system may have dropped the pages, and would report
    /// the next sync as a success.
    failure: OnceLock<Error>,
}

type Request = (SegmentFile, oneshot::Sender<Result<()>>);

/// The syncing thread starts with the first frame, and ends when this is dropped.
pub struct Syncer(LazyLock<Sender<Request>>);

/// A frame that is written, and not yet known to be on disk.
pub struct Appended(oneshot::Receiver<Result<()>>);

impl SegmentFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        Ok(Self(Arc::new(Shared {
            file,
            path: path.to_owned(),
            has_synced_name: Once::new(),
            failure: OnceLock::new(),
        })))
    }

    pub fn write_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.0.file.write_all_at(bytes, position)
    }

    pub fn has_failed(&self) -> bool {
        self.0.failure.get().is_some()
    }

    fn sync(&self) -> Result<()> {
        let Shared { file, path, has_synced_name, failure } = &*self.0;
        let mut outcome = file.sync_data();
        if outcome.is_ok() {
            has_synced_name.call_once(|| outcome = folder::sync_parent(path));
        }
        let outcome = outcome.and_then(|()| match file.metadata()?.nlink() {
            0 => Err(io::Error::other("its file has been removed")),
            _ => Ok(()),
        });
        if let Err(error) = outcome {
            let _ = failure.set(capacity::unwritable(path, &error));
        }
        failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Default for Syncer {
    fn default() -> Self {
        Self(LazyLock::new(|| {
            let (sender, requests) = channel();
            std::thread::spawn(move || serve(&requests));
            sender
        }))
    }
}

impl Syncer {
    pub fn sync(&self, file: SegmentFile) -> Appended {
        let (reply, synced) = oneshot::channel();
        let _ = self.0.send((file, reply));
        Appended(synced)
    }
}

fn serve(requests: &Receiver<Request>) {
    while let Ok(first) = requests.recv() {
        let group: Vec<Request> = std::iter::once(first).chain(requests.try_iter()).collect();
        let mut last: Option<(SegmentFile, Result<()>)> = None;
        // Nobody waits for a frame that another has replaced.
        for (file, reply) in group.into_iter().filter(|(_, reply)| !reply.is_closed()) {
            let (_, outcome) = match last.take() {
                Some(synced) if Arc::ptr_eq(&synced.0.0, &file.0) => last.insert(synced),
                _ => last.insert((file.clone(), file.sync())),
            };
            let _ = reply.send(outcome.clone());
        }
    }
}

impl Appended {
    pub async fn synced(self) -> Result<()> {
        self.0.await.map_err(Error::internal)?
    }
}
