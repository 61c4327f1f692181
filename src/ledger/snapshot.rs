//! A snapshot is one consistent view of a site in both stores. It reads Redis first, then one state of Postgres, and
//! leaves out the generations that this state has recorded. A generation leaves Redis only after it is recorded, so
//! none is missed or doubled.
//!
//! Its ranges and buckets follow the time zone's current rules, whichever rules the tallies were stored under.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use sqlx::PgConnection;
use uuid::Uuid;

use super::read_cache::ReadCache;
use super::saved_state::{DayVersions, SavedState};
use super::{CachedRange, Channel, Figures, Generation, Ledger, Mark, Series, SiteId, SiteRef, Status, Tally, tallies};
use crate::error::{Code, Result};
use crate::fair_semaphore::{Caller, FairSemaphore, Shares};
use crate::stores::{CancellableRead, WITHOUT_TIME_LIMITS};
use crate::time::{Range, Step};

/// Past either of these bounds a read saves first, which costs less than to carry that much in memory.
pub const MAX_UNSAVED_TALLIES: usize = 25_000;
const MAX_UNSAVED_SKETCH_BYTES: usize = 4 << 20;
/// Each read takes a connection to Postgres. The rest of the pool stays free for loads and jobs.
const READS: Shares = Shares {
    all: 8,
    site_with_key: 4,
    all_without_key: 4,
    site_without_key: 3,
    client: 2,
    client_waiting: 64,
    site_waiting: 512,
};
const WAIT_FOR_PERMIT: Duration = Duration::from_secs(5);

/// One state of Postgres, and the tallies from Redis that this state lacks.
pub struct Snapshot {
    pub transaction: CancellableRead,
    pub site: SiteRef,
    unsaved: Vec<UnsavedSeries>,
    /// When it was taken, by the replica's clock.
    now: i64,
    cache: ReadCache,
    versions: DayVersions,
}

struct UnsavedSeries {
    generation: Mark,
    series: Series,
    tallies: Vec<Tally>,
}

/// What a read has taken out of Redis so far.
#[derive(Default)]
struct ReadSize {
    tallies: usize,
    sketch_bytes: usize,
}

pub(super) fn read_semaphore() -> FairSemaphore {
    FairSemaphore::new("reads are running", READS, WAIT_FOR_PERMIT)
}

impl Ledger {
    /// A snapshot of the site. It can read anything from Postgres, but of the unsaved tallies only those that `wanted`
    /// lists.
    pub async fn snapshot(&self, site: SiteRef, caller: Caller, wanted: &[(Series, Range)]) -> Result<Snapshot> {
        let permit = self.reads.acquire(site.id, caller).await?;
        let mut unsaved = match self.read_unsaved(site, wanted).await? {
            Some(unsaved) => unsaved,
            None => self.save_all_answered(site.id).await.map(|_| Vec::new())?,
        };
        let mut transaction = self.postgres.cancellable_read(permit).await?;
        let lineages: Vec<Uuid> = unsaved.iter().map(|part| part.generation.id).collect();
        // Most reads of a series with roll-ups go through the cache, and so need their days' versions.
        let cached = wanted.iter().find(|(series, range)| !series.rollups().is_empty() && *range != Range::ALL);
        let SavedState { zone, marks, versions } =
            SavedState::read(&mut transaction, site.id, &lineages, cached.map(|(_, range)| *range)).await?;
        site.require_same_zone(zone)?;
        marks.require_no_ended_lineage()?;
        unsaved.retain(|part| !marks.covers(part.generation));
        for part in &mut unsaved {
            self.resolve_aliases(&mut transaction, site.id, part.series, &mut part.tallies).await?;
        }
        let (now, cache) = (self.clock.seconds(), self.read_cache.clone());
        Ok(Snapshot { transaction, site, unsaved, now, cache, versions })
    }

    /// A snapshot of Postgres alone, which has all that was counted before the call, for reads of any length.
    pub async fn snapshot_after_save(&self, site: SiteRef) -> Result<Snapshot> {
        self.save_all_answered(site.id).await?;
        let mut snapshot = self.snapshot(site, Caller::Keyed, &[]).await?;
        sqlx::raw_sql(WITHOUT_TIME_LIMITS).execute(&mut **snapshot.transaction).await?;
        if SiteRef::current(&mut snapshot.transaction, site.id).await?.is_none() {
            return Err(Code::Conflict.because("the site has just been deleted or purged"));
        }
        Ok(snapshot)
    }

