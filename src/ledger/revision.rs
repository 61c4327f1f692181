//! Changes to a site's history, as opposed to counting: a purge, an erasure, a merge of articles,
//! an article's base, another zone.
//!
//! A revision holds the site's `Lock::Revision` until it commits. Replays and imports wait for that
//! lock, and a running total that is loaded meanwhile is not cached. So the cache can be cleared
//! before the commit, and a kill at any point leaves nothing stale.

use std::time::Duration;

use futures_util::FutureExt;

use super::caught_up::changed;
use super::lineages::{self, Recorded};
use super::restoring::refuse_during_restore;
use super::{Ledger, Event, SiteId, SiteRef};
use crate::error::{Code, Error, Result};
use crate::stores::{Lock, Transaction, renewing};
use crate::time::{Range, Step, Zone, parse_zone};

const ARTICLES_PER_CALL: usize = 1000;

/// A transaction that holds both of the site's locks.
pub struct Revision<'a> {
    pub transaction: Transaction,
    pub(super) ledger: &'a Ledger,
    pub(super) site: SiteId,
    /// Every batch that was answered before it began has this fence or an earlier one, whatever clocks say.
    pub(super) fence: i64,
}

/// The running totals that a revision makes wrong.
#[derive(Clone, Copy)]
pub enum Stale<'a> {
    All,
    Articles(&'a [&'a str]),
}

/// The record of a removal, by which the events that were then in a spool stay removed.
#[derive(sqlx::FromRow)]
pub(super) struct Purge {
    /// The site's fence at that time.
    pub purged_at: i64,
    days_from: i64,
    days_to: i64,
    /// If there is one, only its views were removed.
    article: Option<String>,
    spared_from: Option<i64>,
    spared_to: Option<i64>,
}

impl Ledger {
    /// Begins a revision, in which all that the site has counted so far is in Postgres.
    pub(super) async fn revise(&self, site: SiteId) -> Result<Revision<'_>> {
        self.wait_for_replays(site).await?;
        let mut transaction = self.postgres.locked(Lock::Revision(site)).await?;
        refuse_during_restore(&mut transaction).await?;
        let fence_and_save = async {
            let lineage = self.recover(site).await?.lineage();
            // It commits by itself, so that the next fence is later even if this revision fails.
            let fence = lineages::raise_fence(&mut *self.postgres.pool.acquire().await?, &[site]).await?;
            self.site_redis(site).raise_fence(fence).await?;
            self.save(site).await?;
            // Had Redis been emptied meanwhile, an old snapshot could bring back what came before the fence.
            if self.is_still(site, lineage).await? { Ok(fence) } else { Err(changed()) }
        };
        let fence = renewing(&mut transaction, fence_and_save.boxed()).await?;
        Lock::Site(site).take(&mut transaction).await?;
        Ok(Revision { transaction, ledger: self, site, fence })
    }

    /// A transaction during which nothing saves or revises the site, and the site as it is then.
    pub(super) async fn hold_still(&self, site: SiteId) -> Result<(Transaction, Option<SiteRef>)> {
        let mut transaction = self.postgres.leased().await?;
        refuse_during_restore(&mut transaction).await?;
        Lock::Revision(site).share(&mut transaction).await?;
        Lock::Site(site).take(&mut transaction).await?;
        let site = current(&mut transaction, site).await?;
        Ok((transaction, site))
    }

    /// The same, but it fails during a revision, or if the site is locked for long.
    pub(super) async fn hold_still_within(
        &self,
        site: SiteId,
        patience: Duration,
    ) -> Result<(Transaction, Option<SiteRef>)> {
        let mut transaction = self.postgres.leased().await?;
        if !Lock::Revision(site).try_share(&mut transaction).await? {
            return Err(Code::Overloaded.because("the site's history is being changed"));
        }
        Lock::Site(site).take_within(&mut transaction, patience).await?;
        let site = current(&mut transaction, site).await?;
        Ok((transaction, site))
    }

    /// Whether what Postgres shows from now on may go into a running total whose loading has begun.
    pub async fn may_cache_totals(&self, site: SiteId) -> Result<bool> {
        // Redis may have been recovered since the load found it caught up.
        let is_awaiting = Recorded::read(&mut *self.postgres.pool.acquire().await?, site).await?.awaited.is_some();
        Ok(!is_awaiting && Lock::Revision(site).is_free(&self.postgres).await?)
    }

    /// Whether the site has no data, and gets none in another zone until `transaction` ends. If that
    /// never commits, the next replay tells Redis the zone that holds.
    pub async fn prepare_for_zone(&self, transaction: &mut Transaction, site: SiteRef, zone: Zone) -> Result<bool> {
        Lock::Revision(site.id).take(transaction).await?;
        let live = self.site_redis(site.id);
        let is_empty = async {
            if self.has_data(site).await? {
                return Ok(false);
            }
            live.set_zone(zone).await?;
            // A batch may have come in just before that.
            if self.has_data(site).await? {
                live.set_zone(site.zone).await?;
                return Ok(false);
            }
            Ok(true)
        };
        renewing(transaction, is_empty.boxed()).await
    }
}

