//! Takes a consistent view of a site's saved and unsaved detail, on top of the ledger's [`Snapshot`].

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use chrono::NaiveDate;
use foldhash::quality::RandomState;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::block::Block;
use super::cache::{DerivedKey, DetailCache, DiskSpace};
use super::chunks::{self, ChunkMeta};
use super::coverage::{Coverage, dates_of};
use super::new_rows::NewRows;
use super::old_chunks::convert_old_chunks;
use super::partitions::PartitionPlan;
use super::quick_purge::purge_quickly_if_long;
use super::senders::VisitorGrouping;
use super::table::Table;
use super::{ALL_DATES, DetailFeature};
use crate::cpu_pool::{self, CORES};
use crate::error::{Code, Result};
use crate::fair_semaphore::{Caller, FairSemaphore, Permit, Shares};
use crate::ledger::{Ledger, Mark, Series, SiteId, SiteRef, Snapshot, marks};
use crate::record::chunk;
use crate::time::{Range, Step};

/// With a larger unsaved journal, a query saves it first. That costs less than sorting it for every query.
const MAX_JOURNAL_BYTES: u64 = 4 << 20;
/// Queries are CPU-bound, so running more at once would not finish them sooner. All callers without a key share one
/// permit, and no site can take all the other permits.
const QUERY_SHARES: Shares = Shares {
    all: 4,
    site_with_key: 2,
    all_without_key: 1,
    site_without_key: 1,
    client: 1,
    client_waiting: 64,
    site_waiting: 512,
};
const WAIT_FOR_PERMIT: Duration = Duration::from_secs(30);
const COMMAND_CACHE_BYTES: u64 = 32 << 20;

