//! One state of the catalog, as Postgres has it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::TryStreamExt;
use sqlx::types::Json;
use uuid::Uuid;

use super::keys;
use super::keys::Key;
use super::sites::{Counter, DayKey, DayKeyRow, ImportedState, Settings, Site};
use crate::error::Result;
use crate::ledger::SiteId;
use crate::normalize::host_and_parents;
use crate::stores::Transaction;

#[derive(Default)]
pub struct Entries {
    /// `None` for entries that come from the data folder, and may be of any age.
    pub(super) version: Option<Uuid>,
    /// Rises with every change, and so orders the changes that replicas pass on through Redis (see `notices.rs`). It is
    /// 0 where `version` is `None`.
    pub(super) tick: i64,
    /// Changes with each restore, which truncates the tables: it is the number of the file that holds one of them.
    pub(super) restore_stamp: i64,
    pub(super) sites: BTreeMap<String, Arc<Site>>,
    sites_by_host: HashMap<String, Arc<Site>>,
    /// The sites that have `forget_visitors_daily` on, or that still have some of its daily hash keys.
    pub(super) with_day_keys: Vec<Arc<Site>>,
    pub(super) keys: HashMap<String, Arc<Key>>,
}

#[derive(sqlx::FromRow)]
struct SiteRow {
    id: SiteId,
    name: String,
    settings: Json<Settings>,
    defined: Vec<Json<Counter>>,
    #[sqlx(flatten)]
    imported: ImportedState,
}

impl Entries {
    pub(super) fn new(version: Option<Uuid>, sites: impl Iterator<Item = Arc<Site>>, keys: Vec<Key>) -> Self {
        let sites: BTreeMap<String, Arc<Site>> = sites.map(|site| (site.name.clone(), site)).collect();
        let mut sites_by_host = HashMap::default();
        for site in sites.values() {
            for host in &site.settings.hosts {
                sites_by_host.entry(host.clone()).or_insert_with(|| site.clone());
            }
        }
        let has_day_keys = |site: &&Arc<Site>| site.settings.forget_visitors_daily || !site.day_keys.is_empty();
        Self {
            version,
            tick: 0,
            restore_stamp: 0,
            with_day_keys: sites.values().filter(has_day_keys).cloned().collect(),
            sites,
            sites_by_host,
            keys: keys.into_iter().map(|key| (key.id.clone(), Arc::new(key))).collect(),
        }
    }

    /// The same state of Postgres, with other sites and keys.
    pub(super) fn with(&self, sites: impl Iterator<Item = Arc<Site>>, keys: Vec<Key>) -> Self {
        Self { tick: self.tick, restore_stamp: self.restore_stamp, ..Self::new(self.version, sites, keys) }
    }

    pub fn site(&self, name: &str) -> Option<Arc<Site>> {
        self.sites.get(name).cloned()
    }

    pub fn sites(&self) -> impl Iterator<Item = &Arc<Site>> {
        self.sites.values()
    }

    /// The site that has this very entry in its `hosts`.
    pub fn site_of_host(&self, host: &str) -> Option<Arc<Site>> {
        self.sites_by_host.get(host).cloned()
    }

    /// The site that lists this host, or else the longest `*.` entry that takes it in.
    pub fn site_serving(&self, host: &str) -> Option<Arc<Site>> {
        let by_wildcard = || host_and_parents(host).find_map(|domain| self.site_of_host(&format!("*.{domain}")));
        self.site_of_host(host).or_else(by_wildcard)
    }

    pub async fn read(transaction: &mut Transaction) -> Result<Self> {
        let query = sqlx::query_as(
            "SELECT catalog_version, catalog_tick, pg_relation_filenode(tableoid)::bigint FROM installation",
        );
        let (version, tick, restore_stamp) = query.fetch_one(&mut **transaction).await?;
        let mut day_keys: HashMap<String, Vec<DayKey>> = HashMap::default();
        let query = sqlx::query_as::<_, DayKeyRow>("SELECT site, date, secret FROM day_keys ORDER BY date");
        for row in query.fetch_all(&mut **transaction).await? {
            day_keys.entry(row.site.clone()).or_default().push(row.into());
        }
        let query = sqlx::query_as(
            "SELECT id, name, settings, pseudonym_salt, minutes_from,
                    ARRAY(SELECT definition FROM counters WHERE site = sites.name) AS defined FROM sites",
        );
        let sites = query.fetch(&mut **transaction).map_ok(|SiteRow { id, name, settings, defined, imported }| {
            let day_keys = day_keys.remove(&name).unwrap_or_default();
            Arc::new(Site { id, name, settings: settings.0, counters: with_built_in(defined), imported, day_keys })
        });
        let sites: Vec<Arc<Site>> = sites.try_collect().await?;
        Ok(Self { tick, restore_stamp, ..Self::new(Some(version), sites.into_iter(), keys::all(transaction).await?) })
    }
}

/// All of a site's counters, in order. The stored definition of a built-in counter replaces its default.
fn with_built_in(defined: Vec<Json<Counter>>) -> Vec<Counter> {
    let mut counters = Counter::built_in();
    counters.retain(|built_in| defined.iter().all(|counter| counter.number != built_in.number));
    counters.extend(defined.into_iter().map(|Json(counter)| counter));
    counters.sort_by_key(|counter| (counter.place(), counter.number));
    counters
}
