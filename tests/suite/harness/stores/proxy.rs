//! A TCP proxy that fails on cue.
//!
//! It knows no protocol: a request is whatever a client sends between two replies.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// The moment just before or after a future request. The next request is number 1.
#[derive(Clone, Debug)]
pub struct Step {
    nth: usize,
    served: bool,
    containing: String,
}

impl Step {
    /// The client has sent the request, and the server has not seen it.
    pub fn before(nth: usize) -> Self {
        Self { nth, served: false, containing: String::new() }
    }

    /// The server has answered the request, and the client has not heard.
    pub fn after(nth: usize) -> Self {
        Self { served: true, ..Self::before(nth) }
    }

    /// Counts only requests that hold `text`, to skip background requests.
    pub fn containing(self, text: &str) -> Self {
        Self { containing: text.to_owned(), ..self }
    }
}

/// A connection that is held at a [`Step`]. Dropping this closes it.
pub struct Held(oneshot::Sender<()>);

impl Held {
    pub fn release(self) {
        _ = self.0.send(());
    }
}

enum Action {
    Close,
    Cut,
    Hold(oneshot::Sender<Held>),
}

#[derive(Default)]
struct State {
    is_cut: bool,
    open_connections: CancellationToken,
    requests: usize,
    trigger: Option<(Step, Action)>,
}

impl State {
    fn cut(&mut self) {
        self.is_cut = true;
        std::mem::take(&mut self.open_connections).cancel();
    }

    fn count(&mut self, request: &[u8]) -> Option<(Step, Action)> {
        self.requests += 1;
        let (step, _) = self.trigger.as_mut()?;
        memchr::memmem::find(request, step.containing.as_bytes())?;
        step.nth -= 1;
        self.trigger.take_if(|(step, _)| step.nth == 0)
    }
}

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
    _acceptor: AbortOnDropHandle<()>,
}

impl Proxy {
    /// Forwards a new loopback port to the loopback port `target`.
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let state = Arc::<Mutex<State>>::default();
        Self {
            port: listener.local_addr().unwrap().port(),
            _acceptor: AbortOnDropHandle::new(tokio::spawn(accept(listener, target, state.clone()))),
            state,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many requests have come so far.
    pub fn requests(&self) -> usize {
        self.state.lock().requests
    }

    /// Closes every connection, and new ones too until [`Self::restore`].
    pub fn cut(&self) {
        self.state.lock().cut();
    }

    /// Leaves the open connections as they are.
    pub fn refuse_new_connections(&self) {
        self.state.lock().is_cut = true;
    }

    /// Lets connections through again, and forgets a step that was not reached.
    pub fn restore(&self) {
        let mut state = self.state.lock();
        state.is_cut = false;
        state.trigger = None;
    }

    /// Closes the one connection that reaches `step`.
    pub fn close_at(&self, step: Step) {
        self.state.lock().trigger = Some((step, Action::Close));
    }

    pub fn cut_at(&self, step: Step) {
        self.state.lock().trigger = Some((step, Action::Cut));
    }

    /// Holds the connection that reaches `step`, and hands it to the caller.
    pub fn hold_at(&self, step: Step) -> oneshot::Receiver<Held> {
        let (sender, receiver) = oneshot::channel();
        self.state.lock().trigger = Some((step, Action::Hold(sender)));
        receiver
    }

    /// Whether the step that was last set has not been reached yet.
    pub fn is_armed(&self) -> bool {
        self.state.lock().trigger.is_some()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

async fn accept(listener: TcpListener, target: u16, shared: Arc<Mutex<State>>) {
    loop {
        let (client, _) = listener.accept().await.unwrap();
        let state = shared.lock();
        if !state.is_cut {
            let closed = state.open_connections.clone();
            tokio::spawn(closed.run_until_cancelled_owned(relay(client, target, shared.clone())));
        }
    }
}

async fn relay(mut client: TcpStream, target: u16, state: Arc<Mutex<State>>) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut awaits_reply = false;
    let mut on_reply = None;
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let length @ 1.. = length? else { return Ok(()) };
                let request = &request[..length];
                let trigger = if awaits_reply { None } else { state.lock().count(request) };
                match trigger {
                    Some((step, action)) if step.served => on_reply = Some(action),
                    Some((_, action)) => act(action, &state).await?,
                    None => {}
                }
                awaits_reply = true;
                server.write_all(request).await?;
            }
            length = server.read(&mut reply) => {
                let length @ 1.. = length? else { return Ok(()) };
                if let Some(action) = on_reply.take() {
                    act(action, &state).await?;
                }
                awaits_reply = false;
                client.write_all(&reply[..length]).await?;
            }
        }
    }
}

/// Returns an error to close the connection.
async fn act(action: Action, state: &Mutex<State>) -> io::Result<()> {
    match action {
        Action::Close => {}
        Action::Cut => state.lock().cut(),
        Action::Hold(caller) => {
            let (release, released) = oneshot::channel();
            if caller.send(Held(release)).is_err() || released.await.is_ok() {
                return Ok(());
            }
        }
    }
    Err(io::ErrorKind::ConnectionAborted.into())
}
