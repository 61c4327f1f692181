//! What a backup and a restore do around the copying of tables.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::config::StoreConfig;
use super::{Backend, restore, startup};
use crate::catalog::keys;
use crate::catalog::sites::{Counter, Site};
use crate::stores::{backup, renewing};
use crate::upgrade;

const SITES_AT_ONCE: usize = 8;
const UNTIL_SERVERS_HAVE_PROBED: Duration = Duration::from_millis(1500);

impl Backend {
    /// The backup holds every event that was answered before the call.
    pub async fn back_up(&self, output: impl Write) -> anyhow::Result<()> {
        let began = self.clock.now();
        self.save_sites().await.context("cannot save the latest events, which the backup would lack")?;
        backup::write(&self.postgres, output, began).await
    }

    /// Returns the sites of the backup. `self` is out of date afterwards, and must not be used.
    ///
    /// The restore begins before `input` is awaited, so that what arrives while a large file is read is not replaced.
    pub async fn restore(
        &self,
        config: &StoreConfig,
        input: impl Future<Output = anyhow::Result<File>>,
        replace: bool,
        started: DateTime<Utc>,
    ) -> anyhow::Result<Vec<Arc<Site>>> {
        self.ledger.check_redis().await?;
        if !replace {
            self.save_sites().await?;
            let held = self.contents().await?;
            let private_folder = self.private_stores.as_ref().map(|stores| stores.path.display().to_string());
            ensure!(
                held.is_empty(),
                "the database at {} has data ({}), and nothing was changed: give --replace to lose that",
                private_folder.unwrap_or_else(|| self.postgres.address()),
                held.join(", ")
            );
        }
        let (mut lease, start) = self.ledger.begin_restore(started).await?;
        let load = async {
            let input = upgrade::convert_backup(&self.postgres, input.await?, || config.temporary_file()).await?;
            let preserved = self.ledger.preserved_state(&start).await?;
            restore::restore(self, input, async |transaction, is_own| Ok(preserved.write(transaction, is_own).await?))
                .await
        };
        renewing(&mut lease, load.map(Ok)).await??;
        if let Err(error) = self.ledger.drop_before_restore(&start).await {
            tracing::warn!(%error, "the next save will finish removing what Redis had");
        }
        if upgrade::is_pending(&self.postgres).await? {
            // No site can be read until the lease ends, and by then each server has found that it must wait.
            tokio::time::sleep(UNTIL_SERVERS_HAVE_PROBED).await;
        }
        lease.rollback().await?;
        let sync_redis = async {
            let restored = Self::open(config, None, self.clock.clone()).await?;
            let outcome = startup::sync_stores_once(&restored).await;
            restored.close().await;
            outcome?;
            anyhow::Ok(restored.catalog.sites())
        };
        sync_redis.await.context("the backup is restored, but any server must be restarted to show it")
    }

    async fn save_sites(&self) -> anyhow::Result<()> {
        let save = async |site: Arc<Site>| {
            self.ledger.save_all_answered(site.id).await.map(drop).with_context(|| format!("site {}", site.name))
        };
        stream::iter(self.catalog.sites()).map(save).buffer_unordered(SITES_AT_ONCE).try_collect().await
    }

    /// Names the kinds of data in the database, leaving out the default site and the admin key of a first start.
    async fn contents(&self) -> anyhow::Result<Vec<&'static str>> {
        let (sites, keys) = (self.catalog.sites(), keys::list(self).await?);
        let kinds = [
            ("figures", !self.sites_with_history().await?.is_empty()),
            ("sites", sites.len() > 1),
            ("counters", !sites.iter().flat_map(|site| &site.counters).all(Counter::is_built_in)),
            ("keys", keys.len() > 1 || keys.iter().any(|key| key.scope != keys::Scope::Admin)),
        ];
        Ok(kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect())
    }
}
