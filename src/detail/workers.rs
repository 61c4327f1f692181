//! The threads of one scan, and the queue from which they take its parts.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::columns::Columns;
use super::job::{DayPart, Job, JobReader};
use super::snapshot::DetailSnapshot;
use crate::error::Result;

/// The memory for one scan's jobs, both queued and running.
const QUEUE_BYTES: usize = 16 << 20;
/// One batch is prepared while the threads are on the one before.
const BATCHES_AT_ONCE: usize = 2;
/// A scan gets a further thread for each time that it has this size in rows.
const SIZE_PER_THREAD: i64 = 1 << 14;

pub enum ScanOutcome<S> {
    Complete(Vec<S>),
    /// A scanner stopped the scan, after about this fraction of the rows.
    Stopped(f64),
}

type ScanPart<S> = Box<dyn Fn(&mut S, DayPart) -> Result<ControlFlow<()>> + Send + Sync>;

/// What the jobs of some days have in common.
pub struct JobBatch<S> {
    scan: ScanPart<S>,
    pub columns: Columns,
    /// Of the whole scan.
    share_per_job: f64,
    _permit: OwnedSemaphorePermit,
}

type Queued<S> = (Job, Arc<JobBatch<S>>, OwnedSemaphorePermit);

/// Dropping this stops the threads.
pub struct Workers<S> {
    sender: mpsc::UnboundedSender<Queued<S>>,
    free_bytes: Arc<Semaphore>,
    free_batches: Arc<Semaphore>,
    threads: Vec<BoxFuture<'static, Result<S>>>,
    share_done: Arc<Mutex<f64>>,
    stop: DropGuard,
}

/// What the threads share. The last to end drops the queued jobs, which frees their permits.
struct Shared<S> {
    jobs: Mutex<mpsc::UnboundedReceiver<Queued<S>>>,
    reader: JobReader,
    share_done: Arc<Mutex<f64>>,
    stop: CancellationToken,
}

impl<S> ScanOutcome<S> {
    /// For a scan that nothing stops.
    pub fn into_states(self) -> Vec<S> {
        match self {
            Self::Complete(states) => states,
            Self::Stopped(_) => unreachable!("nothing stops this scan"),
        }
    }
}

impl<S: Send + 'static> Workers<S> {
    /// Each of `states` is one thread's. A scan of a small size in rows uses only the first few.
    pub fn start(detail: &DetailSnapshot, states: Vec<S>, size: i64) -> Self {
        let ((sender, receiver), stop, share_done) =
            (mpsc::unbounded_channel(), CancellationToken::new(), Arc::default());
        let shared = Arc::new(Shared {
            jobs: Mutex::new(receiver),
            reader: JobReader { cache: detail.cache.clone(), site: detail.snapshot.site.id, grouping: detail.grouping },
            share_done: Arc::clone(&share_done),
            stop: stop.clone(),
        });
        let thread = |state: S| {
            let shared = shared.clone();
            detail.run_blocking(move || shared.run(state).inspect_err(|_| shared.stop.cancel())).boxed()
        };
        Self {
            sender,
            free_bytes: Arc::new(Semaphore::new(QUEUE_BYTES)),
            free_batches: Arc::new(Semaphore::new(BATCHES_AT_ONCE)),
            threads: states.into_iter().take(1 + (size / SIZE_PER_THREAD) as usize).map(thread).collect(),
            share_done,
            stop: stop.drop_guard(),
        }
    }

    /// The jobs' end of the threads, which can be shared with a future.
    pub fn queue(&self) -> Queue<S> {
        Queue {
            sender: self.sender.clone(),
            free_bytes: self.free_bytes.clone(),
            free_batches: self.free_batches.clone(),
        }
    }

    /// Waits for the jobs. Each [`Queue`] must have been dropped.
    pub async fn finish(self) -> Result<ScanOutcome<S>> {
        drop(self.sender);
        let states = try_join_all(self.threads).await?;
        let is_stopped = self.stop.disarm().is_cancelled();
        Ok(if is_stopped {
            ScanOutcome::Stopped(self.share_done.lock().min(1.0))
        } else {
            ScanOutcome::Complete(states)
        })
    }
}

pub struct Queue<S> {
    sender: mpsc::UnboundedSender<Queued<S>>,
    free_bytes: Arc<Semaphore>,
    free_batches: Arc<Semaphore>,
}

impl<S> Queue<S> {
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Waits until the threads are near the end of the earlier batches.
    pub async fn batch(&self, columns: Columns, share_per_job: f64, scan: ScanPart<S>) -> Arc<JobBatch<S>> {
        let _permit = self.free_batches.clone().acquire_owned().await.expect("it is never closed");
        Arc::new(JobBatch { scan, columns, share_per_job, _permit })
    }

    /// Waits for space in the queue. Drops the job if the threads have stopped.
    pub async fn send(&self, job: Job, batch: &Arc<JobBatch<S>>, bytes: usize) {
        let permit = self.free_bytes.clone().acquire_many_owned(bytes.min(QUEUE_BYTES) as u32).await;
        self.sender.send((job, batch.clone(), permit.expect("it is never closed"))).ok();
    }
}

impl<S> Shared<S> {
    fn run(&self, mut state: S) -> Result<S> {
        while !self.stop.is_cancelled() {
            let Some((job, batch, _queue_permit)) = self.jobs.lock().blocking_recv() else { break };
            let flow = self.reader.read(job, &batch.columns, |part| (batch.scan)(&mut state, part))?;
            *self.share_done.lock() += batch.share_per_job;
            if flow.is_break() {
                self.stop.cancel();
            }
        }
        Ok(state)
    }
}
