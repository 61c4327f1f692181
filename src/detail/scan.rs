//! Brings the rows to a query's threads. Postgres sends the next chunks while those scan the last.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::builder::Builder;
use super::cache::{ColumnCache, Found};
use super::chunks::Fetched;
use super::columns::{Column, Columns};
use super::partitions::{Adding, Combiner, Plan, plans};
use super::shard::Shard;
use super::snapshot::DetailSnapshot;
use super::table::Table;
use super::{SHARD_WEIGHT, chunks};
use crate::error::{Code, Error, Result};

/// A scan that stops early still has to receive the rest of a statement.
const CHUNKS_PER_STATEMENT: usize = 128;
const WAITING_PER_THREAD: usize = 8;
/// For the jobs of one scan that wait or are being scanned.
const QUEUE_BYTES: usize = 16 << 20;
/// A partition that is put together is large from the first size on, and too large past the second.
const LARGE_PARTITION_BYTES: usize = 16 << 20;
const LARGEST_PARTITION_BYTES: usize = 64 << 20;

/// The process holds one large partition at a time, however many queries run.
static LARGE_PARTITION: Semaphore = Semaphore::const_new(1);

/// All the rows that some visitors have on one date.
pub struct Partition<'a> {
    pub date: NaiveDate,
    pub table: &'a Table,
    /// The table's other visits come in other partitions.
    pub visits: Range<usize>,
}

/// One thread's part of a query. It gets partitions in no particular order.
pub trait Scanner: Send + 'static {
    /// A break ends the scan for all.
    fn scan(&mut self, partition: &Partition) -> Result<ControlFlow<()>>;
}

pub enum Scanned<S> {
    Whole(Vec<S>),
    /// A scanner broke off, after about this share of the rows.
    Stopped(f64),
}

struct Job {
    date: NaiveDate,
    shard: Shard,
    rows: Rows,
}

enum Rows {
    Packed(Found),
    Ready { table: Arc<Table>, _large: Option<SemaphorePermit<'static>> },
}

struct Queue {
    sender: mpsc::Sender<(Job, OwnedSemaphorePermit)>,
    free_bytes: Arc<Semaphore>,
    sent: usize,
}

/// The work of a scan, in the order in which it is done.
#[derive(Default)]
struct Route {
    /// Shards whose rows are all in one saved chunk, as those of merged days are.
    direct: Vec<(NaiveDate, Plan)>,
    to_combine: Vec<(NaiveDate, Plan)>,
}

impl DetailSnapshot {
    /// Shows every row of `slice` to one of the scanners. Dropping the future stops them.
    pub async fn scan<S: Scanner>(&mut self, slice: Shard, columns: &Columns, scanners: Vec<S>) -> Result<Scanned<S>> {
        let route = self.route(slice);
        let takes_part_of_a_chunk = route.direct.iter().any(|(_, plan)| plan.shard != plan.chunks[0].shard);
        let columns = columns.clone().with(takes_part_of_a_chunk.then_some(Column::Visitors));
        let of_senders = [Column::Senders, Column::Visitors, Column::Times];
        let columns = if self.is_by_sender { columns.with(of_senders) } else { columns };
        let (sender, receiver) = mpsc::channel(WAITING_PER_THREAD * scanners.len());
        let receiver = Arc::new(Mutex::new(receiver));
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();

        let mut threads = Vec::new();
        for scanner in scanners {
            let (receiver, cache, stop) = (receiver.clone(), self.cache.clone(), stop.clone());
            let columns = columns.clone();
            threads.push(self.compute(move || scan_jobs(scanner, &receiver, &cache, &columns, &stop)));
        }
        drop(receiver);
        let job_count = route.direct.len() + route.to_combine.len();
        let send_all = async {
            let mut queue = Queue { sender, free_bytes: Arc::new(Semaphore::new(QUEUE_BYTES)), sent: 0 };
            self.send_jobs(route, &columns, &mut queue).await?;
            Ok(queue.sent)
        };
        let (sent, scanners) = tokio::try_join!(send_all, try_join_all(threads))?;
        if stop.is_cancelled() {
            return Ok(Scanned::Stopped((sent as f64 / job_count as f64).min(1.0)));
        }
        Ok(Scanned::Whole(scanners))
    }

    fn route(&self, slice: Shard) -> Route {
        let mut route = Route::default();
        for (&date, day) in &self.days {
            for plan in plans(&day.chunks, slice) {
                match (plan.chunks.len(), day.unsaved.len()) {
                    (0, 0) => {}
                    (1, 0) => route.direct.push((date, plan)),
                    _ => route.to_combine.push((date, plan)),
                }
            }
        }
        route
    }

    /// It ends early only between statements, since the transaction is used again.
    async fn send_jobs(&mut self, route: Route, columns: &Columns, queue: &mut Queue) -> Result<()> {
        for planned in route.direct.chunks(CHUNKS_PER_STATEMENT) {
            if queue.sender.is_closed() {
                return Ok(());
            }
            self.send_chunks(planned, columns, queue).await?;
        }
        let mut to_combine = route.to_combine;
        while let Some((date, plan)) = to_combine.pop().filter(|_| !queue.sender.is_closed()) {
            let narrower = self.send_combined(date, &plan, columns, queue).await?;
            to_combine
                .extend(narrower.into_iter().flat_map(|shard| plans(&plan.chunks, shard)).map(|plan| (date, plan)));
        }
        Ok(())
    }

