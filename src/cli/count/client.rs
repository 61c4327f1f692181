//! The HTTP client of `hitmeter count`, which retries while the server is down or busy.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use url::Url;

use crate::counters::{FileAnswer, explain_status};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Long, because the server answers only after it has counted the whole file.
const FILE_TIMEOUT: Duration = Duration::from_secs(3600);
const JSON_LINES: &str = "application/x-ndjson";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub struct Client {
    pub site: Option<String>,
    http: reqwest::Client,
    url: Url,
    key: String,
    retry_for: Duration,
}

/// The server's answer to a batch.
#[derive(Deserialize)]
pub struct Answer {
    pub counted: u64,
    #[serde(default)]
    pub queued: u64,
    #[serde(default)]
    pub duplicate: u64,
    #[serde(default)]
    rejected: Vec<Rejected>,
    #[serde(default)]
    refused: Vec<Refused>,
}

/// A row that is not valid.
#[derive(Deserialize)]
struct Rejected {
    index: usize,
    message: String,
}

/// A valid row that was not counted, with a status that says why.
#[derive(Deserialize)]
struct Refused {
    index: usize,
    status: String,
}

impl Answer {
    /// For each row that was not counted, its index in the batch and the reason.
    pub fn refusals(self) -> impl Iterator<Item = (usize, String)> {
        let refused =
            self.refused.into_iter().map(|Refused { index, status }| (index, explain_status(&status).to_owned()));
        refused.chain(self.rejected.into_iter().map(|row| (row.index, row.message)))
    }
}

struct Failure {
    error: anyhow::Error,
    /// The shortest time to wait before a retry. `None` if a retry cannot help.
    retry_after: Option<Duration>,
}

impl Client {
    pub fn new(
        server: &str,
        counter: &str,
        site: Option<String>,
        key: &str,
        retry_for: Duration,
    ) -> anyhow::Result<Self> {
        let invalid_url = || anyhow!("--url must start with http:// or https://, and a host; it is {server:?}");
        let mut url = Url::parse(server).map_err(|_| invalid_url())?;
        url.path_segments_mut().map_err(|()| invalid_url())?.pop_if_empty().extend(["count", counter]);
        let http = reqwest::Client::builder().timeout(TIMEOUT);
        // A small image may have no certificates to load, and plain HTTP needs none.
        let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http }.build()?;
        Ok(Self { site, http, url, key: key.trim().to_owned(), retry_for })
    }

    /// The counter's labels. This first request is not retried, so that a wrong address fails at once.
    pub async fn labels(&self) -> anyhow::Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Definition {
            labels: Vec<String>,
        }
        let definition: Definition =
            self.call(self.request(Method::GET, None, &[])).await.map_err(|failure| failure.error)?;
        Ok(definition.labels)
    }

    pub async fn send_batch(&self, json_lines: String) -> anyhow::Result<Answer> {
        self.call_with_retries(self.request(Method::POST, None, &[]).header(CONTENT_TYPE, JSON_LINES).body(json_lines))
            .await
    }

    pub async fn put_part(&self, query: &[(&str, String)], json_lines: String) -> anyhow::Result<IgnoredAny> {
        let request = self.request(Method::PUT, Some("file"), query);
        self.call_with_retries(request.header(CONTENT_TYPE, JSON_LINES).body(json_lines)).await
    }

    pub async fn count_file(&self, query: &[(&str, String)]) -> anyhow::Result<FileAnswer> {
        self.call_with_retries(self.request(Method::POST, Some("file"), query).timeout(FILE_TIMEOUT)).await
    }

    fn request(&self, method: Method, subpath: Option<&str>, query: &[(&str, String)]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("it has been given a path before").extend(subpath);
        url.query_pairs_mut().extend_pairs(query).extend_pairs(self.site.iter().map(|site| ("site", site)));
        self.http.request(method, url)
    }

    /// Retries temporary failures with exponential backoff, for up to `retry_for`. The request must be idempotent.
    async fn call_with_retries<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let (mut first_failure, mut pause) = (None, FIRST_PAUSE);
        loop {
            let failure = match self.call(request.try_clone().expect("its body is in memory")).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let left = self.retry_for.saturating_sub(first_failure.get_or_insert_with(Instant::now).elapsed());
            match failure.retry_after {
                Some(server_delay) if !left.is_zero() => tokio::time::sleep(server_delay.max(pause).min(left)).await,
                _ => return Err(failure.error),
            }
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let server = self.url.origin().ascii_serialization();
        let unreachable = |error: reqwest::Error| Failure {
            retry_after: Some(Duration::ZERO),
            error: anyhow!(
                "no answer from {server} ({}); check --url and that hitmeter is running",
                anyhow!(error).root_cause()
            ),
        };
        let response = request.bearer_auth(&self.key).send().await.map_err(unreachable)?;
        let status = response.status();
        let server_delay = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .with_context(|| format!("{server} does not answer as hitmeter does; check --url"))
                .map_err(|error| Failure { error, retry_after: None });
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = body["error"]["message"].as_str().unwrap_or("check --url");
        let is_transient =
            status.is_server_error() || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
        Err(Failure {
            error: anyhow!("{server} answered {status}: {message}"),
            retry_after: is_transient.then(|| Duration::from_secs(server_delay.unwrap_or(0))),
        })
    }
}
