//! Who owns the private stores' files. A copy of a data folder often belongs to whoever copied it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use nix::unistd::{Uid, User};

use super::quoted;

/// The user that Postgres runs as when hitmeter runs as root.
pub fn unprivileged_user() -> Option<User> {
    ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?)
}

/// Gives a folder and all that is in it to `user`, which only root can do.
pub fn chown_all(folder: &Path, user: &User) -> io::Result<()> {
    for entry in not_owned_by(folder, user.uid) {
        lchown(entry.path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
    }
    Ok(())
}

/// Root could use another user's stores, but would leave files in them that their server cannot open.
pub fn refuse_root_in_another_users_stores(stores: &Path) -> anyhow::Result<()> {
    if Uid::effective().is_root()
        && let Ok(metadata) = fs::metadata(stores)
        && let Ok(Some(owner)) = User::from_uid(metadata.uid().into())
        && !owner.uid.is_root()
        && unprivileged_user().is_none_or(|unprivileged| unprivileged.uid != owner.uid)
    {
        bail!(wrong_owner(stores, stores, owner.uid));
    }
    Ok(())
}

/// Puts the likely cause of a failed start first, if a file in the stores is another user's.
pub fn explain(stores: &Path, error: anyhow::Error) -> anyhow::Error {
    let user = Uid::effective();
    match not_owned_by(stores, user).first() {
        Some(entry) if !user.is_root() => {
            anyhow!("{} ({error:#})", wrong_owner(stores, &entry.path, entry.metadata.uid().into()))
        }
        _ => error,
    }
}

fn wrong_owner(stores: &Path, path: &Path, owner: Uid) -> String {
    let name = |uid: Uid| User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    let (owner, user) = (name(owner), name(Uid::effective()));
    // The advice leaves out the data folder itself, which may hold other files than hitmeter's.
    let mut folders = quoted(stores);
    let spool = stores.with_file_name("spool");
    if spool.exists() {
        folders = format!("{folders} {}", quoted(&spool));
    }
    format!(
        "{} belongs to user {owner}, and hitmeter runs as {user}: run it as the user of its server, \
         or if this is a copy, take it over as root with `chown -R {user} {folders}`",
        path.display()
    )
}

struct Entry {
    path: PathBuf,
    metadata: Metadata,
}

/// Follows no link, and skips what it cannot read.
fn not_owned_by(folder: &Path, user: Uid) -> Vec<Entry> {
    let mut found = Vec::new();
    let mut waiting = vec![folder.to_owned()];
    while let Some(path) = waiting.pop() {
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        if metadata.is_dir() {
            waiting.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|child| child.path()));
        }
        if metadata.uid() != user.as_raw() {
            found.push(Entry { path, metadata });
        }
    }
    found
}
