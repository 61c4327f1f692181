//! Feeds partitions to a query's threads. Postgres sends the next chunks while the threads scan the previous ones.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::builder::TableBuilder;
use super::cache::{CacheLookup, ColumnCache};
use super::chunks::FetchedColumns;
use super::columns::{Column, Columns};
use super::partitions::{AddRows, Combiner, PartitionPlan, plans};
use super::shard::Shard;
use super::snapshot::DetailSnapshot;
use super::table::Table;
use super::{MAX_SHARD_SIZE, chunks};
use crate::error::{Code, Error, Result};

/// Statements are short, because a scan that stops early must still receive the rest of its statement.
const CHUNKS_PER_STATEMENT: usize = 128;
const QUEUED_JOBS_PER_THREAD: usize = 8;
/// The memory for one scan's jobs, both queued and running.
const QUEUE_BYTES: usize = 16 << 20;
/// A combined partition over this size needs the [`LARGE_PARTITION`] permit.
const LARGE_PARTITION_BYTES: usize = 16 << 20;
/// A combined partition over this size is split. If it has only one visitor, the query is refused.
const MAX_PARTITION_BYTES: usize = 64 << 20;

/// The process holds one large partition at a time, however many queries run.
static LARGE_PARTITION: Semaphore = Semaphore::const_new(1);

/// All the rows that some visitors have on one date.
pub struct Partition<'a> {
    pub date: NaiveDate,
    pub table: &'a Table,
    /// The visits that belong to this partition. The table's other visits come in other partitions.
    pub visits: Range<usize>,
}

/// One thread's part of a query. It gets partitions in no particular order.
pub trait Scanner: Send + 'static {
    /// `Break` stops all the threads.
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>>;
}

pub enum ScanOutcome<S> {
    Complete(Vec<S>),
    /// A scanner stopped the scan, after about this fraction of the rows.
    Stopped(f64),
}

struct Job {
    date: NaiveDate,
    shard: Shard,
    rows: JobRows,
}

enum JobRows {
    Packed(CacheLookup),
    Ready { table: Arc<Table>, _large_permit: Option<SemaphorePermit<'static>> },
}

struct Queue {
    sender: mpsc::Sender<(Job, OwnedSemaphorePermit)>,
    free_bytes: Arc<Semaphore>,
    sent: usize,
}

/// The partitions of a scan, in the order in which they are sent.
#[derive(Default)]
struct ScanPlan {
    /// Partitions whose rows are all in one saved chunk, as on a merged day.
    direct: Vec<(NaiveDate, PartitionPlan)>,
    to_combine: Vec<(NaiveDate, PartitionPlan)>,
}

impl DetailSnapshot {
    /// Passes each row in the shard `wanted` to one of the scanners. Dropping the future stops the scanners.
    pub async fn scan<S: Scanner>(
        &mut self,
        wanted: Shard,
        columns: &Columns,
        scanners: Vec<S>,
    ) -> Result<ScanOutcome<S>> {
        let scan_plan = self.scan_plan(wanted);
        let takes_part_of_a_chunk = scan_plan.direct.iter().any(|(_, plan)| plan.shard != plan.chunks[0].shard);
        let columns = columns.clone().with(takes_part_of_a_chunk.then_some(Column::Visitors));
        let sender_columns = [Column::Senders, Column::Visitors, Column::Times];
        let columns = if self.groups_by_sender { columns.with(sender_columns) } else { columns };
        let (sender, receiver) = mpsc::channel(QUEUED_JOBS_PER_THREAD * scanners.len());
        let receiver = Arc::new(Mutex::new(receiver));
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();

        let mut threads = Vec::new();
        for scanner in scanners {
            let (receiver, cache, stop) = (receiver.clone(), self.cache.clone(), stop.clone());
            let columns = columns.clone();
            threads.push(self.run_blocking(move || run_jobs(scanner, &receiver, &cache, &columns, &stop)));
        }
        drop(receiver);
        let job_count = scan_plan.direct.len() + scan_plan.to_combine.len();
        let send_all = async {
            let mut queue = Queue { sender, free_bytes: Arc::new(Semaphore::new(QUEUE_BYTES)), sent: 0 };
            self.send_jobs(scan_plan, &columns, &mut queue).await?;
            Ok(queue.sent)
        };
        let (sent, scanners) = tokio::try_join!(send_all, try_join_all(threads))?;
        if stop.is_cancelled() {
            return Ok(ScanOutcome::Stopped((sent as f64 / job_count as f64).min(1.0)));
        }
        Ok(ScanOutcome::Complete(scanners))
    }

    fn scan_plan(&self, wanted: Shard) -> ScanPlan {
        let mut scan_plan = ScanPlan::default();
        for (&date, day) in &self.days {
            for plan in plans(&day.chunks, wanted) {
                match (plan.chunks.len(), day.unsaved.len()) {
                    (0, 0) => {}
                    (1, 0) => scan_plan.direct.push((date, plan)),
                    _ => scan_plan.to_combine.push((date, plan)),
                }
            }
        }
        scan_plan
    }

    /// Stops early only between statements, because the transaction is used again.
    async fn send_jobs(&mut self, scan_plan: ScanPlan, columns: &Columns, queue: &mut Queue) -> Result<()> {
        for planned in scan_plan.direct.chunks(CHUNKS_PER_STATEMENT) {
            if queue.sender.is_closed() {
                return Ok(());
            }
            self.send_chunks(planned, columns, queue).await?;
        }
        let mut to_combine = scan_plan.to_combine;
        while let Some((date, plan)) = to_combine.pop().filter(|_| !queue.sender.is_closed()) {
            let narrower = self.send_combined(date, &plan, columns, queue).await?;
            to_combine
                .extend(narrower.into_iter().flat_map(|shard| plans(&plan.chunks, shard)).map(|plan| (date, plan)));
        }
        Ok(())
    }

