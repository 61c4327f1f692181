//! Has the allocator give freed memory back to the system at once while long queries run.
//!
//! By default it waits for a second, in which a large query frees a hundred MiB. A short wait at all times would slow
//! beacons and short queries, whose memory is soon used again.

use std::ffi::c_long;
use std::time::Duration;

use mimalloc::sys::mi_option_purge_delay;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

const QUICK_DELAY_MILLIS: c_long = 10;
const LONG_QUERY: Duration = Duration::from_millis(100);

/// The number of guards, and the delay to go back to after the last.
static GUARDS: Mutex<(usize, c_long)> = Mutex::new((0, 0));

struct QuickPurge;

/// For a query to hold while it runs.
pub fn purge_quickly_if_long() -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async {
        tokio::time::sleep(LONG_QUERY).await;
        let _until_dropped = QuickPurge::begin();
        std::future::pending().await
    }))
}

impl QuickPurge {
    fn begin() -> Self {
        let (count, usual) = &mut *GUARDS.lock();
        if *count == 0 {
            *usual = mimalloc::option_get(mi_option_purge_delay);
            mimalloc::option_set(mi_option_purge_delay, QUICK_DELAY_MILLIS);
        }
        *count += 1;
        Self
    }
}

impl Drop for QuickPurge {
    fn drop(&mut self) {
        let (count, usual) = &mut *GUARDS.lock();
        *count -= 1;
        if *count == 0 {
            mimalloc::option_set(mi_option_purge_delay, *usual);
        }
    }
}
