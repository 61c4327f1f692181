//! Clients that write and read while a fault strikes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use chrono::TimeDelta;
use fastrand::Rng;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::ledger::{Account, Kind, Ledger, SITES};
use super::{Api, reading};
use crate::harness::{PATIENCE, eventually};

const WRITERS: usize = 4;
const LONGEST_BATCH: u64 = 200;
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Clients {
    /// Every event has an id and is sent until it is acknowledged, and now and then once more.
    Retrying,
    /// Events are sent once and must be acknowledged. Half have no id, since an id would hide a batch
    /// that hitmeter itself applied twice.
    Beacons,
    /// Beacons that Redis is about to lose, unless a checkpoint comes first.
    AtRisk,
}

/// One request's events.
struct Parcel {
    account: Account,
    events: u64,
    path: String,
    body: String,
}

impl Parcel {
    /// An `old` parcel is dated far enough back to give `reconcile` and `archive` work.
    fn new(ledger: &Ledger, account: Account, events: u64, old: bool, with_ids: bool) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let Account { site, kind, cohort } = account;
        let (route, age, events) = match kind {
            Kind::Hit if events == 1 => ("/hit".to_owned(), 40, 1),
            Kind::Hit => ("/hits".to_owned(), 40, events),
            Kind::Event if events == 1 => ("/event".to_owned(), 40, 1),
            Kind::Event => ("/events".to_owned(), 40, events),
            Kind::View => (format!("/view/c{cohort}"), 3, 1),
            Kind::Count => ("/count/usage".to_owned(), 40, events),
        };
        let at = (ledger.opened_at - TimeDelta::days(if old { age } else { 0 })).timestamp();
        let lines = (0..events).map(|_| {
            let number = IDS.fetch_add(1, SeqCst);
            let visitor = number % 500;
            let fields = match kind {
                Kind::Hit => format!(r#""url":"/c{cohort}","visitor":"v{visitor}""#),
                Kind::Event => {
                    format!(r#""name":"c{cohort}","visitor":"v{visitor}","value":1,"props":{{"n":{visitor}}}"#)
                }
                Kind::View => format!(r#""visitor":"v{visitor}""#),
                Kind::Count => format!(r#""labels":{{"user":"c{cohort}","action":"a{}"}}"#, number % 3),
            };
            let id = if with_ids { format!(r#","id":"e{number}""#) } else { String::new() };
            format!(r#"{{{fields},"at":{at}{id}}}"#)
        });
        let body = lines.collect::<Vec<_>>().join("\n");
        ledger.note_sent(account, events);
        Self { account, events, path: format!("{route}?site={site}"), body }
    }

    /// Returns how many events were queued, or `None` if the parcel was not acknowledged.
    async fn send(&self, api: &Api, may_be_repeat: bool) -> Option<u64> {
        let answer = api.post(&self.path, &self.body).await;
        if answer.is_unavailable() {
            assert!(may_be_repeat, "{} was refused: {answer:?}", self.path);
            return None;
        }
        let with = |status: &str| match &answer.body["status"] {
            Value::String(only) => u64::from(only == status),
            _ => answer.body[status].as_u64().unwrap_or(0),
        };
        let duplicates = if may_be_repeat { with("duplicate") } else { 0 };
        assert!(with("duplicate") == duplicates, "taken for a repeat: {}: {answer:?}", self.path);
        assert_eq!(with("counted") + with("queued") + duplicates, self.events, "{}: {answer:?}", self.path);
        Some(with("queued"))
    }
}

pub async fn send_some(api: &Api, ledger: &Ledger, cohort: u32) {
    for site in SITES {
        for kind in ledger.kinds() {
            for old in [false, true] {
                let parcel = Parcel::new(ledger, Account { site, kind, cohort }, 3, old, false);
                let queued = parcel.send(api, false).await.unwrap();
                ledger.note_acknowledged(parcel.account, parcel.events, queued);
            }
        }
    }
}

pub async fn send_bulky(api: &Api, ledger: &Ledger, cohort: u32) -> u64 {
    let mut parcel = Parcel::new(ledger, Account { site: "default", kind: Kind::Hit, cohort }, 500, false, false);
    let campaign = ["utm_source", "utm_medium", "utm_campaign"].map(|name| format!("{name}={}", "x".repeat(250)));
    parcel.body = parcel.body.replace(&format!("/c{cohort}"), &format!("/c{cohort}?{}", campaign.join("&")));
    let queued = parcel.send(api, false).await.unwrap();
    ledger.note_acknowledged(parcel.account, parcel.events, queued);
    queued
}

pub struct Load {
    crowd: Arc<Crowd>,
    tasks: JoinSet<()>,
}

struct Crowd {
    apis: Vec<Api>,
    ledger: Arc<Ledger>,
    clients: Clients,
    cohort: u32,
    finished: CancellationToken,
}

impl Load {
    pub(super) fn start(apis: Vec<Api>, ledger: Arc<Ledger>, clients: Clients) -> Self {
        let cohort = ledger.open_cohort(clients == Clients::AtRisk);
        let finished = CancellationToken::new();
        let crowd = Arc::new(Crowd { apis, ledger, clients, cohort, finished });
        let mut tasks = JoinSet::new();
        for _ in 0..WRITERS {
            tasks.spawn(crowd.clone().write(Rng::with_seed(fastrand::u64(..))));
        }
        tasks.spawn(crowd.clone().read(Rng::with_seed(fastrand::u64(..))));
        Self { crowd, tasks }
    }

    /// Waits until `events` more are acknowledged.
    pub async fn advance(&mut self, events: u64) {
        let acknowledged = &self.crowd.ledger.acknowledged;
        let goal = acknowledged.load(SeqCst) + events;
        eventually("more events are acknowledged", async || {
            if let Some(client) = self.tasks.try_join_next() {
                client.expect("a client saw a promise broken");
            }
            acknowledged.load(SeqCst) >= goal
        })
        .await;
    }

    /// Waits until everything that was sent is acknowledged.
    pub async fn finish(self) {
        self.crowd.finished.cancel();
        timeout(PATIENCE, self.tasks.join_all()).await.expect("an event was never acknowledged");
    }
}

impl Crowd {
    fn any_api(&self, rng: &mut Rng) -> &Api {
        rng.choice(&self.apis).unwrap()
    }

    async fn write(self: Arc<Self>, mut rng: Rng) {
        let retrying = self.clients == Clients::Retrying;
        while !self.finished.is_cancelled() {
            let account = Account {
                site: rng.choice(SITES).unwrap(),
                kind: rng.choice(self.ledger.kinds()).unwrap(),
                cohort: self.cohort,
            };
            let events = if rng.u8(..4) == 0 { 1 } else { rng.u64(2..=LONGEST_BATCH) };
            let parcel = Parcel::new(&self.ledger, account, events, rng.u8(..4) == 0, retrying || rng.bool());
            let queued = loop {
                match parcel.send(self.any_api(&mut rng), retrying).await {
                    Some(queued) => break queued,
                    None => sleep(PAUSE).await,
                }
            };
            self.ledger.note_acknowledged(account, parcel.events, queued);
            if retrying && rng.u8(..8) == 0 {
                parcel.send(self.any_api(&mut rng), true).await;
            }
            sleep(PAUSE).await;
        }
    }

    async fn read(self: Arc<Self>, mut rng: Rng) {
        let reads = async {
            loop {
                let (site, kind) = (rng.choice(SITES).unwrap(), rng.choice(self.ledger.kinds()).unwrap());
                reading::spot_check(self.any_api(&mut rng), &self.ledger, site, kind).await;
                sleep(PAUSE).await;
            }
        };
        self.finished.run_until_cancelled(reads).await;
    }
}
