//! Clients that are slow, silent or too many.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Duration, sleep, timeout};

use super::answers::totals;
use crate::harness::{ADMIN_KEY, Builder, PATIENCE, TestApp};

pub const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n";

pub async fn open(app: &TestApp, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(app.address()).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// Everything that the server says before it hangs up, which it must.
pub async fn last_words(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut words = Vec::new();
    let closed = timeout(PATIENCE, stream.read_to_end(&mut words)).await;
    assert!(closed.is_ok(), "the server kept the connection open");
    String::from_utf8_lossy(&words).into_owned()
}

/// The read timeout is so long that it cannot be why a connection was closed.
pub fn patient() -> Builder {
    TestApp::builder().flag("--read-timeout-seconds", "600")
}

async fn impatient() -> TestApp {
    let app = TestApp::builder().flag("--read-timeout-seconds", "1");
    app.start().await
}

#[tokio::test]
async fn silent_and_idle_connections_are_closed() {
    let app = impatient().await;
    let (silent, idle) = (open(&app, "").await, open(&app, HEALTH).await);
    last_words(silent).await;
    assert!(last_words(idle).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn trickled_headers_and_bodies_are_cut_off() {
    let app = impatient().await;
    for start in [
        "POST /hit HTTP/1.1\r\nHost: test\r\nX-Slow: ",
        "POST /hit HTTP/1.1\r\nHost: test\r\nContent-Length: 5000\r\n\r\n{}",
    ] {
        let (reader, mut writer) = open(&app, start).await.into_split();
        let trickle = tokio::spawn(async move {
            while writer.write_all(b" ").await.is_ok() {
                sleep(Duration::from_millis(100)).await;
            }
        });
        assert!(!last_words(reader).await.contains("counted"));
        trickle.abort();
    }
    assert_eq!(totals(&app, "").await[0], 0);
}

#[tokio::test]
async fn a_stalled_body_is_told_why() {
    let app = impatient().await;
    let start = "POST /hit HTTP/1.1\r\nHost: test\r\nContent-Length: 50\r\n\r\n{";
    let answer = last_words(open(&app, start).await).await;
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
    assert!(answer.contains(r#"{"error":{"code":"#), "{answer}");
}

#[tokio::test]
async fn an_oversized_request_is_refused_before_its_end() {
    let app = patient().start().await;
    let post = |path| format!("POST {path} HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\n");
    let (too_long, chunk) = ((16 << 20) + 1, " ".repeat(0x10001));
    for start in [
        post("/hits") + &format!("Content-Length: {too_long}\r\n\r\n"),
        post("/hit") + &format!("Transfer-Encoding: chunked\r\n\r\n10001\r\n{chunk}\r\n"),
    ] {
        let answer = last_words(open(&app, &start).await).await;
        assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    }
}