/// The rows that one query reads.
pub struct DetailSnapshot {
    pub(super) snapshot: Snapshot,
    /// The days of `listed` that have rows.
    pub(super) days: BTreeMap<NaiveDate, Day>,
    /// At first the dates of the query's range. People and visits reach beyond it, so it [grows](Self::list).
    listed: RangeInclusive<NaiveDate>,
    /// The unsaved rows of dates that are not listed yet.
    unsaved: BTreeMap<NaiveDate, Vec<Arc<Table>>>,
    /// Earlier dates have expired.
    first_kept: NaiveDate,
    /// Stands for the unsaved rows in fingerprints. No other snapshot has the same.
    id: Uuid,
    pub cache: Arc<DetailCache>,
    hasher: RandomState,
    pub(super) grouping: VisitorGrouping,
    /// The number of threads that this query may use.
    pub threads: usize,
    /// The memory for what it remembers about people.
    pub query_bytes: usize,
    /// Where it may put what does not fit in that memory.
    pub disk: Option<DiskSpace>,
    /// The query's threads share the permit, so it is held until the last thread has stopped.
    pub(super) permit: Arc<Permit>,
    _quick_purge: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(super) struct Day {
    /// Oldest first.
    pub chunks: Vec<ChunkMeta>,
    pub unsaved: Vec<Arc<Table>>,
}

struct Journal {
    generation: Mark,
    chunks: Vec<Vec<u8>>,
}

pub fn query_semaphore() -> FairSemaphore {
    FairSemaphore::new("queries are running", QUERY_SHARES, WAIT_FOR_PERMIT)
}

/// Opens the detail of every day that `range` touches, or refuses if any of those days has a gap. Dates before
/// `first_kept` have expired; with `None`, all dates have. The question looks at no visit before `history_from`.
pub async fn read_detail(
    ledger: &Ledger,
    site: SiteRef,
    caller: Caller,
    range: Range,
    first_kept: Option<NaiveDate>,
    history_from: NaiveDate,
    visitors: VisitorGrouping,
) -> Result<DetailSnapshot> {
    let permit = Arc::new(ledger.feature::<DetailFeature>().queries.acquire(site.id, caller).await?);
    let days = Range { from: Step::Day.floor(range.from, site.zone), to: Step::Day.ceil(range.to, site.zone) };
    let mut detail = detail_as_stored(ledger, site, caller, days, first_kept, permit.clone()).await?;
    let in_reach = Block::surroundings(&(history_from..=*detail.listed.end()));
    if chunks::any_is_old(&mut detail.snapshot.transaction, site.id, &in_reach).await? {
        drop(detail);
        match ledger.while_postgres_is_up(convert_old_chunks(ledger, site.id, &in_reach)).await {
            // A damaged chunk fails only the questions that read it.
            Err(error) if error.code == Code::Internal => {}
            converted => converted?,
        }
        detail = detail_as_stored(ledger, site, caller, days, first_kept, permit).await?;
    }
    if visitors == VisitorGrouping::BySender {
        detail.group_by_sender()?;
    }
    Ok(detail)
}

async fn detail_as_stored(
    ledger: &Ledger,
    site: SiteRef,
    caller: Caller,
    days: Range,
    first_kept: Option<NaiveDate>,
    permit: Arc<Permit>,
) -> Result<DetailSnapshot> {
    let mut journals = unsaved_journals(ledger, site.id).await?;
    let mut snapshot = ledger.snapshot(site, caller, &[(Series::INTAKE, days)]).await?;
    let generations: Vec<Mark> = journals.iter().map(|journal| journal.generation).collect();
    let saved = marks::recorded_for_read(&mut snapshot.transaction, site.id, generations).await?;
    journals.retain(|journal| !saved.covers(journal.generation));

    let coverage = Coverage::of(&mut snapshot, days, first_kept).await?;
    coverage.imported.require_more_than_totals("detail")?;
    if let Some(date) = coverage.last_date_with_a_gap() {
        let advice = match first_kept {
            Some(_) => "ask from a later date on, which /stats/site gives as `detail_from`",
            None => "the site keeps none, as its `detail_days` is 0",
        };
        return Err(Code::ResolutionUnavailable.because(format!(
            "{date} has page views or events without detail: {advice}. /stats/daily and /stats/top need no detail"
        )));
    }
    let dates = dates_of(days, site.zone);
    let mut detail = DetailSnapshot::new(ledger, snapshot, dates.clone(), first_kept, permit);
    detail.threads = if caller == Caller::Keyed { *CORES } else { CORES.div_ceil(2) };
    let mut rows = NewRows::new(ledger, site);
    let unsaved = detail.run_blocking(move || {
        for bytes in journals.iter().flat_map(|journal| &journal.chunks) {
            chunk::decode(bytes)?.iter().for_each(|record| rows.add(record));
        }
        Ok(rows.into_tables().collect::<Vec<_>>())
    });
    for (date, table) in unsaved.await? {
        detail.unsaved.entry(date).or_default().push(Arc::new(table));
    }
    detail.add_days(dates, coverage.chunks);
    Ok(detail)
}

async fn unsaved_journals(ledger: &Ledger, site: SiteId) -> Result<Vec<Journal>> {
    let generations = ledger.unsaved_generations(site).await?;
    let bytes: u64 = generations.iter().map(|generation| generation.journal.bytes).sum();
    if bytes > MAX_JOURNAL_BYTES {
        return ledger.save_all_answered(site).await.map(|_| Vec::new());
    }
    let mut journals = Vec::new();
    for generation in &generations {
        let mut chunks = Vec::new();
        while chunks.len() < generation.journal.chunks {
            let more = ledger.site_redis(site).chunks(generation, chunks.len()).await?;
            if more.is_empty() {
                // The generation was saved after it was listed, so the read will skip its journal.
                break;
            }
            chunks.extend(more);
        }
        journals.push(Journal { generation: generation.mark, chunks });
    }
    Ok(journals)
}

impl Day {
    pub fn has_users(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.has_users) || self.unsaved.iter().any(|table| table.has_users())
    }

