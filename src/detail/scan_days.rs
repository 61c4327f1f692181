//! Feeds the stored days to a query's threads, in parts that each have all of the day's rows of some devices. Postgres
//! sends the next chunks while the threads scan the previous ones.

use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::NaiveDate;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::cache::DerivedKey;
use super::chunks::ChunkMeta;
use super::columns::{Column, Columns};
use super::job::{DayPart, Job, JobRows};
use super::partitions::{Combiner, PartitionPlan, plans};
use super::senders::VisitorGrouping;
use super::shard::Shard;
use super::snapshot::{Day, DetailSnapshot};
use super::stored_table::StoredTable;
use super::workers::{JobBatch, Queue, Workers};
use super::{MAX_SHARD_SIZE, chunks};
use crate::error::{Code, Error, Result};

/// Statements are short, because a scan that stops early must still receive the rest of its statement.
const CHUNKS_PER_STATEMENT: usize = 128;
/// Chunks of up to this size together are combined with all of their columns. That allows for a shard that is about to be
/// split, and for all the shards around it.
const MAX_SIZE_FOR_A_THREAD: i64 = 6 * MAX_SHARD_SIZE;
/// A combined partition over this size needs the [`LARGE_PARTITION`] permit.
const LARGE_PARTITION_BYTES: usize = 16 << 20;
/// A combined partition over this size is split. If it has only one device, the query is refused.
pub const MAX_PARTITION_BYTES: usize = 80 << 20;

/// The process holds one large partition at a time, however many queries run.
static LARGE_PARTITION: Semaphore = Semaphore::const_new(1);

/// What to read.
pub struct DayScan {
    /// Dates that the snapshot has.
    pub dates: Vec<NaiveDate>,
    /// The devices.
    pub shard: Shard,
    pub columns: Columns,
    /// Whether each chunk and unsaved table is a part as it is. This needs [`Shard::ALL`]. That is faster on a day that is
    /// not merged, but a device's rows may then be in several parts.
    pub by_chunk: bool,
    /// Tables to scan beside the stored ones. They always come with their times.
    pub extra: Vec<(NaiveDate, Arc<StoredTable>)>,
}

/// The partitions of a scan, in the order in which they are sent.
#[derive(Default)]
struct ScanPlan {
    /// Partitions whose rows are all in one saved chunk, as on a merged day.
    direct: Vec<(ChunkMeta, Shard)>,
    /// Tables that are at hand already.
    unsaved: Vec<Job>,
    to_combine: Vec<(NaiveDate, PartitionPlan)>,
}

impl DayScan {
    pub fn of(dates: Vec<NaiveDate>, columns: Columns) -> Self {
        Self { dates, shard: Shard::ALL, columns, by_chunk: false, extra: Vec::new() }
    }
}

impl DetailSnapshot {
    /// Has the threads pass each part to `scan`, in no particular order. These days are `share` of all that they get.
    /// It stops early only between statements, because the transaction is used again.
    pub(super) async fn send_days<S>(
        &mut self,
        queue: &Queue<S>,
        days: DayScan,
        share: f64,
        scan: impl Fn(&mut S, DayPart) -> Result<ControlFlow<()>> + Send + Sync + 'static,
    ) -> Result<()> {
        let ScanPlan { direct, unsaved, mut to_combine } = self.scan_plan(&days);
        let takes_part_of_a_chunk = direct.iter().any(|(chunk, shard)| *shard != chunk.shard);
        let mut columns = days.columns.with(takes_part_of_a_chunk.then_some(Column::Devices));
        if self.grouping == VisitorGrouping::BySender && days.dates.iter().any(|date| self.days[date].has_senders()) {
            columns = columns.with([Column::Senders]).for_cutting_runs();
        }
        let job_count = days.extra.len() + unsaved.len() + direct.len() + to_combine.len();
        let batch = queue.batch(columns, share / job_count as f64, Box::new(scan)).await;

        let with_times = batch.columns.clone().with([Column::Times]);
        let extra = days.extra.iter().map(|(date, table)| {
            let rows = JobRows::Extra(table.only(&with_times));
            Job { date: *date, shard: Shard::ALL, arrival: 0, rows, unsaved: Vec::new() }
        });
        for job in Vec::from_iter(extra.chain(unsaved)) {
            queue.send(job, &batch, 0).await;
        }
        for planned in direct.chunks(CHUNKS_PER_STATEMENT) {
            if !queue.is_closed() {
                self.send_chunks(planned, queue, &batch).await?;
            }
        }
        while let Some((date, plan)) = to_combine.pop().filter(|_| !queue.is_closed()) {
            if plan.size_in_rows() <= MAX_SIZE_FOR_A_THREAD {
                self.send_overlapping(date, &plan, queue, &batch).await?;
                continue;
            }
            let narrower = self.send_combined(date, &plan, queue, &batch).await?;
            to_combine
                .extend(narrower.into_iter().flat_map(|shard| plans(&plan.chunks, shard)).map(|plan| (date, plan)));
        }
        Ok(())
    }

