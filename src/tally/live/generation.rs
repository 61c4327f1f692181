use std::sync::Arc;

use redis::Value;
use uuid::Uuid;

use super::{GENERATIONS, Live, SCAN, UNLINK, parse_series, series_name, unreadable};
use crate::error::Result;
use crate::tally::{Mark, Series, Sketch, Tally};
use crate::time::Range;

/// Fields read by one call, few enough that Redis is never held up for long.
const COUNTS_CHUNK: usize = 2000;
const SKETCHES_CHUNK: usize = 100;

/// What was written between two seals.
pub struct Generation {
    /// Its lineage and number.
    pub mark: Mark,
    pub opened: i64,
    /// The number of tallies in each series.
    pub sizes: Vec<(Series, usize)>,
    /// Each writer's last batch in it.
    pub batches: Vec<Mark>,
    name: String,
    stamp: Arc<str>,
}

type Listed = (String, i64, Vec<(String, usize)>, Vec<(String, i64)>);

impl Live<'_> {
    /// The generations in Redis, oldest first.
    pub async fn generations(self) -> Result<Vec<Generation>> {
        self.list(false).await
    }

    /// The same, none of which will be written to again.
    pub async fn seal(self) -> Result<Vec<Generation>> {
        self.list(true).await
    }

    async fn list(self, seal: bool) -> Result<Vec<Generation>> {
        let (stamp, listed): (String, Vec<Listed>) = self.run(&GENERATIONS, seal).await?;
        let stamp: Arc<str> = stamp.into();
        let generation = |(name, opened, sizes, batches): Listed| {
            let size = |(series, size): (String, usize)| Some((parse_series(&series)?, size));
            let batch = |(id, sequence): (String, i64)| Some(Mark { id: Uuid::try_parse(&id).ok()?, sequence });
            Some(Generation {
                mark: parse_mark(&name)?,
                opened,
                sizes: sizes.into_iter().map(size).collect::<Option<_>>()?,
                batches: batches.into_iter().map(batch).collect::<Option<_>>()?,
                name,
                stamp: stamp.clone(),
            })
        };
        listed.into_iter().map(generation).collect::<Option<_>>().ok_or_else(|| unreadable("generation"))
    }

    /// The chunk of a series at `cursor`, and the next cursor unless it was the last.
    pub async fn scan(
        self,
        generation: &Generation,
        series: Series,
        range: Range,
        cursor: u64,
    ) -> Result<(Vec<Tally>, Option<u64>)> {
        let sketches = series.sketches();
        let size = if sketches == 0 { COUNTS_CHUNK } else { SKETCHES_CHUNK };
        let place = (&*generation.stamp, &generation.name, series_name(series));
        let (next, values): (u64, Value) =
            self.run(&SCAN, (place, sketches, cursor, size, range.from, range.to)).await?;
        let values = values.into_sequence().map_err(|_| unreadable("chunk"))?;
        let mut tallies = Vec::with_capacity(values.len() / (2 + sketches));
        for row in values.chunks_exact(2 + sketches) {
            let tally = parse_tally(row).ok_or_else(|| unreadable("tally"))?;
            tallies.extend(range.contains(tally.bucket).then_some(tally));
        }
        Ok((tallies, (next != 0).then_some(next)))
    }

    pub async fn unlink(self, generation: &Generation) -> Result<()> {
        for (series, _) in &generation.sizes {
            self.run_to_end(&UNLINK, (&generation.name, &series_name(*series), series.sketches())).await?;
        }
        self.run(&UNLINK, &generation.name).await
    }
}

pub(super) fn parse_mark(generation: &str) -> Option<Mark> {
    let (lineage, number) = generation.split_once(':')?;
    Some(Mark { id: Uuid::try_parse(lineage).ok()?, sequence: number.parse().ok()? })
}

fn parse_tally(row: &[Value]) -> Option<Tally> {
    let bytes = |index: usize| match row.get(index) {
        Some(Value::BulkString(bytes)) if !bytes.is_empty() => Some(bytes.as_slice()),
        _ => None,
    };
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