    pub fn has_senders(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.has_senders) || self.unsaved.iter().any(|table| table.has_senders())
    }

    pub fn size_in_rows(&self) -> i64 {
        let saved = self.chunks.iter().map(|chunk| chunk.size_in_rows);
        saved.chain(self.unsaved.iter().map(|table| table.size_in_rows())).sum()
    }

    fn has_passive_rows(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.has_passive_rows)
            || self.unsaved.iter().any(|table| table.has_passive_rows())
    }

    fn has_unknown_senders(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.has_unknown_senders)
            || self.unsaved.iter().any(|table| table.has_unknown_senders)
    }
}

impl DetailSnapshot {
    /// The caller adds the days of `listed`.
    fn new(
        ledger: &Ledger,
        snapshot: Snapshot,
        listed: RangeInclusive<NaiveDate>,
        first_kept: Option<NaiveDate>,
        permit: Arc<Permit>,
    ) -> Self {
        let feature = ledger.feature::<DetailFeature>();
        Self {
            snapshot,
            days: BTreeMap::new(),
            listed,
            unsaved: BTreeMap::new(),
            first_kept: first_kept.unwrap_or(NaiveDate::MAX),
            id: Uuid::new_v4(),
            cache: feature.cache.clone(),
            hasher: feature.hasher.clone(),
            grouping: VisitorGrouping::ByName,
            threads: 1,
            query_bytes: feature.limits.query_bytes,
            disk: feature.limits.disk.clone(),
            permit,
            _quick_purge: purge_quickly_if_long(),
        }
    }

    /// All saved rows, whatever gaps they have, with a cache of their own, since a command has none.
    pub(super) async fn of_saved(ledger: &Ledger, snapshot: Snapshot, first_kept: Option<NaiveDate>) -> Result<Self> {
        let permit = ledger.feature::<DetailFeature>().queries.acquire(snapshot.site.id, Caller::Keyed).await?;
        let before_all = *ALL_DATES.start()..=*ALL_DATES.start();
        let mut detail = Self::new(ledger, snapshot, before_all, first_kept, Arc::new(permit));
        detail.cache = Arc::new(DetailCache::new(COMMAND_CACHE_BYTES, None));
        detail.list(&ALL_DATES).await?;
        Ok(detail)
    }

    fn group_by_sender(&mut self) -> Result<()> {
        self.grouping = VisitorGrouping::BySender;
        let Some((date, _)) = self.days.iter().rfind(|(_, day)| day.has_unknown_senders()) else { return Ok(()) };
        Err(Code::ResolutionUnavailable.because(format!(
            "the rows of {date} do not say who named their visitors, so questions about its visits and visitors need a read key: \
             send one, or ask from a later date on, which /stats/site gives as `detail_from`"
        )))
    }

    /// Extends the snapshot to these dates, as far as they are kept.
    pub async fn list(&mut self, dates: &RangeInclusive<NaiveDate>) -> Result<()> {
        let (first, last) = self.listed.clone().into_inner();
        let earlier = first.pred_opt().map(|before| *dates.start()..=before);
        let later = last.succ_opt().map(|after| after..=*dates.end());
        for dates in earlier.into_iter().chain(later) {
            let kept = self.first_kept.max(*dates.start())..=*dates.end();
            if !kept.is_empty() {
                let chunks = chunks::list(&mut self.snapshot.transaction, self.snapshot.site.id, &kept).await?;
                self.add_days(kept, chunks);
            }
        }
        self.listed = first.min(*dates.start())..=last.max(*dates.end());
        if self.grouping == VisitorGrouping::BySender {
            self.days.retain(|_, day| !day.has_unknown_senders());
        }
        Ok(())
    }

    fn add_days(&mut self, dates: RangeInclusive<NaiveDate>, chunks: Vec<ChunkMeta>) {
        for chunk in chunks {
            self.days.entry(chunk.date).or_default().chunks.push(chunk);
        }
        for (date, tables) in self.unsaved.extract_if(dates, |_, _| true) {
            self.days.entry(date).or_default().unsaved = tables;
        }
    }