    /// Gathers what `collect` makes of each part, in no particular order.
    pub(super) async fn collect_days<T: Send + 'static>(
        &mut self,
        days: DayScan,
        collect: impl Fn(DayPart) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        if days.dates.is_empty() {
            return Ok(Vec::new());
        }
        let size = days.dates.iter().map(|date| self.days[date].size_in_rows()).sum();
        let workers = Workers::start(self, (0..self.threads).map(|_| Vec::new()).collect(), size);
        let scan = move |found: &mut Vec<T>, part: DayPart| {
            found.push(collect(part));
            Ok(ControlFlow::Continue(()))
        };
        let queue = workers.queue();
        Box::pin(self.send_days(&queue, days, 1.0, scan)).await?;
        drop(queue);
        Ok(workers.finish().await?.into_states().into_iter().flatten().collect())
    }

    fn scan_plan(&self, days: &DayScan) -> ScanPlan {
        let mut scan_plan = ScanPlan::default();
        for &date in &days.dates {
            let Day { chunks, unsaved } = &self.days[&date];
            if days.by_chunk {
                scan_plan.direct.extend(chunks.iter().map(|chunk| (*chunk, chunk.shard)));
                for (arrival, table) in (i64::MAX - unsaved.len() as i64..i64::MAX).zip(unsaved) {
                    let (rows, unsaved) = (JobRows::None, vec![table.clone()]);
                    scan_plan.unsaved.push(Job { date, shard: Shard::ALL, arrival, rows, unsaved });
                }
                continue;
            }
            for plan in plans(chunks, days.shard) {
                match (&plan.chunks[..], unsaved.len()) {
                    ([], 0) => {}
                    ([chunk], 0) => scan_plan.direct.push((*chunk, plan.shard)),
                    _ => scan_plan.to_combine.push((date, plan)),
                }
            }
        }
        scan_plan
    }

    /// Combines a partition and queues it. If the partition is too large, nothing is queued, and the result is the
    /// narrower shards to try instead. The shard that is likeliest to be too large comes last.
    async fn send_combined<S>(
        &mut self,
        date: NaiveDate,
        plan: &PartitionPlan,
        queue: &Queue<S>,
        batch: &Arc<JobBatch<S>>,
    ) -> Result<Vec<Shard>> {
        let unsaved = self.days[&date].unsaved.clone();
        let (mut combiner, mut large_permit) = (Combiner::new(&[plan.shard], &batch.columns, self.grouping), None);
        for chunks in chunks::batches(&plan.chunks, 2 * MAX_SHARD_SIZE) {
            combiner = combiner.with_chunks(&mut self.snapshot.transaction, chunks).await?;
            if combiner.peak_bytes() > MAX_PARTITION_BYTES {
                if !plan.shard.can_be_split() {
                    return Err(visitor_too_large(date));
                }
                return Ok(match self.run_blocking(|| Ok(combiner.into_majority_device())).await? {
                    Some(device) => plan.shard.split_down_to(device),
                    None => plan.shard.children().collect(),
                });
            }
            if combiner.peak_bytes() > LARGE_PARTITION_BYTES && large_permit.is_none() {
                large_permit = LARGE_PARTITION.acquire().await.ok();
            }
        }
        for table in unsaved {
            combiner = self.run_blocking(move || Ok(combiner.with_table(&table))).await?;
        }
        let bytes = combiner.peak_bytes();
        let rows = JobRows::Combined { table: combiner.finish().await?.remove(0).into(), large_permit };
        queue.send(Job { date, shard: Shard::ALL, arrival: 0, rows, unsaved: Vec::new() }, batch, bytes).await;
        Ok(Vec::new())
    }

    async fn send_chunks<S>(
        &mut self,
        planned: &[(ChunkMeta, Shard)],
        queue: &Queue<S>,
        batch: &Arc<JobBatch<S>>,
    ) -> Result<()> {
        let chunks: Vec<ChunkMeta> = planned.iter().map(|(chunk, _)| *chunk).collect();
        let job = |position: usize, key: DerivedKey, table: StoredTable| {
            let (chunk, shard) = planned[position];
            // With `Shard::ALL` the scan takes the whole chunk, and needs no column of devices.
            let shard = if shard == chunk.shard { Shard::ALL } else { shard };
            Job {
                date: chunk.date,
                shard,
                arrival: chunk.arrival,
                rows: JobRows::Chunk(key, table),
                unsaved: Vec::new(),
            }
        };
        let mut tables = self.stored_tables(&chunks, &batch.columns).enumerate();
        while let Some((position, table)) = tables.next().await {
            let (key, table) = table?;
            let bytes = table.fetched_bytes();
            queue.send(job(position, key, table), batch, bytes).await;
        }
        drop(tables);
        chunks::free_buffers(&mut self.snapshot.transaction);
        Ok(())
    }

    /// Queues a partition that is small enough for a thread to combine with all of its columns.
    async fn send_overlapping<S>(
        &mut self,
        date: NaiveDate,
        plan: &PartitionPlan,
        queue: &Queue<S>,
        batch: &Arc<JobBatch<S>>,
    ) -> Result<()> {
        let (unsaved, key) = (self.days[&date].unsaved.clone(), self.key_of_plan(date, plan));
        let mut columns = batch.columns.clone().with([Column::Devices]);
        if !unsaved.is_empty() {
            columns = columns.for_cutting_runs();
        }
        let (rows, bytes) = match (plan.chunks.len(), StoredTable::look_up(&self.cache, key, &columns)) {
            (0, _) => (JobRows::None, 0),
            (_, cached) if cached.is_complete() => (JobRows::Cached(cached), 0),
            (count, _) => {
                let columns = if count == 1 { columns } else { Columns::all() };
                let mut tables: Vec<_> = self.stored_tables(&plan.chunks, &columns).try_collect().await?;
                chunks::free_buffers(&mut self.snapshot.transaction);
                let bytes = tables.iter().map(|(_, table)| table.fetched_bytes()).sum();
                match tables.pop_if(|_| count == 1) {
                    Some((key, table)) => (JobRows::Chunk(key, table), bytes),
                    None => (JobRows::Overlapping(key, tables.into_iter().map(|(_, table)| table).collect()), bytes),
                }
            }
        };
        queue.send(Job { date, shard: plan.shard, arrival: 0, rows, unsaved }, batch, bytes).await;
        Ok(())
    }

    /// Each of these chunks with its key, in order. Postgres is asked only for what the cache lacks.
    fn stored_tables(
        &mut self,
        chunks: &[ChunkMeta],
        columns: &Columns,
    ) -> BoxStream<'_, Result<(DerivedKey, StoredTable)>> {
        let look_up = |key: DerivedKey| (key, StoredTable::look_up(&self.cache, key, columns));
        let tables: Vec<_> = chunks.iter().map(|chunk| self.key_of(chunk)).map(look_up).collect();
        let incomplete = || chunks.iter().zip(&tables).filter(|(_, (_, table))| !table.is_complete());
        let ids: Vec<Uuid> = incomplete().map(|(chunk, _)| chunk.id).collect();
        if ids.is_empty() {
            return stream::iter(tables).map(Ok).boxed();
        }
        let missing =
            Vec::from_iter(columns.iter().filter(|column| incomplete().any(|(_, (_, table))| table.lacks(*column))));
        let fetched = chunks::fetch(&mut self.snapshot.transaction, ids, missing.into_iter());
        stream::try_unfold((tables.into_iter(), fetched), |(mut tables, mut fetched)| async move {
            let Some((key, mut table)) = tables.next() else { return Ok(None) };
            if !table.is_complete() {
                table = table.with_fetched(fetched.try_next().await?.expect("the snapshot has listed the chunk"), key);
            }
            Ok(Some(((key, table), (tables, fetched))))
        })
        .boxed()
    }
}

pub fn visitor_too_large(date: NaiveDate) -> Error {
    Code::QueryTooLarge.because(format!(
        "one visitor's rows of {date} take more than {} MiB for this question: ask about fewer properties, or leave that day out",
        MAX_PARTITION_BYTES >> 20
    ))
}
