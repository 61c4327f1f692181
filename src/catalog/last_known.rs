//! What a server last knew of its installation, sites and keys. It is kept in the data folder, so
//! that the server can start and take events while a store is away.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::installation::Installation;
use crate::catalog::keys::Key;
use crate::catalog::sites::Site;

const FILE: &str = "last-known.json";
/// A file of another format is ignored, and replaced by the next start that has Postgres.
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct LastKnown {
    format: u32,
    pub stores: StoreAddresses,
    pub installation: Installation,
    pub sites: Vec<Arc<Site>>,
    keys: Vec<KnownKey>,
}

/// Where the stores are. The file is ignored if it is about other stores.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoreAddresses {
    pub postgres: String,
    pub redis: String,
}

/// Adds the digest, which a key's own JSON leaves out because the API shows that JSON.
#[derive(Serialize, Deserialize)]
struct KnownKey {
    key: Arc<Key>,
    digest: [u8; 32],
}

/// Writes the file whenever the catalog changes.
pub struct LastKnownWriter {
    pub data_dir: PathBuf,
    pub stores: StoreAddresses,
    pub installation: Installation,
}

impl LastKnown {
    /// `None` unless a server has run on this folder and these stores.
    pub fn read(data_dir: &Path, stores: &StoreAddresses) -> Option<Self> {
        let known: Self = serde_json::from_slice(&fs::read(data_dir.join(FILE)).ok()?).ok()?;
        (known.format == FORMAT && known.stores == *stores).then_some(known)
    }

    pub fn exists(data_dir: &Path) -> bool {
        data_dir.join(FILE).exists()
    }

    /// Removes the file, for a server that has moved to private stores.
    pub fn forget(data_dir: &Path) -> io::Result<()> {
        if Self::exists(data_dir) { fs::remove_file(data_dir.join(FILE)) } else { Ok(()) }
    }

    pub fn keys(&self) -> Vec<Key> {
        self.keys.iter().map(|known| Key { digest: known.digest, ..Key::clone(&known.key) }).collect()
    }
}

impl LastKnownWriter {
    /// After a failure there is no file, since an old one could hold a key that has been revoked.
    pub async fn write(&self, sites: Vec<Arc<Site>>, keys: Vec<Arc<Key>>) {
        let keys = keys.into_iter().map(|key| KnownKey { digest: key.digest, key }).collect();
        let known = LastKnown {
            format: FORMAT,
            stores: self.stores.clone(),
            installation: self.installation.clone(),
            sites,
            keys,
        };
        let data_dir = self.data_dir.clone();
        let write_or_remove = move || {
            if let Err(error) = write(&data_dir, &known) {
                let _ = fs::remove_file(data_dir.join(FILE));
                tracing::warn!(%error, "cannot write {FILE} in the data folder, so the next start needs both stores");
            }
        };
        let _ = tokio::task::spawn_blocking(write_or_remove).await;
    }
}

/// Only its owner can read the file, as it holds the installation's secret.
fn write(data_dir: &Path, known: &LastKnown) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(data_dir)?;
    temporary.write_all(&serde_json::to_vec(known)?)?;
    temporary.as_file().sync_all()?;
    temporary.persist(data_dir.join(FILE))?;
    fs::File::open(data_dir)?.sync_all()
}
