//! How articles join the ledger.

use async_trait::async_trait;
use foldhash::HashMap;
use sqlx::PgConnection;

use super::aliases::Aliases;
use super::totals::{add_to_sums, leave_out_deleted, rebuild_sums, saved_articles, timestamp_changes};
use super::{ArticlesFeature, cache};
use crate::error::Result;
use crate::ledger::{
    Cap, CapRule, CappedList, Entry, Event, Feature, HookArguments, Ledger, Overflow, ScriptPart, Series, SiteId,
    SiteRedis, SiteRef, Status, Subtotals, Tally, purge_tallies,
};
use crate::series;
use crate::stores::Transaction;
use crate::time::Range;

/// The daily cap on new articles. It applies only to views of articles that do not exist yet.
pub const NEW_ARTICLES: CappedList = CappedList {
    series: series::ARTICLES,
    name: "article",
    rule: &CapRule { setting: "max_new_articles_per_day", shares: 20, least_share: 10, bytes_per_slot: None },
};

#[async_trait]
impl Feature for ArticlesFeature {
    fn owns(&self, series: Series) -> bool {
        series.id == series::ARTICLES.id
    }

    fn tables(&self) -> &'static [&'static str] {
        &["articles", "aliases", "deleted_articles"]
    }

    fn script_part(&self) -> Option<ScriptPart> {
        Some(cache::script_part())
    }

    async fn self_test(&self, redis: SiteRedis<'_>) -> Result<()> {
        cache::self_test(redis).await
    }

    fn hook_arguments(&self, site: SiteId, views: &Subtotals) -> HookArguments {
        self.running.hook_arguments(site, views)
    }

    fn after_hook(&self, site: SiteId, reply: redis::Value) -> bool {
        self.running.follow_hook_reply(site, reply)
    }

    fn for_each_capped_key(&self, event: &Event, visit: &mut dyn FnMut(CappedList, &str)) {
        if let Some(article) = event.key_in(series::ARTICLES) {
            visit(NEW_ARTICLES, article);
        }
    }

    fn refuse_keys(&self, event: &mut Event, is_refused: &dyn Fn(Series, &str) -> bool) {
        if event.key_in(series::ARTICLES).is_some_and(|article| is_refused(series::ARTICLES, article)) {
            event.status = Status::OverLimit;
        }
    }

    async fn before_replay(&self, transaction: &mut Transaction, site: SiteId, entries: &mut [Entry]) -> Result<()> {
        leave_out_deleted(transaction, site, entries).await?;
        keep_caps_of_new_articles(transaction, site, entries).await
    }

    async fn before_merge(
        &self,
        ledger: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        series: Series,
        tallies: &mut Vec<Tally>,
    ) -> Result<()> {
        ledger.resolve_aliases(transaction, site.id, series, tallies).await?;
        add_to_sums(ledger, transaction, site, tallies).await
    }

    async fn aliases(
        &self,
        connection: &mut PgConnection,
        site: SiteId,
        keys: &[&str],
    ) -> Result<HashMap<String, String>> {
        Ok(Aliases::among(connection, site, keys).await?.0)
    }

    async fn purge_days(
        &self,
        ledger: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        saved: &[Series],
    ) -> Result<()> {
        purge_tallies(transaction, site, days, saved).await?;
        rebuild_sums(ledger, transaction, site).await
    }

    async fn after_revision(&self, ledger: &Ledger, site: SiteId) {
        // If this fails, the articles are listed as changed until the next `reconcile`.
        let _ = timestamp_changes(ledger, site).await;
    }
}

/// A queued view carries the cap on new articles in case its article is new. This asks Postgres, and keeps the cap only
/// where the article really is new.
async fn keep_caps_of_new_articles(transaction: &mut Transaction, site: SiteId, entries: &mut [Entry]) -> Result<()> {
    let queued = entries.iter_mut().filter(|entry| entry.header.is_queued()).flat_map(|entry| &mut entry.batch.events);
    let views: Vec<&mut Event> =
        queued.filter(|event| event.cap.is_some() && event.key_in(series::ARTICLES).is_some()).collect();
    let articles: Vec<&str> = views.iter().filter_map(|view| view.key_in(series::ARTICLES)).collect();
    let existing = saved_articles(transaction, site, &articles).await?;
    for view in views {
        let is_new = view.key_in(series::ARTICLES).is_some_and(|article| !existing.contains(article));
        view.cap = view.cap.filter(|_| is_new).map(|cap| Cap { overflow: Overflow::RefuseEvent, ..cap });
    }
    Ok(())
}
