//! Lists and seals a site's generations in Redis, and reads their tallies and journals.

use std::sync::Arc;

use redis::Value;
use uuid::Uuid;

use super::{CHUNKS, GENERATIONS, SCAN, SiteRedis, series_name, unreadable};
use crate::error::Result;
use crate::ledger::{Mark, Series, Sketch, Tally};
use crate::time::Range;

/// Fields read by one call, few enough that Redis is never held up for long.
const COUNTS_PER_SCAN: usize = 2000;
const SKETCHES_PER_SCAN: usize = 100;
/// A scanned row starts with its field and its count.
const COLUMNS_BEFORE_SKETCHES: usize = 2;

/// All that Redis has taken for a site between two seals. A sealed generation never changes, so it can be saved.
pub struct Generation {
    /// Its lineage and number.
    pub mark: Mark,
    /// When the generation was opened, in Unix seconds.
    pub opened: i64,
    /// The number of tallies in each series.
    pub sizes: Vec<(Series, usize)>,
    /// Each writer's last batch in the generation.
    pub writer_marks: Vec<Mark>,
    pub journal: JournalSize,
    /// The length of its list of retry ids, which has an entry for each batch with ids to save.
    pub id_lists: usize,
    /// Identifies the Redis server that listed it. The stamp changes with a restart, a promotion or a flush.
    pub stamp: Arc<str>,
    pub(super) name: String,
}

/// A site's lineage and its unsaved generations, as one script saw them.
pub struct Listing {
    /// `None` while the site is closed.
    pub lineage: Option<Uuid>,
    /// Oldest first.
    pub generations: Vec<Generation>,
}

/// A tally in Redis, which counts unless Postgres has recorded its generation.
pub struct UnsavedTally {
    pub generation: Mark,
    pub tally: Tally,
}

pub struct JournalSize {
    pub chunks: usize,
    pub bytes: u64,
}

/// A generation as `generations.lua` lists it.
type Listed = (String, i64, Vec<(String, usize)>, Vec<(String, i64)>, usize, u64, usize);

impl SiteRedis<'_> {
    /// The generations in Redis, oldest first.
    pub async fn generations(self) -> Result<Vec<Generation>> {
        Ok(self.listing().await?.generations)
    }

    pub async fn listing(self) -> Result<Listing> {
        self.list(false).await
    }

    /// Seals the open generation, and lists them all. None of these will be written to again.
    pub async fn seal(self) -> Result<Listing> {
        self.list(true).await
    }

    async fn list(self, seal: bool) -> Result<Listing> {
        let (stamp, lineage, listed): (String, Option<String>, Vec<Listed>) = self.run(&GENERATIONS, seal).await?;
        let stamp: Arc<str> = stamp.into();
        let generation = |(name, opened, sizes, batches, chunks, bytes, id_lists): Listed| {
            let size = |(series, size): (String, usize)| Some((self.parse_series(&series)?, size));
            let batch = |(id, sequence): (String, i64)| Some(Mark { id: Uuid::try_parse(&id).ok()?, sequence });
            Some(Generation {
                mark: parse_mark(&name)?,
                opened,
                sizes: sizes.into_iter().map(size).collect::<Option<_>>()?,
                writer_marks: batches.into_iter().map(batch).collect::<Option<_>>()?,
                journal: JournalSize { chunks, bytes },
                id_lists,
                name,
                stamp: stamp.clone(),
            })
        };
        let generations = listed.into_iter().map(generation).collect::<Option<_>>();
        Ok(Listing {
            lineage: lineage.and_then(|lineage| Uuid::try_parse(&lineage).ok()),
            generations: generations.ok_or_else(|| unreadable("generation"))?,
        })
    }

    /// Some chunks of the journal from this position on, or none if it has no more.
    pub async fn chunks(self, generation: &Generation, first: usize) -> Result<Vec<Vec<u8>>> {
        self.run(&CHUNKS, (&*generation.stamp, &generation.name, first, "chunks")).await
    }

    /// The tallies of a series at `cursor`, and the next cursor unless they were the last.
    pub async fn scan(
        self,
        generation: &Generation,
        series: Series,
        range: Range,
        cursor: u64,
    ) -> Result<(Vec<Tally>, Option<u64>)> {
        let (values, next) = self.scan_values(generation, series, range, cursor).await?;
        let rows = values.chunks_exact(COLUMNS_BEFORE_SKETCHES + series.sketches());
        let mut tallies = Vec::with_capacity(rows.len());
        for row in rows {
            let tally = parse_tally(row).ok_or_else(|| unreadable("tally"))?;
            if range.contains(tally.bucket) {
                tallies.push(tally);
            }
        }
        Ok((tallies, next))
    }

    /// Removes the sketches of a series that cannot be read, and gives their number. Counts stay.
    pub async fn drop_corrupt_sketches(self, generation: &Generation, series: Series) -> Result<usize> {
        let (mut dropped, mut cursor) = (0, Some(0));
        while let Some(at) = cursor {
            let values;
            (values, cursor) = self.scan_values(generation, series, Range::ALL, at).await?;
            for row in values.chunks_exact(COLUMNS_BEFORE_SKETCHES + series.sketches()) {
                let field = bytes_of(&row[0]);
                for (number, sketch) in (1..).zip(&row[COLUMNS_BEFORE_SKETCHES..]) {
                    if bytes_of(sketch).is_some_and(|bytes| Sketch::from_hyll(bytes).is_err()) {
                        let place = (&generation.name, series_name(series), number, field);
                        self.run::<()>(&self.shared.forget, ("sketch", place)).await?;
                        dropped += 1;
                    }
                }
            }
        }
        Ok(dropped)
    }

    /// One page of a scan, as a flat list of its rows' values.
    async fn scan_values(
        self,
        generation: &Generation,
        series: Series,
        range: Range,
        cursor: u64,
    ) -> Result<(Vec<Value>, Option<u64>)> {
        let sketches = series.sketches();
        let size = if sketches == 0 { COUNTS_PER_SCAN } else { SKETCHES_PER_SCAN };
        let place = (&*generation.stamp, &generation.name, series_name(series));
        let (next, values): (u64, Value) =
            self.run(&SCAN, (place, sketches, cursor, size, range.from, range.to)).await?;
        Ok((values.into_sequence().map_err(|_| unreadable("scan"))?, (next != 0).then_some(next)))
    }
}

/// The lineage and number in the name of a generation.
pub fn parse_mark(generation: &str) -> Option<Mark> {
    let (lineage, number) = generation.split_once(':')?;
    Some(Mark { id: Uuid::try_parse(lineage).ok()?, sequence: number.parse().ok()? })
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::BulkString(bytes) if !bytes.is_empty() => Some(bytes),
        _ => None,
    }
}

fn parse_tally(row: &[Value]) -> Option<Tally> {
    let bytes = |index: usize| bytes_of(row.get(index)?);
    let text = |index: usize| str::from_utf8(bytes(index)?).ok();
    let sketch = |index: usize| bytes(index).map(Sketch::from_hyll).transpose().ok();
    let (bucket, key) = text(0)?.split_once(':')?;
    Some(Tally {
        bucket: bucket.parse().ok()?,
        key: key.to_owned(),
        count: text(1)?.parse().ok()?,
        sketches: [sketch(2)?, sketch(3)?],
    })
}
