//! What a backup and a restore do around the copying of tables.

use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::config::StoreConfig;
use super::{Backend, upkeep};
use crate::catalog::keys;
use crate::catalog::sites::{Counter, Site};
use crate::stores::backup;

impl Backend {
    /// It holds all that was counted before the call.
    pub async fn back_up(&self, output: impl Write) -> anyhow::Result<()> {
        let began = self.clock.now();
        self.save_sites().await.context("cannot save what Redis holds, which the backup would lack")?;
        backup::write(&self.postgres, output, began).await
    }

    /// Gives the sites of the backup. After this, `self` is no longer of use.
    pub async fn restore(
        &self,
        config: &StoreConfig,
        input: impl Read,
        replace: bool,
    ) -> anyhow::Result<Vec<Arc<Site>>> {
        self.engine.check_redis().await?;
        // What is saved here is replaced with the rest. Data that cannot be saved may be why it is replaced.
        match self.save_sites().await {
            Err(error) if replace => tracing::warn!("what Redis holds will count on top of the backup: {error:#}"),
            outcome => outcome?,
        }
        if !replace {
            let held = self.contents().await?;
            let private_place = self.private_stores.as_ref().map(|stores| stores.path.display().to_string());
            ensure!(
                held.is_empty(),
                "the database at {} has data ({}), and nothing was changed: give --replace to lose that",
                private_place.unwrap_or_else(|| self.postgres.place()),
                held.join(", ")
            );
        }
        backup::load(&self.postgres, input, &self.installation.id).await?;
        let bring_redis_into_step = async {
            let restored = Self::open(config, None, self.clock.clone()).await?;
            let outcome = upkeep::meet_stores_once(&restored).await;
            restored.close().await;
            outcome?;
            anyhow::Ok(restored.catalog.sites())
        };
        bring_redis_into_step.await.context("the backup is restored, but any server must be restarted to show it")
    }

    async fn save_sites(&self) -> anyhow::Result<()> {
        for site in self.catalog.sites() {
            self.engine.save(site.id).await.with_context(|| format!("site {}", site.name))?;
        }
        Ok(())
    }

    /// The kinds of things that it has, beyond the default site and the admin key of a first start.
    async fn contents(&self) -> anyhow::Result<Vec<&'static str>> {
        let (sites, keys) = (self.catalog.sites(), keys::list(self).await?);
        let kinds = [
            ("figures", !self.engine.sites_with_history().await?.is_empty()),
            ("sites", sites.len() > 1),
            ("counters", !sites.iter().flat_map(|site| &site.counters).all(Counter::is_built_in)),
            ("keys", keys.len() > 1 || keys.iter().any(|key| key.scope != keys::Scope::Admin)),
        ];
        Ok(kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect())
    }
}