    /// Puts each tally whose key is an alias under the key that it stands for. Several may then share a bucket and a key.
    pub async fn resolve_aliases(
        &self,
        connection: &mut PgConnection,
        site: SiteId,
        series: Series,
        tallies: &mut [Tally],
    ) -> Result<()> {
        let keys: Vec<&str> = tallies.iter().map(|tally| tally.key.as_str()).collect();
        let aliases = self.aliases(connection, site, series, &keys).await?;
        for tally in tallies {
            if let Some(key) = aliases.get(&tally.key) {
                tally.key.clone_from(key);
            }
        }
        Ok(())
    }

    /// Maps each of `keys` that is an alias in the series to the key that it stands for.
    pub async fn aliases(
        &self,
        connection: &mut PgConnection,
        site: SiteId,
        series: Series,
        keys: &[&str],
    ) -> Result<HashMap<String, String>> {
        match self.owner_of(series) {
            Some(feature) => feature.aliases(connection, site, keys).await,
            None => Ok(HashMap::default()),
        }
    }

    /// Reads the wanted tallies from Redis. Gives `None` if they are too many to hold in memory.
    async fn read_unsaved(&self, site: SiteRef, wanted: &[(Series, Range)]) -> Result<Option<Vec<UnsavedSeries>>> {
        let mut parts = Vec::new();
        let generations = self.unsaved_generations(site.id).await?;
        let mut read_size = ReadSize::default();
        for &(series, range) in wanted {
            let starts = range.stored_starts(series.step, site.zone);
            for generation in &generations {
                let Some(tallies) = self.scan_all(site.id, generation, series, starts, &mut read_size).await? else {
                    return Ok(None);
                };
                parts.push(UnsavedSeries { generation: generation.mark, series, tallies });
            }
            let Some(owner) = self.owner_of(series) else { continue };
            let Some(from_journals) =
                owner.read_journals(self.site_redis(site.id), &generations, series, starts).await?
            else {
                return Ok(None);
            };
            for (generation, tallies) in generations.iter().zip(from_journals) {
                parts.push(UnsavedSeries { generation: generation.mark, series, tallies });
            }
        }
        parts.retain(|part| !part.tallies.is_empty());
        for part in &mut parts {
            Tally::move_to_current_buckets(&mut part.tallies, part.series.step, site.zone);
        }
        Ok(Some(parts))
    }

    /// Reads one series of one generation. Gives `None` once `read_size` passes a bound.
    async fn scan_all(
        &self,
        site: SiteId,
        generation: &Generation,
        series: Series,
        starts: Range,
        read_size: &mut ReadSize,
    ) -> Result<Option<Vec<Tally>>> {
        let mut tallies = Vec::new();
        let Some((_, size)) = generation.sizes.iter().find(|(held, _)| *held == series) else {
            return Ok(Some(tallies));
        };
        read_size.tallies += size;
        let mut cursor = Some(0);
        while let Some(at) = cursor {
            if read_size.tallies > MAX_UNSAVED_TALLIES || read_size.sketch_bytes > MAX_UNSAVED_SKETCH_BYTES {
                return Ok(None);
            }
            let scanned: Vec<Tally>;
            (scanned, cursor) = self.site_redis(site).scan(generation, series, starts, at).await?;
            let sketches = scanned.iter().flat_map(|tally| tally.sketches.iter().flatten());
            read_size.sketch_bytes += sketches.map(|sketch| sketch.0.len()).sum::<usize>();
            tallies.extend(scanned);
        }
        // A scan may return a field twice while its hash is being resized.
        let mut seen = HashSet::default();
        tallies.retain(|tally| seen.insert((tally.bucket, tally.key.clone())));
        Ok(Some(tallies))
    }
}

impl Snapshot {
    /// The unsaved tallies of a series.
    pub fn unsaved(&self, series: Series) -> impl Iterator<Item = &Tally> {
        self.unsaved.iter().filter(move |part| part.series == series).flat_map(|part| &part.tallies)
    }

    /// Saved and unsaved tallies, by bucket. For a roll-up the unsaved ones are of the finer step.
    pub async fn tallies(&mut self, series: Series, range: Range) -> Result<Vec<Tally>> {
        let mut tallies = tallies::select_current(&mut self.transaction, self.site, series, range).await?;
        let unsaved = self.unsaved.iter().filter(|part| part.series.id == series.id).flat_map(|part| &part.tallies);
        tallies.extend(unsaved.filter(|tally| range.contains(tally.bucket)).cloned());
        tallies.sort_by_key(|tally| tally.bucket);
        Ok(tallies)
    }

