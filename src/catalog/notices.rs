//! Changes to sites and keys, passed on through Redis to a replica that is cut off from Postgres. That replica would
//! otherwise count for a site that is gone, and honour a key that is revoked.
//!
//! Whoever sees a change in Postgres announces it. A notice never adds a key, and holds no secret.

use std::sync::Arc;

use super::Core;
use super::entries::Entries;
use super::sites::Site;
use crate::error::{Error, Result};
use crate::ledger::{NO_SITE, Notice};

const SITE_PREFIX: &str = "site:";
const KEY_PREFIX: &str = "key:";

impl Core {
    /// Announces what has changed since the last call.
    pub async fn announce_changes(&self) -> Result<()> {
        let mut announced = self.catalog.announced.lock().await;
        let entries = self.catalog.entries.load_full();
        if entries.tick > announced.tick {
            self.ledger.site_redis(NO_SITE).announce(entries.tick, &changes(&announced, &entries)?).await?;
            *announced = entries;
        }
        Ok(())
    }

    /// Returns once there may be something to announce.
    pub async fn catalog_changed(&self) {
        self.catalog.has_changed.notified().await;
    }

    /// Applies the notices since Postgres last answered. `received` holds the notices that the last call applied.
    pub async fn receive_changes(&self, received: &mut Vec<Notice>) -> Result<()> {
        let before = self.catalog.entries.load_full();
        let mut notices = self.ledger.site_redis(NO_SITE).notices_after(before.tick).await?;
        notices.sort();
        if notices == *received {
            return Ok(());
        }
        let after = Arc::new(with_notices(&before, &notices)?);
        // If the catalog has been read from Postgres meanwhile, that state wins.
        if Arc::ptr_eq(&self.catalog.entries.compare_and_swap(&before, after.clone()), &before) {
            self.catalog.update_site_names(&after);
            self.catalog.write_last_known().await;
            *received = notices;
        }
        Ok(())
    }
}

/// A site's notice is the site as it is now, and empty if it has been deleted. A key's notice means that it is revoked.
fn changes(before: &Entries, after: &Entries) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    for (name, site) in &before.sites {
        let text = after.sites.get(name).map(|site| without_day_keys(site)).transpose()?.unwrap_or_default();
        if text != without_day_keys(site)? {
            notices.push((format!("{SITE_PREFIX}{name}"), text));
        }
    }
    for (name, site) in after.sites.iter().filter(|(name, _)| !before.sites.contains_key(*name)) {
        notices.push((format!("{SITE_PREFIX}{name}"), without_day_keys(site)?));
    }
    let revoked = before.keys.keys().filter(|id| !after.keys.contains_key(*id));
    notices.extend(revoked.map(|id| (format!("{KEY_PREFIX}{id}"), String::new())));
    Ok(notices)
}

fn without_day_keys(site: &Site) -> Result<String> {
    let mut json = serde_json::to_value(site).map_err(Error::internal)?;
    json["day_keys"] = serde_json::json!([]);
    Ok(json.to_string())
}

fn with_notices(before: &Entries, notices: &[Notice]) -> Result<Entries> {
    let (mut sites, mut keys) = (before.sites.clone(), before.keys.clone());
    for (subject, text) in notices {
        if let Some(id) = subject.strip_prefix(KEY_PREFIX) {
            keys.remove(id);
        } else if let Some(name) = subject.strip_prefix(SITE_PREFIX) {
            let day_keys = sites.remove(name).map(|site| site.day_keys.clone()).unwrap_or_default();
            if !text.is_empty() {
                let site = serde_json::from_str(text).map_err(Error::internal)?;
                sites.insert(name.to_owned(), Arc::new(Site { day_keys, ..site }));
            }
        }
    }
    let keys = keys.into_values().map(Arc::unwrap_or_clone).collect();
    Ok(before.with(sites.into_values(), keys))
}
