//! Accepts and serves connections, with the limits that `axum::serve` lacks.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderValue, Method, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connections::{Connection, ConnectionIo, Connections};
use super::own_wakes::repoll_when_woken;
use super::router::Dispatcher;
use crate::error::Code;
use crate::http::{App, presents_key};
use crate::metrics::Metrics;

/// The request line and headers together.
const HEAD_BYTES: usize = 256 << 10;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);
/// How many connections over the limit may be getting a 503 at once. Any further connection is just closed.
const MAX_REFUSALS: usize = 256;
/// Some clients half-close as soon as they have sent a request, and still read the answer. So a `/stats/` request runs
/// for at least this long, whatever its client does.
const HALF_CLOSE_GRACE: Duration = Duration::from_secs(1);

/// How often the beacons that the rate limit has refused are added to the intake figures.
const RATE_LIMITED_SAVE_PERIOD: Duration = Duration::from_secs(5);

/// What all connections share.
pub struct Service {
    pub dispatcher: Dispatcher,
    pub metrics: Arc<Metrics>,
    pub read_timeout: Duration,
    pub max_connections: usize,
}

/// Serves until `stop`, then answers the requests that it has taken.
pub async fn serve(service: Service, listener: TcpListener, stop: CancellationToken) {
    let service = Arc::new(service);
    let connections = Connections::new(service.max_connections);
    let refusals = Arc::new(Semaphore::new(MAX_REFUSALS));
    let tasks = TaskTracker::new();
    tasks.spawn(save_rate_limited(service.dispatcher.app.clone(), stop.clone()));
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        // Ends a connection whose client has stopped reading its answer.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(service.read_timeout * 4));
        match connections.admit(stream) {
            Ok(io) => {
                tasks.spawn(serve_connection(service.clone(), io, peer, stop.child_token()));
            }
            Err(stream) => {
                let Ok(permit) = refusals.clone().try_acquire_owned() else { continue };
                tokio::spawn(async move {
                    refuse(stream).await;
                    drop(permit);
                });
            }
        }
    }
    drop(listener);
    tasks.close();
    if timeout(SHUTDOWN_GRACE, tasks.wait()).await.is_err() {
        tracing::warn!(connections = tasks.len(), "stopping with connections still open");
    }
}

async fn save_rate_limited(app: Arc<App>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        stop.run_until_cancelled(sleep(RATE_LIMITED_SAVE_PERIOD)).await;
        app.rate_limited.save(&app).await;
    }
}

async fn serve_connection(service: Arc<Service>, io: ConnectionIo, peer: SocketAddr, stop: CancellationToken) {
    let connection = io.connection.clone();
    let answer = hyper::service::service_fn(|request| answer(&service, &connection, peer, request));
    let serving = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(service.read_timeout)
        .max_header_size(HEAD_BYTES)
        .max_buf_size(HEAD_BYTES)
        // A page that is closing may hang up as soon as its beacon is sent.
        .half_close(true)
        .serve_connection(TokioIo::new(io), answer);
    tokio::pin!(serving);
    if stop.run_until_cancelled(repoll_when_woken(serving.as_mut())).await.is_none() {
        serving.as_mut().graceful_shutdown();
        let _ = serving.await;
    }
}

async fn answer(
    service: &Service,
    connection: &Connection,
    peer: SocketAddr,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let started = Instant::now();
    let is_get = request.method() == Method::GET;
    let is_stats = is_get && request.uri().path().starts_with("/stats/");
    let has_key = presents_key(request.headers());
    let is_large = connection.begin_request(started, has_key && request.method() == Method::POST);
    let permit = match is_large && !has_key {
        true => Box::pin(service.dispatcher.app.permit_for_large_request(peer.ip(), request.headers())).await.map(Some),
        false => Ok(None),
    };
    let request = request.map(Body::new);
    let mut response = match &permit {
        Err(refusal) => refusal.clone().into_response(),
        Ok(_) if is_stats => Box::pin(answer_stats(service, connection, peer, request)).await,
        Ok(_) => service.dispatcher.answer(peer, request).await,
    };
    if is_get {
        let headers = response.headers_mut();
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    connection.end_request(response.status().is_success());
    service.metrics.record_response(response.status().as_u16(), started.elapsed());
    Ok(response)
}

/// Answers a `/stats/` request. It can take long and changes nothing, so it is cancelled when its client hangs up.
async fn answer_stats(
    service: &Service,
    connection: &Connection,
    peer: SocketAddr,
    request: Request<Body>,
) -> Response {
    let hung_up = async {
        sleep(HALF_CLOSE_GRACE).await;
        connection.hung_up().await;
    };
    tokio::select! {
        response = service.dispatcher.answer(peer, request) => response,
        () = hung_up => Code::RequestTimeout.because("the client closed its side of the connection").into_response(),
    }
}

async fn refuse(mut stream: TcpStream) {
    let error = Code::Overloaded.because("too many open connections (HITMETER_MAX_CONNECTIONS)");
    let body = serde_json::json!({ "error": error }).to_string();
    let response = format!(
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         retry-after: 1\r\nconnection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = timeout(Duration::from_secs(1), async {
        stream.write_all(response.as_bytes()).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the answer.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    })
    .await;
}
