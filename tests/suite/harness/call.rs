//! One HTTP request and its reply, with failures that say which request it was.

use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, HeaderMap, USER_AGENT};
use serde_json::Value;

use super::ADMIN_KEY;

pub const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 \
                           (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";

/// A request that is sent when awaited.
#[must_use]
pub struct Call(pub(super) reqwest::RequestBuilder);

impl Call {
    pub fn key(self, key: &str) -> Self {
        Self(self.0.bearer_auth(key))
    }

    pub fn admin(self) -> Self {
        self.key(ADMIN_KEY)
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    /// Names the client, as a reverse proxy on loopback would.
    pub fn client(self, address: &str) -> Self {
        self.header("X-Forwarded-For", address)
    }

    pub fn agent(self, user_agent: &str) -> Self {
        self.header(USER_AGENT.as_str(), user_agent)
    }

    pub fn json(self, body: Value) -> Self {
        Self(self.0.json(&body))
    }

    pub fn body(self, content_type: &str, body: impl Into<reqwest::Body>) -> Self {
        Self(self.0.header(CONTENT_TYPE, content_type).body(body))
    }

    /// For tests in which the connection is expected to break.
    pub async fn try_send(self) -> reqwest::Result<Reply> {
        let (client, request) = self.0.build_split();
        let request = request?;
        let asked = format!("{} {:.300}", request.method(), request.url().as_str());
        let response = client.execute(request).await?;
        Ok(Reply {
            asked,
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await?.into(),
        })
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.try_send().await.expect("an HTTP reply") })
    }
}

pub struct Reply {
    asked: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(body) => body,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }

    /// The header's value, or "" without one.
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.map_or("", |value| value.to_str().expect("an ASCII header"))
    }

    #[track_caller]
    pub fn assert_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{self}");
        self
    }

    /// The JSON body of a 200.
    #[track_caller]
    pub fn ok(&self) -> Value {
        self.assert_status(200).json()
    }

    /// Asserts that one event was answered with this outcome, such as `counted` or `bot`.
    #[track_caller]
    pub fn outcome(&self, status: &str) -> Value {
        let body = self.ok();
        assert_eq!(body["status"], status, "{self}");
        body
    }

    /// Asserts the contract's error shape, and that its code or message has `cause` in it.
    #[track_caller]
    pub fn error(&self, status: u16, cause: &str) {
        let body = self.assert_status(status).json();
        let [Some(code), Some(message)] = ["code", "message"].map(|f| body["error"][f].as_str()) else {
            panic!("not the error shape: {self}");
        };
        assert!(!code.is_empty() && !message.is_empty(), "{self}");
        assert!(code == cause || message.contains(cause), "does not name {cause:?}: {self}");
        if matches!(status, 429 | 503) {
            let wait = self.header("Retry-After").parse::<u32>();
            assert!(wait.is_ok(), "no Retry-After: {self}");
        }
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} -> {} {:.1000}", self.asked, self.status, self.text())
    }
}
