//! Brings the rows to a query's threads. Postgres sends the next chunks while those scan the last.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::cache::{ColumnCache, Found};
use super::chunks;
use super::pieces::{Plan, combine, plans};
use super::{Cell, Column, Columns, Detail, Table};
use crate::error::Result;

/// A sweep that stops early still has to receive the rest of a statement.
const CHUNKS_PER_STATEMENT: usize = 128;
const WAITING_PER_THREAD: usize = 8;

/// All the rows that some visitors have on one date.
pub struct Piece<'a> {
    pub date: NaiveDate,
    pub table: &'a Table,
    /// The table's other visits come in other pieces.
    pub visits: Range<usize>,
}

/// One thread's part of a query. It gets pieces in no particular order.
pub trait Scanner: Send + 'static {
    /// A break ends the sweep for all.
    fn scan(&mut self, piece: &Piece) -> Result<ControlFlow<()>>;
}

pub enum Swept<S> {
    Whole(Vec<S>),
    /// A scanner broke off, after about this share of the rows.
    Stopped(f64),
}

struct Job {
    date: NaiveDate,
    cell: Cell,
    rows: Rows,
}

enum Rows {
    Packed(Found),
    Ready(Arc<Table>),
}

struct Queue {
    sender: mpsc::Sender<Job>,
    sent: usize,
}

/// The work of a sweep, in the order in which it is done.
#[derive(Default)]
struct Route {
    /// Cells whose rows are all in one saved chunk, as those of merged days are.
    direct: Vec<(NaiveDate, Plan)>,
    to_combine: Vec<(NaiveDate, Plan)>,
}

impl Detail {
    /// Shows every row of `slice` to one of the scanners. Dropping the future stops them.
    pub async fn sweep<S: Scanner>(&mut self, slice: Cell, columns: &Columns, scanners: Vec<S>) -> Result<Swept<S>> {
        let route = self.route(slice);
        let takes_part_of_a_chunk = route.direct.iter().any(|(_, plan)| plan.cell != plan.chunks[0].cell);
        let columns = columns.clone().with(takes_part_of_a_chunk.then_some(Column::Visitors));
        let (sender, receiver) = mpsc::channel(WAITING_PER_THREAD * scanners.len());
        let receiver = Arc::new(Mutex::new(receiver));
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();

        let mut threads = Vec::new();
        for scanner in scanners {
            let (receiver, cache, stop) = (receiver.clone(), self.cache.clone(), stop.clone());
            threads.push(self.compute(move || scan_jobs(scanner, &receiver, &cache, &stop)));
        }
        drop(receiver);
        let job_count = route.direct.len() + route.to_combine.len();
        let send_all = async {
            let mut queue = Queue { sender, sent: 0 };
            self.send_jobs(route, &columns, &mut queue).await?;
            Ok(queue.sent)
        };
        let (sent, scanners) = tokio::try_join!(send_all, try_join_all(threads))?;
        if stop.is_cancelled() {
            return Ok(Swept::Stopped(sent as f64 / job_count as f64));
        }
        Ok(Swept::Whole(scanners))
    }

    fn route(&self, slice: Cell) -> Route {
        let mut route = Route::default();
        for (&date, day) in &self.days {
            for plan in plans(&day.chunks, slice) {
                match (plan.chunks.len(), &day.unsaved) {
                    (0, None) => {}
                    (1, None) => route.direct.push((date, plan)),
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
        for (date, Plan { cell, chunks }) in route.to_combine {
            if queue.sender.is_closed() {
                return Ok(());
            }
            let table = match self.days[&date].unsaved.clone() {
                Some(unsaved) if chunks.is_empty() => unsaved,
                unsaved => Arc::new(
                    combine(&mut self.snapshot.transaction, &chunks, unsaved, &[cell], columns).await?.remove(0),
                ),
            };
            queue.send(Job { date, cell, rows: Rows::Ready(table) }).await;
        }
        Ok(())
    }

    async fn send_chunks(&mut self, planned: &[(NaiveDate, Plan)], columns: &Columns, queue: &mut Queue) -> Result<()> {
        let job = |(date, plan): &(NaiveDate, Plan), found: Found| {
            // The whole of a chunk is scanned without a look at its visitors.
            let cell = if plan.cell == plan.chunks[0].cell { Cell::ALL } else { plan.cell };
            Job { date: *date, cell, rows: Rows::Packed(found) }
        };
        let mut incomplete = Vec::new();
        for planned in planned {
            let found = self.cache.look_up(planned.1.chunks[0].id, columns);
            if found.is_whole() {
                queue.send(job(planned, found)).await;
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
            queue.send(job(planned, found)).await;
        }
        Ok(())
    }
}

impl Queue {
    /// Once the scanners have stopped, a job is dropped.
    async fn send(&mut self, job: Job) {
        self.sent += usize::from(self.sender.send(job).await.is_ok());
    }
}

fn scan_jobs<S: Scanner>(
    mut scanner: S,
    jobs: &Mutex<mpsc::Receiver<Job>>,
    cache: &ColumnCache,
    stop: &CancellationToken,
) -> Result<S> {
    while !stop.is_cancelled() {
        let Some(Job { date, cell, rows }) = jobs.lock().blocking_recv() else { break };
        let table = match rows {
            Rows::Packed(found) => Arc::new(cache.decode(found)?),
            Rows::Ready(table) => table,
        };
        if scanner.scan(&Piece { date, table: &table, visits: table.visits_in(cell) })?.is_break() {
            stop.cancel();
        }
    }
    Ok(scanner)
}