    /// Combines a partition and queues it. If the partition is too large, nothing is queued, and the result is the
    /// narrower shards to try instead. The shard that is likeliest to be too large comes last.
    async fn send_combined(
        &mut self,
        date: NaiveDate,
        plan: &PartitionPlan,
        columns: &Columns,
        queue: &mut Queue,
    ) -> Result<Vec<Shard>> {
        let unsaved = self.days[&date].unsaved.clone();
        if let ([], [table], false) = (&plan.chunks[..], &unsaved[..], self.groups_by_sender) {
            queue
                .send(
                    Job { date, shard: plan.shard, rows: JobRows::Ready { table: table.clone(), _large_permit: None } },
                    0,
                )
                .await;
            return Ok(Vec::new());
        }
        let add_rows: AddRows =
            if self.groups_by_sender { TableBuilder::add_table_by_sender } else { TableBuilder::add_table };
        let (mut combiner, mut large) = (Combiner::new(&[plan.shard], columns, add_rows), None);
        for run in chunks::runs(&plan.chunks, 2 * MAX_SHARD_SIZE) {
            combiner = combiner.with_chunks(&mut self.snapshot.transaction, run).await?;
            if combiner.peak_bytes() > MAX_PARTITION_BYTES {
                if !plan.shard.can_be_split() {
                    return Err(visitor_too_large(date));
                }
                return Ok(match self.run_blocking(|| Ok(combiner.into_majority_visitor())).await? {
                    Some(visitor) => plan.shard.split_down_to(visitor),
                    None => plan.shard.children().collect(),
                });
            }
            if combiner.peak_bytes() > LARGE_PARTITION_BYTES && large.is_none() {
                large = LARGE_PARTITION.acquire().await.ok();
            }
        }
        for table in unsaved {
            combiner = self.run_blocking(move || Ok(combiner.with_table(&table))).await?;
        }
        let bytes = combiner.peak_bytes();
        let table = Arc::new(combiner.finish().await?.remove(0));
        queue.send(Job { date, shard: Shard::ALL, rows: JobRows::Ready { table, _large_permit: large } }, bytes).await;
        Ok(Vec::new())
    }

    async fn send_chunks(
        &mut self,
        planned: &[(NaiveDate, PartitionPlan)],
        columns: &Columns,
        queue: &mut Queue,
    ) -> Result<()> {
        let job = |(date, plan): &(NaiveDate, PartitionPlan), lookup: CacheLookup| {
            // With `Shard::ALL` the scan takes the whole chunk, and needs no column of visitors.
            let shard = if plan.shard == plan.chunks[0].shard { Shard::ALL } else { plan.shard };
            Job { date: *date, shard, rows: JobRows::Packed(lookup) }
        };
        let mut incomplete = Vec::new();
        for planned in planned {
            let lookup = self.cache.look_up(planned.1.chunks[0].id, columns);
            if lookup.is_complete() {
                queue.send(job(planned, lookup), 0).await;
            } else {
                incomplete.push((planned, lookup));
            }
        }
        if incomplete.is_empty() {
            return Ok(());
        }
        let ids: Vec<Uuid> = incomplete.iter().map(|(_, lookup)| lookup.id).collect();
        let missing = columns.iter().filter(|column| incomplete.iter().any(|(_, lookup)| lookup.lacks(*column)));
        let mut stream = chunks::fetch(&mut self.snapshot.transaction, ids, missing);
        for (planned, mut lookup) in incomplete {
            lookup.fetched = stream.try_next().await?;
            let bytes = lookup.fetched.as_ref().map_or(0, FetchedColumns::bytes);
            queue.send(job(planned, lookup), bytes).await;
        }
        drop(stream);
        chunks::free_buffers(&mut self.snapshot.transaction);
        Ok(())
    }
}

fn visitor_too_large(date: NaiveDate) -> Error {
    Code::QueryTooLarge.because(format!(
        "one visitor's rows of {date} take more than {} MiB for this question: ask about fewer properties, or leave that day out",
        MAX_PARTITION_BYTES >> 20
    ))
}

impl Queue {
    /// Waits for space in the queue. Drops the job if the scanners have stopped.
    async fn send(&mut self, job: Job, bytes: usize) {
        let Ok(permit) = self.free_bytes.clone().acquire_many_owned(bytes.min(QUEUE_BYTES) as u32).await else {
            return;
        };
        self.sent += usize::from(self.sender.send((job, permit)).await.is_ok());
    }
}

/// Makes each sender a separate visitor. The table has senders only if the scan asked for that column.
fn with_senders_apart(table: Table, columns: &Columns) -> Table {
    if table.senders.by_row.is_empty() {
        return table;
    }
    let mut builder = TableBuilder::default();
    builder.add_table_by_sender(&table, Shard::ALL, columns);
    builder.finish()
}

fn run_jobs<S: Scanner>(
    mut scanner: S,
    jobs: &Mutex<mpsc::Receiver<(Job, OwnedSemaphorePermit)>>,
    cache: &ColumnCache,
    columns: &Columns,
    stop: &CancellationToken,
) -> Result<S> {
    while !stop.is_cancelled() {
        let Some((Job { date, shard, rows }, _queue_permit)) = jobs.lock().blocking_recv() else { break };
        let (_large_permit, table) = match rows {
            JobRows::Packed(lookup) => (None, Arc::new(with_senders_apart(cache.decode(lookup)?, columns))),
            JobRows::Ready { table, _large_permit } => (_large_permit, table),
        };
        if scanner.scan(&Partition { date, table: &table, visits: table.visits_in(shard) })?.is_break() {
            stop.cancel();
        }
    }
    Ok(scanner)
}
