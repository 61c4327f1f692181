//! Takes a consistent view of a site's saved and unsaved detail, on top of the ledger's [`Snapshot`].

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use chrono::NaiveDate;

use super::DetailFeature;
use super::cache::ColumnCache;
use super::chunks::ChunkMeta;
use super::coverage::{Coverage, dates_of};
use super::new_rows::NewRows;
use super::senders::VisitorGrouping;
use super::table::Table;
use crate::error::{Code, Error, Result};
use crate::fair_semaphore::{Caller, FairSemaphore, Permit, Shares};
use crate::ledger::{Ledger, Mark, Series, SiteId, SiteRef, Snapshot, marks, run_blocking};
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
const PERMIT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_THREADS: usize = 4;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS));

/// The rows that one query reads.
pub struct DetailSnapshot {
    pub(super) snapshot: Snapshot,
    pub(super) days: BTreeMap<NaiveDate, Day>,
    pub(super) cache: Arc<ColumnCache>,
    /// Whether the scan must split visitors by [sender](super::senders).
    pub(super) groups_by_sender: bool,
    /// The number of threads that this query may use.
    pub threads: usize,
    /// The query's threads share the permit, so it is held until the last thread has stopped.
    pub(super) permit: Arc<Permit>,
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
    FairSemaphore::new("queries are running", QUERY_SHARES, PERMIT_TIMEOUT)
}

/// Opens the detail of every day that `range` touches, or refuses if any of those days has a gap. Dates before
/// `first_kept` have expired; with `None`, all dates have.
pub async fn read_detail(
    ledger: &Ledger,
    site: SiteRef,
    caller: Caller,
    range: Range,
    first_kept: Option<NaiveDate>,
    visitors: VisitorGrouping,
) -> Result<DetailSnapshot> {
    let permit = Arc::new(ledger.feature::<DetailFeature>().queries.acquire(site.id, caller).await?);
    let days = Range { from: Step::Day.floor(range.from, site.zone), to: Step::Day.ceil(range.to, site.zone) };
    let mut detail = detail_as_stored(ledger, site, caller, days, first_kept, permit).await?;
    let has_oversized_chunk = |day: &Day| day.chunks.iter().any(ChunkMeta::is_oversized);
    if let Some((date, _)) = detail.days.iter().find(|(_, day)| has_oversized_chunk(day)) {
        return Err(Error::internal(format!(
            "the detail of {date} is too large to read until a start has cut it: see the log"
        )));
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
    let threads = if caller == Caller::Keyed { *THREADS } else { THREADS.div_ceil(2) };
    let mut detail = DetailSnapshot {
        snapshot,
        days: BTreeMap::new(),
        cache: ledger.feature::<DetailFeature>().columns.clone(),
        groups_by_sender: false,
        threads,
        permit,
    };
    for chunk in coverage.chunks {
        detail.days.entry(chunk.date).or_default().chunks.push(chunk);
    }
    let (mut rows, dates) = (NewRows::new(ledger, site), dates_of(days, site.zone));
    let unsaved = detail.run_blocking(move || {
        for bytes in journals.iter().flat_map(|journal| &journal.chunks) {
            chunk::decode(bytes)?.iter().for_each(|record| rows.add(record));
        }
        Ok(rows.into_tables().filter(|(date, _)| dates.contains(date)).collect::<Vec<_>>())
    });
    for (date, table) in unsaved.await? {
        detail.days.entry(date).or_default().unsaved.push(Arc::new(table));
    }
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

impl DetailSnapshot {
    fn group_by_sender(&mut self) -> Result<()> {
        for (date, Day { chunks, unsaved }) in self.days.iter().rev() {
            if chunks.iter().any(|chunk| chunk.has_unknown_senders)
                || unsaved.iter().any(|table| table.senders.are_unknown)
            {
                return Err(Code::ResolutionUnavailable.because(format!(
                    "the rows of {date} do not say who named their visitors, so questions about its visits and visitors need a read key: \
                     send one, or ask from a later date on, which /stats/site gives as `detail_from`"
                )));
            }
            self.groups_by_sender |= chunks.iter().any(|chunk| chunk.has_senders)
                || unsaved.iter().any(|table| !table.senders.by_row.is_empty());
        }
        Ok(())
    }

    /// The number of days that have rows.
    pub fn day_count(&self) -> usize {
        self.days.len()
    }

    /// Runs CPU-heavy work on a blocking thread, which holds the query's permit.
    pub fn run_blocking<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> Result<T> + Send + 'static,
    {
        let permit = self.permit.clone();
        run_blocking(move || {
            let _permit = permit;
            work()
        })
    }
}
