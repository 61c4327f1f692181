//! The threads on which queries and saves compute. They run on all cores, but give way to the threads that count events.

use std::num::NonZero;
use std::sync::LazyLock;

use thread_priority::ThreadPriority;
use tokio::runtime::{Builder, Runtime};

use crate::error::{Error, Result};

/// On Linux this is a niceness of 5. Against a busy thread of normal priority, such a thread gets a quarter of a core.
const PRIORITY: u8 = 35;
/// The permits of queries and the connections of saves bound the threads. A lower limit here could leave a scan waiting for one that it began.
const MAX_THREADS: usize = 1 << 16;

pub static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// Only its pool of blocking threads is used. A thread cannot raise its priority again, so no other work may run there.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder.thread_name("compute").max_blocking_threads(MAX_THREADS).on_thread_start(lower_priority);
    builder.build().expect("a runtime without drivers needs nothing of the system")
});

fn lower_priority() {
    let priority = ThreadPriority::Crossplatform(PRIORITY.try_into().expect("it is below 100"));
    if let Err(error) = priority.set_for_current() {
        tracing::debug!(%error, "a thread for heavy work keeps its priority");
    }
}

/// The work begins at once, and goes on if the future is dropped.
pub fn run_blocking<T, W>(work: W) -> impl Future<Output = Result<T>> + use<T, W>
where
    T: Send + 'static,
    W: FnOnce() -> Result<T> + Send + 'static,
{
    let thread = POOL.spawn_blocking(work);
    async { thread.await.map_err(Error::internal)? }
}
