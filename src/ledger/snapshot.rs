//! Reading: Redis first, then one state of Postgres, leaving out the generations that this state
//! has recorded. A generation leaves Redis only after it is recorded, so none is missed or doubled.
//!
//! A snapshot takes ranges and gives buckets as today's rules cut them, whichever rules they were stored under.

use std::time::Duration;

use foldhash::HashSet;

use super::live::Generation;
use super::stored;
use super::totals::aliases;
use super::{Channel, Dimension, Ledger, Figures, Mark, Series, SiteId, SiteRef, Status, Tally};
use crate::error::Result;
use crate::stores::Reading;
use crate::time::Range;
use crate::fair_semaphore::{Caller, Shares, FairSemaphore};

/// Past any of these bounds a read saves first, which costs less than to carry that much in memory.
const LIVE_TALLIES: usize = 25_000;
const LIVE_SKETCH_BYTES: usize = 4 << 20;
const LIVE_JOURNAL_BYTES: u64 = 64 << 20;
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

pub struct Snapshot {
    pub(super) transaction: Reading,
    pub site: SiteRef,
    live: Vec<Part>,
}

struct Part {
    generation: Mark,
    series: Series,
    tallies: Vec<Tally>,
}

/// What a read has taken out of Redis so far.
#[derive(Default)]
struct Load {
    tallies: usize,
    sketch_bytes: usize,
}

pub(super) fn read_semaphore() -> FairSemaphore {
    FairSemaphore::new("reads are running", READS, WAIT_FOR_PERMIT)
}

impl Ledger {
    /// A view of the site that holds, of Redis, these ranges of these series.
    pub async fn snapshot(&self, site: SiteRef, caller: Caller, wanted: &[(Series, Range)]) -> Result<Snapshot> {
        let permit = self.reads.acquire(site.id, caller).await?;
        let mut live = match self.read_live(site, wanted).await? {
            Some(live) => live,
            None => self.save_all_answered(site.id).await.map(|_| Vec::new())?,
        };
        let mut transaction = self.postgres.reading(permit).await?;
        let generations: Vec<Mark> = live.iter().map(|part| part.generation).collect();
        let saved = stored::marks(&mut transaction, site.id, generations).await?;
        live.retain(|part| !saved.covers(part.generation));
        for part in live.iter_mut().filter(|part| part.series == Series::ARTICLES) {
            aliases::resolve(&mut transaction, site.id, &mut part.tallies).await?;
        }
        Ok(Snapshot { transaction, site, live })
    }

    /// Gives `None` if there is too much.
    async fn read_live(&self, site: SiteRef, wanted: &[(Series, Range)]) -> Result<Option<Vec<Part>>> {
        let mut parts = Vec::new();
        let generations = self.unsaved(site.id).await?;
        let mut load = Load::default();
        for &(series, range) in wanted {
            let starts = range.stored(series.step, site.zone);
            for generation in &generations {
                let Some(tallies) = self.scan_all(site.id, generation, series, starts, &mut load).await? else {
                    return Ok(None);
                };
                parts.push(Part { generation: generation.mark, series, tallies });
            }
            let journal_bytes: u64 = generations.iter().map(|generation| generation.journal.bytes).sum();
            let Some(dimension) = Dimension::of(series).filter(|_| journal_bytes > 0) else { continue };
            if journal_bytes > LIVE_JOURNAL_BYTES {
                return Ok(None);
            }
            let Some(folded) = self.read_journals(site.id, &generations, dimension, starts, LIVE_TALLIES).await? else {
                return Ok(None);
            };
            for (generation, tallies) in generations.iter().zip(folded) {
                parts.push(Part { generation: generation.mark, series, tallies });
            }
        }
        parts.retain(|part| !part.tallies.is_empty());
        for part in &mut parts {
            Tally::move_to_owners(&mut part.tallies, part.series.step, site.zone);
        }
        Ok(Some(parts))
    }

