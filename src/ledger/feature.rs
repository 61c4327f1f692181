//! All that the ledger asks of the features that count into it.

use std::any::Any;

use async_trait::async_trait;
use foldhash::HashMap;
use sqlx::PgConnection;

use super::{
    Batch, CappedList, Entry, Event, Generation, Ledger, ScriptPart, Series, SeriesSave, SiteId, SiteRedis, SiteRef,
    Tally, purge_tallies,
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

    /// Its tables that have a column `site`. A site's rows are deleted from them along with the site.
    fn tables(&self) -> &'static [&'static str] {
        &[]
    }

    // Writing a batch.

    /// Its part of the Redis scripts, if it keeps a cache that every write must update.
    fn script_part(&self) -> Option<ScriptPart> {
        None
    }

    /// Runs its other scripts once, on the batch that [`Ledger::self_test`] has written.
    async fn self_test(&self, _redis: SiteRedis<'_>, _now: i64) -> Result<()> {
        Ok(())
    }

    /// Changes a new batch before it is logged. No store may be asked.
    fn prepare_batch(&self, _batch: &mut Batch) {}

    /// Lists the keys of an event that need room under its cap.
    fn for_each_capped_key(&self, _event: &Event, _visit: &mut dyn FnMut(CappedList, &str)) {}

    /// Changes an event so that it no longer has the keys for which there was no room.
    fn refuse_keys(&self, _event: &mut Event, _is_refused: &dyn Fn(Series, &str) -> bool) {}

    /// Brings batches from the spool up to date, above all by leaving out what was removed while they waited.
    async fn before_replay(&self, _transaction: &mut Transaction, _site: SiteId, _entries: &mut [Entry]) -> Result<()> {
        Ok(())
    }

    // Saving a generation.

    /// What it saves of the generation's records.
    fn journal_sink(&self, _site: SiteRef) -> Option<Box<dyn JournalSink>> {
        None
    }

    /// Saves one of its series, and gives the number of tallies.
    async fn save_series(
        &self,
        _ledger: &Ledger,
        transaction: &mut Transaction,
        save: SeriesSave<'_>,
    ) -> Result<usize> {
        save.merge_all(transaction).await
    }

    /// Runs once the generation's records and series are all in the transaction.
    async fn finish_save(&self, _ledger: &Ledger, _transaction: &mut Transaction, _site: SiteRef) -> Result<()> {
        Ok(())
    }

    /// Frees what it has cached of generations that have left Redis.
    fn after_save(&self, _site: SiteId) {}

    // Recovering.

    /// Runs once a recovery has closed the site in Redis, and before it saves what Redis has.
    async fn before_recovery(&self, _redis: SiteRedis<'_>) -> Result<()> {
        Ok(())
    }

    // Reading.

    /// For each generation, the tallies of one of its series that it works out from the journal.
    /// `None` means that there is too much to read, and the ledger then saves first.
    async fn read_journals(
        &self,
        _redis: SiteRedis<'_>,
        _generations: &[Generation],
        _series: Series,
        _starts: Range,
    ) -> Result<Option<Vec<Vec<Tally>>>> {
        Ok(Some(Vec::new()))
    }

    /// For each of these keys of its series that is an alias, the key that it stands for.
    async fn aliases(
        &self,
        _connection: &mut PgConnection,
        _site: SiteId,
        _keys: &[&str],
    ) -> Result<HashMap<String, String>> {
        Ok(HashMap::default())
    }

    // Removing.

    /// Removes whole days. `saved` lists its series of which the site has tallies, at each of their steps.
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

    /// Keeps what must outlast a site's id, which the transaction is about to retire.
    async fn before_retirement(&self, _transaction: &mut Transaction, _site: SiteId) -> Result<()> {
        Ok(())
    }
}

/// Collects a journal's records in memory, and writes what it makes of them in parts.
#[async_trait]
pub trait JournalSink: Send {
    fn add(&mut self, record: &Record);

    /// Whether it must be flushed before it takes many more.
    fn is_full(&self) -> bool;

    /// Writes all that it holds, and gives the number of tallies among that.
    async fn flush(&mut self, transaction: &mut Transaction) -> Result<usize>;
}
