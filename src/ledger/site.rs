//! The little that the ledger knows of a site.

use std::sync::Arc;

use arc_swap::ArcSwap;
use foldhash::HashMap;

use crate::error::{Code, Error, Result};
use crate::stores::Transaction;
use crate::time::{Zone, parse_zone};

/// A site's internal id, which is never reused.
pub type SiteId = i32;

/// No site has this id, so its keys in Redis can be the installation's own.
pub const NO_SITE: SiteId = 0;

#[derive(Clone, Copy, Debug)]
pub struct SiteRef {
    pub id: SiteId,
    pub zone: Zone,
    /// Goes into pseudonyms, so that a visitor has a different one on each site. It is the site's id, unless the site
    /// took over the salt of an export.
    pub salt: SiteId,
}

/// The sites' names, for the log. Clones share them.
#[derive(Clone, Default)]
pub struct SiteNames(Arc<ArcSwap<HashMap<SiteId, String>>>);

impl SiteRef {
    /// The site as Postgres has it, which a replica's catalog can lag behind. `None` once it is retired.
    pub async fn current(transaction: &mut Transaction, id: SiteId) -> Result<Option<Self>> {
        let query =
            sqlx::query_as("SELECT settings ->> 'timezone', coalesce(pseudonym_salt, id) FROM sites WHERE id = $1");
        let row: Option<(String, SiteId)> = query.bind(id).fetch_optional(&mut **transaction).await?;
        let Some((zone, salt)) = row else { return Ok(None) };
        Ok(Some(Self { id, zone: parse_zone(&zone).map_err(Error::internal)?, salt }))
    }

    /// Fails if the site has got another time zone since `self` was read. Its stored buckets follow that zone.
    pub async fn require_zone(self, transaction: &mut Transaction) -> Result<()> {
        self.require_same_zone(Self::current(transaction, self.id).await?.map(|site| site.zone))
    }

    /// Like [`require_zone`](Self::require_zone), given the zone that Postgres has, if it has the site.
    pub(super) fn require_same_zone(self, current: Option<Zone>) -> Result<()> {
        if let Some(zone) = current.filter(|zone| *zone != self.zone) {
            return Err(Code::CatchingUp.because(format!("the site's time zone has become {zone}; try again")));
        }
        Ok(())
    }

    /// Fails if the site was retired or got another time zone after an import had put its events into buckets.
    pub fn require_unchanged(self, current: Option<Self>) -> Result<()> {
        let change = match current {
            Some(current) if current.zone == self.zone => return Ok(()),
            Some(current) => format!("its time zone has become {}", current.zone),
            None => "it has been deleted or purged".to_owned(),
        };
        Err(Code::Conflict.because(format!("the site changed during the import ({change}): run the import again")))
    }
}

impl SiteNames {
    pub fn replace(&self, names: HashMap<SiteId, String>) {
        self.0.store(Arc::new(names));
    }

    /// The site's name, or its id if the site is gone.
    pub fn of(&self, site: SiteId) -> String {
        self.0.load().get(&site).cloned().unwrap_or_else(|| site.to_string())
    }
}
