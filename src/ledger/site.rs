//! The ledger knows a site by its id alone, but whoever reads the log knows it by its name.

use std::sync::Arc;

use arc_swap::ArcSwap;
use foldhash::HashMap;

use super::SiteId;

/// Clones share their names.
#[derive(Clone, Default)]
pub struct SiteNames(Arc<ArcSwap<HashMap<SiteId, String>>>);

impl SiteNames {
    pub fn replace(&self, names: HashMap<SiteId, String>) {
        self.0.store(Arc::new(names));
    }

    /// A site that is gone has only its id.
    pub(super) fn of(&self, site: SiteId) -> String {
        self.0.load().get(&site).cloned().unwrap_or_else(|| site.to_string())
    }
}