    /// Saved and unsaved tallies merged, read from the coarsest roll-ups that fit.
    pub async fn figures(&mut self, series: Series, range: Range) -> Result<Figures> {
        let mut figures = self.saved_figures(series, range).await?;
        self.unsaved(series).filter(|tally| range.contains(tally.bucket)).try_for_each(|tally| figures.add(tally))?;
        Ok(figures)
    }

    /// Like [`figures`](Self::figures), without the unsaved tallies.
    pub async fn saved_figures(&mut self, series: Series, range: Range) -> Result<Figures> {
        let mut figures = Figures::default();
        for (step, part) in series.cover(range, self.site.zone) {
            let saved = tallies::select_current(&mut self.transaction, self.site, series.at(step), part).await?;
            saved.iter().try_for_each(|tally| figures.add(tally))?;
        }
        Ok(figures)
    }

    /// What is cached of a range. The series must be one of those that `is_versioned` in Postgres lists.
    pub async fn cached(&mut self, series: Series, range: Range) -> Result<CachedRange> {
        self.cache.range(&mut self.transaction, &mut self.versions, self.site, series, range).await
    }

    /// The start of the days that are likely to change soon: yesterday, or an earlier day with unsaved tallies. The
    /// days before it are *settled*, and those from it on are *recent*.
    pub fn first_recent_day(&self, series: Series) -> i64 {
        let zone = self.site.zone;
        let unsaved = self.unsaved.iter().filter(|part| part.series.id == series.id).flat_map(|part| &part.tallies);
        let yesterday = Step::Day.floor(self.now, zone) - 1;
        Step::Day.floor(unsaved.map(|tally| tally.bucket).fold(yesterday, i64::min), zone)
    }

    /// Like [`cached`](Self::cached), for the settled and the recent part of a range, so that a save outdates only the
    /// small one. A part without saved tallies is left out.
    pub async fn cached_parts(&mut self, series: Series, range: Range) -> Result<Vec<CachedRange>> {
        let split = self.first_recent_day(series).min(range.to).max(range.from);
        let mut parts = Vec::new();
        for part in [Range { to: split, ..range }, Range { from: split, ..range }] {
            if part.from < part.to {
                parts.push(self.cached(series, part).await?);
            }
        }
        parts.retain(|part| part.days > 0);
        Ok(parts)
    }

    /// The buckets of a range exactly as Postgres stores them, for queries that look rows up by bucket.
    pub async fn stored_buckets(&mut self, series: Series, range: Range) -> Result<Vec<i64>> {
        tallies::buckets(&mut self.transaction, self.site.id, series, range.stored_starts(series.step, self.site.zone))
            .await
    }

    /// The start of the first day on which any of these channels counted an event. The intake knows
    /// that day even after their tallies have been rolled up into months.
    pub async fn first_counted_day(&mut self, channels: &[Channel]) -> Result<Option<i64>> {
        let series = Series::INTAKE;
        let keys: Vec<String> = channels.iter().map(|channel| channel.intake_key(Status::Counted)).collect();
        let saved = tallies::first_bucket_with(&mut self.transaction, self.site.id, series, &keys).await?;
        let unsaved = self.unsaved(series).filter(|tally| keys.contains(&tally.key)).map(|tally| tally.bucket);
        Ok(unsaved.chain(saved.map(|saved| series.step.current_start(saved, self.site.zone))).min())
    }

    /// The first saved or unsaved bucket of a series, or of one of its roll-ups.
    pub async fn first_bucket(&mut self, series: Series) -> Result<Option<i64>> {
        let (step, zone) = (series.step, self.site.zone);
        let saved = tallies::first_bucket(&mut self.transaction, self.site.id, series, Range::ALL).await?;
        let unsaved = self.unsaved.iter().filter(|part| part.series.id == series.id).flat_map(|part| &part.tallies);
        let unsaved = unsaved.map(|tally| tally.bucket).min();
        Ok(saved
            .map(|saved| step.current_start(saved, zone))
            .into_iter()
            .chain(unsaved.map(|fine| step.floor(fine, zone)))
            .min())
    }
}
