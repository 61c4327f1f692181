//! Connections, with the limits that `axum::serve` lacks.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderValue, Method, Request, header};
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::Service;
use tower_http::cors::Cors;

use crate::error::Code;
use crate::http::App;
use crate::metrics::Metrics;

/// The request line and headers together.
const HEAD_BYTES: usize = 256 << 10;
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);
/// Refusals under way at once. Past that, a connection is just closed.
const REFUSALS: usize = 256;

/// Serves until `stop`, then answers the requests that it has taken.
pub async fn serve(
    app: Arc<App>,
    router: Cors<Router>,
    metrics: Arc<Metrics>,
    listener: TcpListener,
    max_connections: usize,
    stop: CancellationToken,
) {
    let (open, refusals) = (Arc::new(Semaphore::new(max_connections)), Arc::new(Semaphore::new(REFUSALS)));
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection"))
        else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        if let Ok(place) = open.clone().try_acquire_owned() {
            let served =
                serve_connection(app.clone(), router.clone(), metrics.clone(), stream, peer, stop.child_token());
            connections.spawn(async move { (served.await, place).0 });
        } else if let Ok(place) = refusals.clone().try_acquire_owned() {
            tokio::spawn(async move { (refuse(stream).await, place).0 });
        }
    }
    drop(listener);
    connections.close();
    if timeout(SHUTDOWN_GRACE, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with connections still open");
    }
}

async fn serve_connection(
    app: Arc<App>,
    router: Cors<Router>,
    metrics: Arc<Metrics>,
    stream: TcpStream,
    peer: SocketAddr,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    // Ends a connection whose client has stopped reading its answer.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(app.read_timeout * 4));
    let service = hyper::service::service_fn(|request| answer(&metrics, router.clone(), peer, request));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(app.read_timeout)
        .max_buf_size(HEAD_BYTES)
        // A page that is closing may hang up as soon as its beacon is sent.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    tokio::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

async fn answer(
    metrics: &Metrics,
    mut router: Cors<Router>,
    peer: SocketAddr,
    mut request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let started = Instant::now();
    let cacheable = request.method() == Method::GET;
    request.extensions_mut().insert(peer);
    let mut response = router.call(request).await?;
    if cacheable {
        let headers = response.headers_mut();
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    metrics.record_response(response.status().as_u16(), started.elapsed());
    Ok(response)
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
