//! Sites, counters and keys, held in memory so that counting needs no Postgres.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use sqlx::types::Json;
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::error::Result;
use crate::keys::{self, Key, Presented};
use crate::sites::{Counter, Settings, Site, unknown_site};
use crate::stores::{Postgres, Transaction};
use crate::tally::SiteId;

pub struct Catalog {
    postgres: Postgres,
    entries: ArcSwap<Entries>,
    /// When the last refresh began.
    refreshed: Mutex<Instant>,
}

#[derive(Default)]
pub struct Entries {
    version: Uuid,
    sites: BTreeMap<String, Arc<Site>>,
    keys: HashMap<String, Arc<Key>>,
}

/// A change to the catalog, during which nobody else can make one.
pub struct Edit<'a> {
    pub transaction: Transaction,
    pub entries: Entries,
    catalog: &'a Catalog,
}

impl Catalog {
    pub async fn load(postgres: Postgres) -> Result<Self> {
        let catalog = Self { postgres, entries: ArcSwap::default(), refreshed: Mutex::new(Instant::now()) };
        catalog.refresh().await?;
        Ok(catalog)
    }

    pub fn site(&self, name: &str) -> Result<Arc<Site>> {
        self.entries.load().site(name).ok_or_else(|| unknown_site(name))
    }

    pub fn site_of_host(&self, host: &str) -> Option<Arc<Site>> {
        self.entries.load().site_of_host(host)
    }

    pub fn sites(&self) -> Vec<Arc<Site>> {
        self.entries.load().sites.values().cloned().collect()
    }

    pub fn key(&self, presented: &Presented) -> Option<Arc<Key>> {
        self.entries.load().keys.get(presented.id()?).filter(|key| key.matches(presented)).cloned()
    }

    /// Takes in every change committed before the call. Calls that wait together share one query.
    pub async fn refresh(&self) -> Result<()> {
        let asked = Instant::now();
        let mut refreshed = self.refreshed.lock().await;
        if *refreshed > asked {
            return self.postgres.check();
        }
        let began = Instant::now();
        let version = self.postgres.probe().await;
        if version.as_ref().is_ok_and(|version| *version != self.entries.load().version) {
            let read = async { Entries::read(&mut self.postgres.snapshot().await?).await };
            self.entries.store(Arc::new(self.postgres.while_up(read).await?));
        }
        *refreshed = began;
        version.map(drop)
    }

    /// For a name that is not known here, but may just have been made elsewhere.
    pub async fn refresh_after_miss(&self) {
        if self.postgres.check().is_ok() {
            // Boxed, or every request's future would be as large as this rare one's.
            let _ = Box::pin(self.refresh()).await;
        }
    }

    pub async fn edit(&self) -> Result<Edit<'_>> {
        let mut transaction = self.postgres.leased().await?;
        sqlx::query("SELECT FROM installation FOR UPDATE").execute(&mut *transaction).await?;
        Ok(Edit { entries: Entries::read(&mut transaction).await?, transaction, catalog: self })
    }
}

impl Edit<'_> {
    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await?;
        self.catalog.refresh().await
    }
}

impl Entries {
    pub fn site(&self, name: &str) -> Option<Arc<Site>> {
        self.sites.get(name).cloned()
    }

    pub fn site_of_host(&self, host: &str) -> Option<Arc<Site>> {
        self.sites.values().find(|site| site.settings.has_host(host)).cloned()
    }

    async fn read(transaction: &mut Transaction) -> Result<Self> {
        let version =
            sqlx::query_scalar("SELECT catalog_version FROM installation").fetch_one(&mut **transaction).await?;
        type SiteRow = (SiteId, String, Json<Settings>, Vec<Json<Counter>>);
        let rows: Vec<SiteRow> = sqlx::query_as(
            "SELECT id, name, settings || later_settings,
                    ARRAY(SELECT definition FROM counters WHERE site = sites.name) FROM sites",
        )
        .fetch_all(&mut **transaction)
        .await?;
        let sites = rows.into_iter().map(|(id, name, Json(settings), defined)| {
            let all = Counter::built_in().into_iter().chain(defined.into_iter().map(|Json(counter)| counter));
            let counters =
                all.map(|counter| (counter.number, counter)).collect::<BTreeMap<_, _>>().into_values().collect();
            (name.clone(), Arc::new(Site { id, name, settings, counters }))
        });
        let keys = keys::all(transaction).await?.into_iter().map(|key| (key.id.clone(), Arc::new(key)));
        Ok(Self { version, sites: sites.collect(), keys: keys.collect() })
    }
}
