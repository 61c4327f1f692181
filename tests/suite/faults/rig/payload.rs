//! One request's events, and what its answer may be.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use chrono::TimeDelta;
use serde_json::Value;

use super::Api;
use super::oracle::{Account, Kind, Ledger};

/// The label `action` of every count, by which all of them can be erased.
pub const ACTION: &str = "call";

pub struct Parcel {
    pub account: Account,
    pub events: u64,
    path: String,
    body: String,
}

/// How many of a parcel's events got each status.
pub struct Receipt {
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

impl Parcel {
    /// Its events are dated `age` before the ledger was opened.
    pub fn new(ledger: &Ledger, account: Account, events: u64, age: TimeDelta, with_ids: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let Account { site, kind, cohort } = account;
        let (route, events) = match kind {
            Kind::Hit if events == 1 => ("/hit".to_owned(), 1),
            Kind::Hit => ("/hits".to_owned(), events),
            Kind::Event if events == 1 => ("/event".to_owned(), 1),
            Kind::Event => ("/events".to_owned(), events),
            Kind::View => (format!("/view/c{cohort}"), 1),
            Kind::Count => ("/count/usage".to_owned(), events),
        };
        let at = (ledger.opened_at - age).timestamp();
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
        ledger.note_sent(account, events);
        Self { account, events, path: format!("{route}?site={site}"), body }
    }

    /// Hits that take much of the default site's journal.
    pub fn bulky(ledger: &Ledger, cohort: u32) -> Self {
        let account = Account { site: "default", kind: Kind::Hit, cohort };
        let mut parcel = Self::new(ledger, account, 500, TimeDelta::zero(), false);
        let campaign = ["utm_source", "utm_medium", "utm_campaign"].map(|name| format!("{name}={}", "x".repeat(250)));
        parcel.body = parcel.body.replace(&format!("/c{cohort}"), &format!("/c{cohort}?{}", campaign.join("&")));
        parcel
    }

    /// Fails with a refusal after which a client should retry.
    pub async fn try_send(&self, api: &Api) -> Result<Receipt, String> {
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
        Ok(Receipt { counted, queued, duplicate })
    }

    /// Sends it for the only time, so it must be taken. Gives how many events were queued.
    pub async fn send_once(&self, api: &Api, ledger: &Ledger) -> u64 {
        let Receipt { queued, duplicate, .. } = self.try_send(api).await.unwrap();
        assert!(duplicate == 0, "taken for a repeat: {:?} at {}", self.account, api.url);
        ledger.note_acknowledged(self.account, self.events, queued);
        queued
    }
}