    /// Earlier dates have expired.
    pub fn first_kept(&self) -> NaiveDate {
        self.first_kept
    }

    /// The [listed](Self::list) days among these dates that have rows.
    pub(super) fn days_of(&self, dates: RangeInclusive<NaiveDate>) -> impl Iterator<Item = (NaiveDate, &Day)> {
        let (first, last) = dates.into_inner();
        self.days.range(first..).map(|(date, day)| (*date, day)).take_while(move |(date, _)| *date <= last)
    }

    pub(super) fn dates_where(&self, dates: RangeInclusive<NaiveDate>, is_wanted: fn(&Day) -> bool) -> Vec<NaiveDate> {
        self.days_of(dates).filter(|(_, day)| is_wanted(day)).map(|(date, _)| date).collect()
    }

    /// The [listed](Self::list) dates among these that have rows.
    pub fn dates_with_rows(&self, dates: RangeInclusive<NaiveDate>) -> Vec<NaiveDate> {
        self.dates_where(dates, |_| true)
    }

    /// The size of the [listed](Self::list) days among these dates, counted in plain rows.
    pub fn size_in_rows(&self, dates: RangeInclusive<NaiveDate>) -> i64 {
        self.days_of(dates).map(|(_, day)| day.size_in_rows()).sum()
    }

    /// Whether a [listed](Self::list) day among these dates has a server event, or a row that is not interactive.
    pub fn has_passive_rows(&self, dates: RangeInclusive<NaiveDate>) -> bool {
        self.days_of(dates).any(|(_, day)| day.has_passive_rows())
    }

    /// Whether a [listed](Self::list) day among these dates has a row or a report with a user.
    pub fn has_users(&self, dates: RangeInclusive<NaiveDate>) -> bool {
        self.days_of(dates).any(|(_, day)| day.has_users())
    }

    /// The key of a value that depends only on `name`, and on the rows of these [listed](Self::list) dates.
    pub fn derived_key(&self, name: impl Hash, dates: RangeInclusive<NaiveDate>) -> DerivedKey {
        let SiteRef { id, zone, .. } = self.snapshot.site;
        let name = self.hasher.hash_one((id, zone.name(), self.grouping, name));
        let ids_of = |(_, day): (NaiveDate, &Day)| {
            let unsaved = (!day.unsaved.is_empty()).then_some(self.id);
            day.chunks.iter().map(|chunk| chunk.id).chain(unsaved).collect::<Vec<Uuid>>()
        };
        let ids: Vec<Uuid> = self.days_of(dates).flat_map(ids_of).collect();
        DerivedKey { name, fingerprint: self.hasher.hash_one((name, ids)) }
    }

    /// The key of a chunk's columns.
    pub(super) fn key_of(&self, chunk: &ChunkMeta) -> DerivedKey {
        DerivedKey {
            name: self.hasher.hash_one(chunk.id),
            fingerprint: self.hasher.hash_one((chunk.arrival, chunk.id)),
        }
    }

    /// The key of the columns that the plan's chunks have together.
    pub(super) fn key_of_plan(&self, date: NaiveDate, plan: &PartitionPlan) -> DerivedKey {
        let name = self.hasher.hash_one((self.snapshot.site.id, date, plan.shard));
        let ids: Vec<Uuid> = plan.chunks.iter().map(|chunk| chunk.id).collect();
        DerivedKey { name, fingerprint: self.hasher.hash_one((name, ids)) }
    }

    /// Runs CPU-heavy work on a thread of low priority, which holds the query's permit.
    pub fn run_blocking<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> Result<T> + Send + 'static,
    {
        let permit = self.permit.clone();
        cpu_pool::run_blocking(move || {
            let _permit = permit;
            work()
        })
    }
}
