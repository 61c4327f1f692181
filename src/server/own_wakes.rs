//! Spares the scheduler the wake-ups that a connection's task gives itself.
//!
//! hyper passes each request's body through a channel whose two ends are in one task. Tokio takes such a wake-up for a
//! yield: it puts the task at the back of its queue, and rouses another thread to steal it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

const IDLE: u8 = 0;
const POLLING: u8 = 1;
/// The future has been woken since its last poll began.
const WOKEN: u8 = 2;

/// A future that keeps waking itself is yielding on purpose.
const POLLS_IN_A_ROW: usize = 2;

#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

/// Runs the future, and polls it again at once if it is woken while it is being polled.
pub async fn repoll_when_woken<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    let relay = Arc::<Relay>::default();
    let waker = Waker::from(relay.clone());
    std::future::poll_fn(|task| {
        relay.task.register(task.waker());
        for _ in 0..POLLS_IN_A_ROW {
            relay.state.swap(POLLING, Ordering::AcqRel);
            let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
            if polled.is_ready() || relay.state.swap(IDLE, Ordering::AcqRel) == POLLING {
                return polled;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == IDLE {
            self.task.wake();
        }
    }
}
