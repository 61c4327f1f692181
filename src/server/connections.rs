//! Tracks the open connections. When there are too many, those that have been idle or stalled longest are evicted.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A connection is large once one request has sent this much, as its buffer then stays that large.
const LARGE_BYTES: usize = 16 << 10;
const MAX_LARGE_CONNECTIONS: usize = 64;
/// Choosing what to evict scans every connection, so one connection in this many is evicted per scan.
const EVICT_ONE_IN: usize = 100;

pub struct Connections {
    limit: usize,
    open: Mutex<OpenConnections>,
}

#[derive(Default)]
struct OpenConnections {
    next_id: u64,
    by_id: HashMap<u64, Arc<Connection>>,
    /// Oldest first.
    large: VecDeque<Weak<Connection>>,
}

/// A socket, and what eviction needs to know about it.
pub struct Connection(Mutex<State>);

struct State {
    stream: TcpStream,
    waits_to_read: bool,
    waits_to_write: bool,
    /// Wakes the connection's task when the connection is evicted.
    task: Waker,
    /// When a request last began, or another `LARGE_BYTES` arrived. A slow trickle is no progress.
    last_progress: Instant,
    /// Bytes received since the last answer.
    received: usize,
    size: Size,
    /// An upload with a key is limited by its site's upload permits, so it does not make the connection large.
    is_uploading: bool,
    /// An evicted connection is closed the next time that a read or a write would block.
    is_evicted: bool,
}

#[derive(PartialEq)]
enum Size {
    Small,
    Large,
    /// Large, and already added to [`OpenConnections::large`].
    LargeAndListed,
}

/// The stream that hyper reads and writes. Dropping it removes the connection from the open set.
pub struct ConnectionIo {
    pub connection: Arc<Connection>,
    id: u64,
    all: Arc<Connections>,
}

impl Connections {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, open: Mutex::default() })
    }

    /// Gives the stream back if the limit is reached and every connection has a request in progress.
    pub fn admit(self: &Arc<Self>, stream: TcpStream) -> Result<ConnectionIo, TcpStream> {
        let mut open = self.open.lock();
        if open.by_id.len() >= self.limit {
            open.evict_longest_idle(self.limit.div_ceil(EVICT_ONE_IN));
        }
        if open.by_id.len() >= self.limit {
            return Err(stream);
        }
        let connection = Arc::new(Connection(Mutex::new(State {
            stream,
            waits_to_read: false,
            waits_to_write: false,
            task: Waker::noop().clone(),
            last_progress: Instant::now(),
            received: 0,
            size: Size::Small,
            is_uploading: false,
            is_evicted: false,
        })));
        let id = open.next_id;
        open.next_id += 1;
        open.by_id.insert(id, connection.clone());
        Ok(ConnectionIo { connection, id, all: self.clone() })
    }

    fn list_as_large(&self, connection: &Arc<Connection>) {
        let mut open = self.open.lock();
        open.large.retain(|large| large.strong_count() > 0);
        open.large.push_back(Arc::downgrade(connection));
        if open.large.len() > MAX_LARGE_CONNECTIONS
            && let Some(oldest) = open.large.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.evict();
        }
    }
}

impl OpenConnections {
    fn evict_longest_idle(&mut self, most: usize) {
        let mut waiting: Vec<(Instant, u64)> = Vec::new();
        for (id, connection) in &self.by_id {
            let state = connection.0.lock();
            if state.waits_to_read || state.waits_to_write {
                waiting.push((state.last_progress, *id));
            }
        }
        waiting.sort_unstable();
        for (_, id) in waiting.into_iter().take(most) {
            if let Some(connection) = self.by_id.remove(&id) {
                connection.evict();
            }
        }
    }
}

impl Connection {
    /// Returns whether the request is already large.
    pub fn begin_request(&self, now: Instant, is_upload: bool) -> bool {
        let mut state = self.0.lock();
        state.last_progress = now;
        state.is_uploading = is_upload;
        state.received > LARGE_BYTES
    }

    /// A rejected upload may have had a wrong key, so it can make the connection large after all.
    pub fn end_request(&self, was_accepted: bool) {
        let mut state = self.0.lock();
        state.is_uploading &= was_accepted;
        state.note_size();
        state.is_uploading = false;
        state.received = 0;
    }

    /// Resolves once the client has closed its side.
    pub async fn hung_up(&self) {
        let mut byte = [0];
        let peek = |context: &mut Context| self.0.lock().stream.poll_peek(context, &mut ReadBuf::new(&mut byte));
        let has_sent_more = std::future::poll_fn(peek).await.is_ok_and(|bytes| bytes > 0);
        if has_sent_more {
            std::future::pending().await
        }
    }

    fn evict(&self) {
        let mut state = self.0.lock();
        state.is_evicted = true;
        state.task.wake_by_ref();
    }
}

impl State {
    fn note_size(&mut self) {
        if self.size == Size::Small && self.received > LARGE_BYTES && !self.is_uploading {
            self.size = Size::Large;
        }
    }

    fn after_write(&mut self, context: &Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.waits_to_write = written.is_pending();
        if self.waits_to_write {
            if self.is_evicted {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.task.clone_from(context.waker());
        }
        written
    }
}

impl AsyncRead for ConnectionIo {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut state = self.connection.0.lock();
        let filled_before = buffer.filled().len();
        let read = Pin::new(&mut state.stream).poll_read(context, buffer);
        state.waits_to_read = read.is_pending();
        if read.is_ready() {
            let received = state.received + buffer.filled().len() - filled_before;
            if received / LARGE_BYTES > state.received / LARGE_BYTES {
                state.last_progress = Instant::now();
            }
            state.received = received;
            return read;
        }
        if state.is_evicted {
            // To hyper this is the end of the stream, so it still sends any answer that it has.
            return Poll::Ready(Ok(()));
        }
        state.task.clone_from(context.waker());
        state.note_size();
        if state.size == Size::Large {
            state.size = Size::LargeAndListed;
            drop(state);
            self.all.list_as_large(&self.connection);
        }
        Poll::Pending
    }
}

impl AsyncWrite for ConnectionIo {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut state = self.connection.0.lock();
        let written = Pin::new(&mut state.stream).poll_write(context, bytes);
        state.after_write(context, written)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection.0.lock().stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection.0.lock().stream).poll_shutdown(context)
    }
}

impl Drop for ConnectionIo {
    fn drop(&mut self) {
        self.all.open.lock().by_id.remove(&self.id);
    }
}