impl Revision<'_> {
    /// Keeps what waits in any spool from bringing back these days, or this article's views of them.
    pub async fn record_purge(&mut self, days: Range, article: Option<&str>) -> Result<()> {
        sqlx::query("INSERT INTO purges (site, purged_at, days_from, days_to, article) VALUES ($1, $2, $3, $4, $5)")
            .bind(self.site)
            .bind(self.fence)
            .bind(days.from)
            .bind(days.to)
            .bind(article)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn commit(mut self, stale: Stale<'_>) -> Result<()> {
        let live = self.ledger.site_redis(self.site);
        let forget = async {
            let Stale::Articles(articles) = stale else { return live.forget_all_totals().await };
            for articles in articles.chunks(ARTICLES_PER_CALL) {
                live.forget_totals(articles).await?;
            }
            Ok(())
        };
        renewing(&mut self.transaction, forget).await?;
        self.transaction.commit().await?;
        if !matches!(stale, Stale::Articles([])) {
            // If this fails, the articles are listed as changed until the next `reconcile`.
            let _ = self.ledger.date_changes(self.site).await;
        }
        Ok(())
    }
}

impl Purge {
    pub async fn since(transaction: &mut Transaction, site: SiteId, time: i64) -> Result<Vec<Self>> {
        let query = sqlx::query_as("SELECT * FROM purges WHERE site = $1 AND purged_at >= $2");
        Ok(query.bind(site).bind(time).fetch_all(&mut **transaction).await?)
    }

    /// Whether it is a restore whose command had already started at that time.
    pub fn spares(&self, written_at: i64) -> bool {
        self.spared_from.zip(self.spared_to).is_some_and(|(from, to)| (from..=to).contains(&written_at))
    }

    pub fn covers(&self, event: &Event) -> bool {
        let is_view_of = |article: &str| event.article() == Some(article);
        // The two may have been cut under different zone rules, and noon is within the day under any.
        let noon = event.day + Step::Day.leeway();
        (self.days_from..self.days_to).contains(&noon) && self.article.as_deref().is_none_or(is_view_of)
    }
}

/// The site as Postgres has it, which a replica's catalog can lag behind. `None` once it is retired.
pub(super) async fn current(transaction: &mut Transaction, id: SiteId) -> Result<Option<SiteRef>> {
    let query = sqlx::query_as("SELECT settings ->> 'timezone', coalesce(pseudonym_salt, id) FROM sites WHERE id = $1");
    let row: Option<(String, SiteId)> = query.bind(id).fetch_optional(&mut **transaction).await?;
    let Some((zone, salt)) = row else { return Ok(None) };
    Ok(Some(SiteRef { id, zone: parse_zone(&zone).map_err(Error::internal)?, salt }))
}