    /// If the rows turn out not to fit, it sends nothing and gives the shards to try instead, the likeliest to fail last.
    async fn send_combined(
        &mut self,
        date: NaiveDate,
        plan: &Plan,
        columns: &Columns,
        queue: &mut Queue,
    ) -> Result<Vec<Shard>> {
        let unsaved = self.days[&date].unsaved.clone();
        if let ([], [table], false) = (&plan.chunks[..], &unsaved[..], self.is_by_sender) {
            queue
                .send(Job { date, shard: plan.shard, rows: Rows::Ready { table: table.clone(), _large: None } }, 0)
                .await;
            return Ok(Vec::new());
        }
        let adding: Adding = if self.is_by_sender { Builder::add_table_by_sender } else { Builder::add_table };
        let (mut combiner, mut large) = (Combiner::new(&[plan.shard], columns, adding), None);
        for run in chunks::runs(&plan.chunks, 2 * SHARD_WEIGHT) {
            combiner = combiner.with_chunks(&mut self.snapshot.transaction, run).await?;
            if combiner.peak_bytes() > LARGEST_PARTITION_BYTES {
                if !plan.shard.can_be_split() {
                    return Err(too_much_of_one_visitor(date));
                }
                return Ok(match self.compute(|| Ok(combiner.into_busiest_visitor())).await? {
                    Some(visitor) => plan.shard.split_down_to(visitor),
                    None => plan.shard.children().collect(),
                });
            }
            if combiner.peak_bytes() > LARGE_PARTITION_BYTES && large.is_none() {
                large = LARGE_PARTITION.acquire().await.ok();
            }
        }
        for table in unsaved {
            combiner = self.compute(move || Ok(combiner.with_table(&table))).await?;
        }
        let bytes = combiner.peak_bytes();
        let table = Arc::new(combiner.finish().await?.remove(0));
        queue.send(Job { date, shard: Shard::ALL, rows: Rows::Ready { table, _large: large } }, bytes).await;
        Ok(Vec::new())
    }

    async fn send_chunks(&mut self, planned: &[(NaiveDate, Plan)], columns: &Columns, queue: &mut Queue) -> Result<()> {
        let job = |(date, plan): &(NaiveDate, Plan), found: Found| {
            // The whole of a chunk is scanned without a look at its visitors.
            let shard = if plan.shard == plan.chunks[0].shard { Shard::ALL } else { plan.shard };
            Job { date: *date, shard, rows: Rows::Packed(found) }
        };
        let mut incomplete = Vec::new();
        for planned in planned {
            let found = self.cache.look_up(planned.1.chunks[0].id, columns);
            if found.is_whole() {
                queue.send(job(planned, found), 0).await;
            } else {
                incomplete.push((planned, found));
            }
        }
        if incomplete.is_empty() {
            return Ok(());
        }
        let ids: Vec<Uuid> = incomplete.iter().map(|(_, found)| found.id).collect();
        let missing = columns.iter().filter(|column| incomplete.iter().any(|(_, found)| found.lacks(*column)));
        let mut stream = chunks::fetch(&mut self.snapshot.transaction, ids, missing);
        for (planned, mut found) in incomplete {
            found.fetched = stream.try_next().await?;
            let bytes = found.fetched.as_ref().map_or(0, Fetched::bytes);
            queue.send(job(planned, found), bytes).await;
        }
        drop(stream);
        chunks::free_buffers(&mut self.snapshot.transaction);
        Ok(())
    }
}

fn too_much_of_one_visitor(date: NaiveDate) -> Error {
    Code::QueryTooLarge.because(format!(
        "one visitor's rows of {date} take more than {} MiB for this question: ask about fewer properties, or leave that day out",
        LARGEST_PARTITION_BYTES >> 20
    ))
}

impl Queue {
    /// Once the scanners have stopped, a job is dropped.
    async fn send(&mut self, job: Job, bytes: usize) {
        let Ok(room) = self.free_bytes.clone().acquire_many_owned(bytes.min(QUEUE_BYTES) as u32).await else { return };
        self.sent += usize::from(self.sender.send((job, room)).await.is_ok());
    }
}

/// A chunk has its senders only if they were asked for.
fn with_senders_apart(table: Table, columns: &Columns) -> Table {
    if table.senders.by_row.is_empty() {
        return table;
    }
    let mut builder = Builder::default();
    builder.add_table_by_sender(&table, Shard::ALL, columns);
    builder.finish()
}

fn scan_jobs<S: Scanner>(
    mut scanner: S,
    jobs: &Mutex<mpsc::Receiver<(Job, OwnedSemaphorePermit)>>,
    cache: &ColumnCache,
    columns: &Columns,
    stop: &CancellationToken,
) -> Result<S> {
    while !stop.is_cancelled() {
        let Some((Job { date, shard, rows }, _room)) = jobs.lock().blocking_recv() else { break };
        let (_large, table) = match rows {
            Rows::Packed(found) => (None, Arc::new(with_senders_apart(cache.decode(found)?, columns))),
            Rows::Ready { table, _large } => (_large, table),
        };
        if scanner.scan(&Partition { date, table: &table, visits: table.visits_in(shard) })?.is_break() {
            stop.cancel();
        }
    }
    Ok(scanner)
}
