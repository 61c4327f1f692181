//! The events of one request, and a check of its answer.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use chrono::TimeDelta;
use serde_json::Value;

use super::Api;
use super::oracle::{Kind, Oracle, Series};

/// The label `action` of every count, by which all of them can be erased.
pub const ACTION: &str = "call";

pub struct Payload {
    pub series: Series,
    pub events: u64,
    path: String,
    body: String,
}

/// How many of a payload's events got each status.
pub struct Outcomes {
    pub counted: u64,
    pub queued: u64,
    pub duplicate: u64,
}

impl Kind {
    /// Far enough back to give `reconcile` and `archive` work.
    pub fn old_age(self) -> TimeDelta {
        TimeDelta::days(if self == Self::View { 3 } else { 40 })
    }
}

impl Payload {
    /// The events are dated `age` before the test began.
    pub fn new(oracle: &Oracle, series: Series, events: u64, age: TimeDelta, with_ids: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let Series { site, kind, cohort } = series;
        let (route, events) = match kind {
            Kind::Hit if events == 1 => ("/hit".to_owned(), 1),
            Kind::Hit => ("/hits".to_owned(), events),
            Kind::Event if events == 1 => ("/event".to_owned(), 1),
            Kind::Event => ("/events".to_owned(), events),
            Kind::View => (format!("/view/c{cohort}"), 1),
            Kind::Count => ("/count/usage".to_owned(), events),
        };
        let at = (oracle.opened_at - age).timestamp();
        let lines = (0..events).map(|_| {
            let number = IDS.fetch_add(1, SeqCst);
            let visitor = number % 500;
            let fields = match kind {
                Kind::Hit => format!(r#""url":"/c{cohort}","visitor":"v{visitor}""#),
                Kind::Event => {
                    format!(r#""name":"c{cohort}","visitor":"v{visitor}","value":1,"props":{{"n":{visitor}}}"#)
                }
                Kind::View => format!(r#""visitor":"v{visitor}""#),
                Kind::Count => format!(r#""labels":{{"user":"c{cohort}","action":"{ACTION}"}}"#),
            };
            let id = if with_ids { format!(r#","id":"e{number}""#) } else { String::new() };
            format!(r#"{{{fields},"at":{at}{id}}}"#)
        });
        let body = lines.collect::<Vec<_>>().join("\n");
        oracle.note_sent(series, events);
        Self { series, events, path: format!("{route}?site={site}"), body }
    }

    /// Hits that fill much of the default site's journal.
    pub fn bulky(oracle: &Oracle, cohort: u32) -> Self {
        let series = Series { site: "default", kind: Kind::Hit, cohort };
        let mut payload = Self::new(oracle, series, 500, TimeDelta::zero(), false);
        let campaign = ["utm_source", "utm_medium", "utm_campaign"].map(|name| format!("{name}={}", "x".repeat(250)));
        payload.body = payload.body.replace(&format!("/c{cohort}"), &format!("/c{cohort}?{}", campaign.join("&")));
        payload
    }

    /// An error means that hitmeter was unavailable, and that a client should retry.
    pub async fn try_send(&self, api: &Api) -> Result<Outcomes, String> {
        let answer = api.post(&self.path, &self.body).await;
        if answer.is_unavailable() {
            return Err(format!("{}{} was refused: {answer:?}", api.url, self.path));
        }
        let with = |status: &str| match &answer.body["status"] {
            Value::String(only) => u64::from(only == status),
            _ => answer.body[status].as_u64().unwrap_or(0),
        };
        let [counted, queued, duplicate] = ["counted", "queued", "duplicate"].map(with);
        assert_eq!(counted + queued + duplicate, self.events, "{}: {answer:?}", self.path);
        Ok(Outcomes { counted, queued, duplicate })
    }

    /// Sends the events without a retry, and asserts that they are accepted. Returns how many were queued.
    pub async fn send_once(&self, api: &Api, oracle: &Oracle) -> u64 {
        let Outcomes { queued, duplicate, .. } = self.try_send(api).await.unwrap();
        assert!(duplicate == 0, "taken for a repeat: {:?} at {}", self.series, api.url);
        oracle.note_acknowledged(self.series, self.events, queued);
        queued
    }
}
