//! The hooks by which a feature joins the ledger's writes, saves, reads and purges.

use std::any::Any;

use async_trait::async_trait;
use foldhash::HashMap;
use sqlx::PgConnection;

use super::{
    Batch, CappedList, Entry, Event, Generation, HookArguments, Ledger, ScriptPart, Series, SiteId, SiteRedis, SiteRef,
    Subtotals, Tally, purge_tallies,
};
use crate::error::Result;
use crate::record::Record;
use crate::stores::Transaction;
use crate::time::Range;

/// The steps at which a feature joins the ledger's work. Each has a default, so a feature writes only those that it needs.
///
/// A step that is given a transaction runs under the site's lock, and commits with the ledger's own changes or not at all.
#[async_trait]
pub trait Feature: Any + Send + Sync {
    /// Whether the series is this feature's. The steps that are about one series go to its owner.
    fn owns(&self, _series: Series) -> bool {
        false
    }

    /// The feature's tables that have a column `site`. A site's rows are deleted from them when the site is deleted or
    /// wholly purged. A purge of some days touches them only through [`purge_days`](Self::purge_days).
    fn tables(&self) -> &'static [&'static str] {
        &[]
    }

    // Writing a batch.

    /// The feature's part of the Redis scripts, if the feature keeps a cache that every write must keep exact.
    fn script_part(&self) -> Option<ScriptPart> {
        None
    }

    /// Runs the feature's own scripts once, on the batch that [`Ledger::self_test`] has written.
    async fn self_test(&self, _redis: SiteRedis<'_>) -> Result<()> {
        Ok(())
    }

    /// What the feature's write hook is given, when a batch adds these subtotals to the series of its script part.
    fn hook_arguments(&self, _site: SiteId, _subtotals: &Subtotals) -> HookArguments {
        HookArguments::new()
    }

    /// Takes the write hook's reply, and tells whether the feature's cache has all that Redis had after the batch.
    fn after_hook(&self, _site: SiteId, _reply: redis::Value) -> bool {
        false
    }

    /// Changes a new batch before it is appended to the spool. This step must not call Redis or Postgres.
    fn prepare_batch(&self, _batch: &mut Batch) {}

    /// Lists the keys of an event that need room under its cap.
    fn for_each_capped_key(&self, _event: &Event, _visit: &mut dyn FnMut(CappedList, &str)) {}

    /// Changes an event so that it no longer has the keys for which there was no room.
    fn refuse_keys(&self, _event: &mut Event, _is_refused: &dyn Fn(Series, &str) -> bool) {}

    /// Brings batches from the spool up to date, above all by leaving out what was removed while they waited. The
    /// transaction is for reading: it never commits.
    async fn before_replay(&self, _transaction: &mut Transaction, _site: SiteId, _entries: &mut [Entry]) -> Result<()> {
        Ok(())
    }

    // Saving a generation.

    /// The sink that a save passes the generation's records to, if the feature stores anything from them.
    fn journal_sink(&self, _site: SiteRef) -> Option<Box<dyn JournalSink>> {
        None
    }

    /// Runs just before some tallies of one of the feature's series are added to those in Postgres, and may change them.
    /// A large series comes in several parts.
    async fn before_merge(
        &self,
        _ledger: &Ledger,
        _transaction: &mut Transaction,
        _site: SiteRef,
        _series: Series,
        _tallies: &mut Vec<Tally>,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs once the generation's records and series are all in the transaction.
    async fn finish_save(&self, _ledger: &Ledger, _transaction: &mut Transaction, _site: SiteRef) -> Result<()> {
        Ok(())
    }

    /// Frees what the feature has cached of generations that have left Redis.
    fn after_save(&self, _site: SiteId) {}

    // Recovering.

    /// Runs once a recovery has closed the site in Redis, and before it saves what Redis has.
    async fn before_recovery(&self, _redis: SiteRedis<'_>) -> Result<()> {
        Ok(())
    }

    // Reading.

    /// For a series that the feature works out from the journal, the unsaved tallies of each generation. `None` means
    /// that there is too much to read, and the ledger then saves first.
    async fn read_journals(
        &self,
        _redis: SiteRedis<'_>,
        _generations: &[Generation],
        _series: Series,
        _starts: Range,
    ) -> Result<Option<Vec<Vec<Tally>>>> {
        Ok(Some(Vec::new()))
    }

    /// Maps each of `keys` that is an alias to the key that it stands for.
    async fn aliases(
        &self,
        _connection: &mut PgConnection,
        _site: SiteId,
        _keys: &[&str],
    ) -> Result<HashMap<String, String>> {
        Ok(HashMap::default())
    }

    // Removing.

    /// Removes whole days. `saved` lists the feature's series of which the site has tallies, at each of their steps.
    /// The default deletes only those tallies, so a feature with dated rows in its own tables must override it.
    async fn purge_days(
        &self,
        _ledger: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        saved: &[Series],
    ) -> Result<()> {
        purge_tallies(transaction, site, days, saved).await
    }

    /// Runs after a revision that may have changed any of the site's figures has committed.
    async fn after_revision(&self, _ledger: &Ledger, _site: SiteId) {}

    /// Runs in the transaction that deletes a site or gives it a new id, to keep whatever must outlast the old id.
    async fn before_retirement(&self, _transaction: &mut Transaction, _site: SiteId) -> Result<()> {
        Ok(())
    }
}

/// Collects a journal's records in memory, and writes the results to Postgres whenever it is full, and at the end.
#[async_trait]
pub trait JournalSink: Send {
    fn add(&mut self, record: &Record);

    /// Whether the sink should be flushed before it takes more records.
    fn is_full(&self) -> bool;

    /// Writes and empties the sink, and gives the number of tallies written.
    async fn flush(&mut self, transaction: &mut Transaction) -> Result<usize>;
}
