//! The threads that serve connections and answer beacons. All other work runs on the caller's runtime.
//!
//! A beacon is too little work to be worth passing between cores, so it stays on few threads from its socket to Redis
//! and back. No report or save runs on those threads, so none can keep a beacon waiting for its turn.

use std::io;
use std::num::NonZero;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

/// Dropping this ends the threads and their tasks.
pub struct BeaconThreads(Option<Runtime>);

impl BeaconThreads {
    /// Starts no thread for a caller whose own runtime has only one.
    pub fn start() -> io::Result<Self> {
        if Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread {
            return Ok(Self(None));
        }
        // Syncs, saves and often the stores need the other half.
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2);
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_name("beacons").enable_all().build()?;
        Ok(Self(Some(runtime)))
    }

    pub fn handle(&self) -> Handle {
        self.0.as_ref().map_or_else(Handle::current, |runtime| runtime.handle().clone())
    }
}

impl Drop for BeaconThreads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
