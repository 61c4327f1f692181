//! The spool's files: `INSTALLATION-REPLICA/NUMBER.log`.
//!
//! A process locks its own replica's folder, and those that it has taken over. So several replicas can share a data
//! folder, and any of them can take over from one that has stopped.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use uuid::Uuid;

const SEGMENT: &str = "log";
const DAMAGED: &str = "damaged";
const LOCK: &str = "lock";

pub struct Folder {
    pub replica: String,
    pub path: PathBuf,
    last_number: u64,
    _lock: File,
}

impl Folder {
    pub fn create(spool: &Path, installation: &str) -> io::Result<Self> {
        loop {
            let replica = format!("{:08x}", Uuid::new_v4().as_fields().0);
            let path = spool.join(format!("{installation}-{replica}"));
            make(&path)?;
            // Another process may have been quicker to lock it.
            if let Some(folder) = Self::lock(path, &replica)? {
                return Ok(folder);
            }
        }
    }

    /// The installation's folders that no process holds.
    pub fn lock_unused(spool: &Path, installation: &str) -> io::Result<Vec<Self>> {
        let mut folders = Vec::new();
        for path in list(spool)?.into_iter().filter(|path| path.is_dir()) {
            if let Some(replica) = name_within(&path, installation) {
                folders.extend(Self::lock(path, &replica)?);
            }
        }
        Ok(folders)
    }

    fn lock(path: PathBuf, replica: &str) -> io::Result<Option<Self>> {
        let lock = match File::create(path.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        // The last holder of the lock may have removed the folder meanwhile.
        if !try_lock(&lock)? || !path.exists() {
            return Ok(None);
        }
        let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok();
        let last_number = list(&path)?.iter().filter_map(number).max().unwrap_or(0);
        Ok(Some(Self { replica: replica.to_owned(), path, last_number, _lock: lock }))
    }

    /// Makes the folder again if somebody has deleted it.
    pub fn recreate_if_deleted(&mut self) -> io::Result<()> {
        if !self.path.join(LOCK).exists() {
            make(&self.path)?;
            let again = Self::lock(self.path.clone(), &self.replica)?.ok_or(io::ErrorKind::ResourceBusy)?;
            *self = Self { last_number: self.last_number.max(again.last_number), ..again };
        }
        Ok(())
    }

    /// Oldest first.
    pub fn segments(&self) -> io::Result<Vec<PathBuf>> {
        Ok(list(&self.path)?.into_iter().filter(|path| has_extension(path, SEGMENT)).collect())
    }

    pub fn next_path(&mut self) -> PathBuf {
        self.last_number += 1;
        self.path.join(format!("{:012}.{SEGMENT}", self.last_number))
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_dir_all(&self.path)
    }
}

/// Makes a folder and its parents for this user alone, so that they outlast a power cut.
pub fn make(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.is_dir()).collect();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    missing.into_iter().try_for_each(sync_parent)
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

/// Puts a segment where `doctor` finds it and no replay does. Gives its new path.
pub fn set_aside(segment: &Path) -> io::Result<PathBuf> {
    let (folder, number) = (segment.parent().unwrap_or(segment), segment.file_stem().unwrap_or_default());
    let aside = PathBuf::from(format!("{}-{}.{DAMAGED}", folder.display(), number.display()));
    fs::rename(segment, &aside).map(|()| aside)
}

/// What no replay will read: files that were set aside, and other installations' folders that still have data.
pub fn orphans(spool: &Path, installation: &str) -> io::Result<Vec<PathBuf>> {
    let mut orphans = Vec::new();
    for path in list(spool)? {
        let is_orphan = !path.is_dir()
            || (name_within(&path, installation).is_none() && list(&path)?.iter().any(|file| !file.ends_with(LOCK)));
        orphans.extend(is_orphan.then_some(path));
    }
    Ok(orphans)
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(fs::TryLockError::WouldBlock) => Ok(false),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

/// In order of name.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The replica's name in a folder's name, if the folder is this installation's.
fn name_within(path: &Path, installation: &str) -> Option<String> {
    Some(path.file_name()?.to_str()?.strip_prefix(installation)?.strip_prefix('-')?.to_owned())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}
