//! The two calls that `hitmeter count` makes.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: String,
    patience: Duration,
}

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

#[derive(Deserialize)]
struct Rejected {
    index: usize,
    message: String,
}

#[derive(Deserialize)]
struct Refused {
    index: usize,
    status: String,
}

impl Answer {
    /// The place in the batch of each row that was not counted, and why.
    pub fn refusals(self) -> impl Iterator<Item = (usize, String)> {
        let refused = self.refused.into_iter().map(|Refused { index, status }| {
            let reason = match status.as_str() {
                "late" => "late: its time is further back than the counter allows".into(),
                "future" => "future: its time is over 5 minutes ahead of the server's".into(),
                _ => status,
            };
            (index, reason)
        });
        refused.chain(self.rejected.into_iter().map(|row| (row.index, row.message)))
    }
}

struct Failure {
    error: anyhow::Error,
    /// `None` where trying again cannot help.
    retry_after: Option<Duration>,
}

impl Client {
    pub fn new(server: &str, counter: &str, site: Option<&str>, key: &str, patience: Duration) -> anyhow::Result<Self> {
        let wrong = || anyhow!("--url must start with http:// or https://, and a host; it is {server:?}");
        let mut url = Url::parse(server).map_err(|_| wrong())?;
        url.path_segments_mut().map_err(|()| wrong())?.pop_if_empty().extend(["count", counter]);
        if let Some(site) = site {
            url.query_pairs_mut().append_pair("site", site);
        }
        let http = reqwest::Client::builder().timeout(TIMEOUT);
        // A small image may have no certificates to load, and plain HTTP needs none.
        let http = if url.scheme() == "http" { http.tls_certs_only([]) } else { http }.build()?;
        Ok(Self { http, url, key: key.trim().to_owned(), patience })
    }

    /// Asked only once, so that a wrong address fails at once.
    pub async fn labels(&self) -> anyhow::Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Definition {
            labels: Vec<String>,
        }
        let definition: Definition =
            self.call(self.http.get(self.url.clone())).await.map_err(|failure| failure.error)?;
        Ok(definition.labels)
    }

    /// Every event has an id, so a batch whose reply was lost can be sent again.
    pub async fn send(&self, json_lines: String) -> anyhow::Result<Answer> {
        let body = bytes::Bytes::from(json_lines);
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let request = self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/x-ndjson");
            let failure = match self.call(request.body(body.clone())).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let left = self.patience.saturating_sub(started.elapsed());
            match failure.retry_after {
                Some(asked) if !left.is_zero() => tokio::time::sleep(asked.max(pause).min(left)).await,
                _ => return Err(failure.error),
            }
            pause = LONGEST_PAUSE.min(pause * 2);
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
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .with_context(|| format!("{server} does not answer as hitmeter does; check --url"))
                .map_err(|error| Failure { error, retry_after: None });
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = body["error"]["message"].as_str().unwrap_or("check --url");
        let passes =
            status.is_server_error() || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
        Err(Failure {
            error: anyhow!("{server} answered {status}: {message}"),
            retry_after: passes.then(|| Duration::from_secs(asked.unwrap_or(0))),
        })
    }
}