    /// Gives `None` once `load` is too much.
    async fn scan_all(
        &self,
        site: SiteId,
        generation: &Generation,
        series: Series,
        starts: Range,
        load: &mut Load,
    ) -> Result<Option<Vec<Tally>>> {
        let mut tallies = Vec::new();
        let Some((_, size)) = generation.sizes.iter().find(|(held, _)| *held == series) else {
            return Ok(Some(tallies));
        };
        load.tallies += size;
        let mut cursor = Some(0);
        while let Some(at) = cursor {
            if load.tallies > LIVE_TALLIES || load.sketch_bytes > LIVE_SKETCH_BYTES {
                return Ok(None);
            }
            let scanned: Vec<Tally>;
            (scanned, cursor) = self.site_redis(site).scan(generation, series, starts, at).await?;
            let sketches = scanned.iter().flat_map(|tally| tally.sketches.iter().flatten());
            load.sketch_bytes += sketches.map(|sketch| sketch.0.len()).sum::<usize>();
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
    pub fn live(&self, series: Series) -> impl Iterator<Item = &Tally> {
        self.live.iter().filter(move |part| part.series == series).flat_map(|part| &part.tallies)
    }

    /// Saved and unsaved tallies, by bucket. For a roll-up the unsaved ones are of the finer step.
    pub async fn tallies(&mut self, series: Series, range: Range) -> Result<Vec<Tally>> {
        let mut tallies = stored::select_owned(&mut self.transaction, self.site, series, range).await?;
        let live = self.live.iter().filter(|part| part.series.id == series.id).flat_map(|part| &part.tallies);
        tallies.extend(live.filter(|tally| range.contains(tally.bucket)).cloned());
        tallies.sort_by_key(|tally| tally.bucket);
        Ok(tallies)
    }

    /// Saved and unsaved tallies merged, read from the coarsest roll-ups that fit.
    pub async fn figures(&mut self, series: Series, range: Range) -> Result<Figures> {
        let mut figures = Figures::of(self.site_redis(series).filter(|tally| range.contains(tally.bucket)))?;
        for (step, part) in series.cover(range, self.site.zone) {
            let saved = stored::select_owned(&mut self.transaction, self.site, series.at(step), part).await?;
            saved.iter().try_for_each(|tally| figures.add(tally))?;
        }
        Ok(figures)
    }

    /// The starts under which a range of a series is saved, for queries that look rows up by them.
    pub async fn stored_buckets(&mut self, series: Series, range: Range) -> Result<Vec<i64>> {
        stored::buckets(&mut self.transaction, self.site.id, series, range.stored(series.step, self.site.zone)).await
    }

    /// The start of the first day on which any of these channels counted an event. The intake knows
    /// that day even after a counter has been rolled up into months.
    pub async fn first_counted_day(&mut self, channels: &[Channel]) -> Result<Option<i64>> {
        let series = Series::INTAKE;
        let keys: Vec<String> = channels.iter().map(|channel| channel.intake_key(Status::Counted)).collect();
        let saved = stored::first_bucket_with(&mut self.transaction, self.site.id, series, &keys).await?;
        let unsaved = self.site_redis(series).filter(|tally| keys.contains(&tally.key)).map(|tally| tally.bucket);
        Ok(unsaved.chain(saved.map(|saved| series.step.owner(saved, self.site.zone))).min())
    }

    /// The first saved or unsaved bucket of a series, or of one of its roll-ups.
    pub async fn first_bucket(&mut self, series: Series) -> Result<Option<i64>> {
        let (step, zone) = (series.step, self.site.zone);
        let saved = stored::first_bucket(&mut self.transaction, self.site.id, series, Range::ALL).await?;
        let live = self.live.iter().filter(|part| part.series.id == series.id).flat_map(|part| &part.tallies);
        let unsaved = live.map(|tally| tally.bucket).min();
        Ok(saved
            .map(|saved| step.owner(saved, zone))
            .into_iter()
            .chain(unsaved.map(|fine| step.floor(fine, zone)))
            .min())
    }
}
