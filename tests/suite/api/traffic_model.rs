//! Random hits, views, jobs and broken handovers, against a plain list of what was sent.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::{Value, json};

use super::answers::{busy, fields, number, table};
use crate::harness::stores::Step;
use crate::harness::{TestApp, eventually, time};

const STEPS: usize = 70;
const JOBS: [&str; 4] = ["checkpoint", "persist", "reconcile", "archive"];
const ARTICLES: [&str; 2] = ["a", "b"];

/// Visitors are few, so that sketches count them exactly.
#[derive(Clone)]
struct Event {
    at: DateTime<Tz>,
    visitor: u8,
    page: &'static str,
}

impl Event {
    fn json(&self, id: usize) -> Value {
        let (at, visitor) = (self.at.to_rfc3339(), self.visitor.to_string());
        let url = format!("/{}", self.page);
        json!({"id": id.to_string(), "at": at, "visitor": visitor, "url": url})
    }

    fn date(&self) -> NaiveDate {
        self.at.date_naive()
    }
}

/// `[key, pv, uv]` for each group of events, in the order of the keys.
fn tally<K: Ord>(events: &[Event], key: fn(&Event) -> K, show: fn(K) -> String) -> Vec<Value> {
    let mut groups = BTreeMap::<K, Vec<u8>>::new();
    for event in events {
        groups.entry(key(event)).or_default().push(event.visitor);
    }
    let row = |(key, all): (K, Vec<u8>)| json!([show(key), all.len(), BTreeSet::from_iter(&all).len()]);
    groups.into_iter().map(row).collect()
}

struct Run {
    app: TestApp,
    random: Rng,
    zone: Tz,
    first_date: NaiveDate,
    now: DateTime<Utc>,
    hits: Vec<Event>,
    views: Vec<Event>,
    interrupted: usize,
}

impl Run {
    fn event(&mut self) -> Event {
        let oldest = [60, 3600, 3 * 86_400][self.random.usize(..3)];
        let at = self.now - TimeDelta::seconds(self.random.i64(0..oldest));
        Event {
            at: at.with_timezone(&self.zone),
            visitor: self.random.u8(..4),
            page: self.random.choice(ARTICLES).unwrap(),
        }
    }

    /// Sends some hits, the first of them twice.
    async fn send_hits(&mut self) {
        let mut batch = Vec::new();
        for _ in 0..self.random.usize(1..6) {
            let event = self.event();
            batch.push(event.json(self.hits.len()));
            self.hits.push(event);
        }
        self.app.send("/hits", batch.clone()).await;
        let retry = self.app.post("/hit").admin().json(batch.remove(0));
        retry.await.outcome("duplicate");
    }

    async fn send_view(&mut self) {
        let event = self.event();
        let view = self.app.post(&format!("/view/{}?ignore=url", event.page)).admin();
        let reply = view.json(event.json(self.views.len())).await;
        self.views.push(event.clone());
        let answer = fields(&reply.outcome("counted"), &["views", "pv"]);
        assert_eq!(answer, self.article(event.page));
    }

    async fn interrupt_a_job(&mut self) {
        let app = &self.app;
        let (proxy, requests) = match self.random.bool() {
            true => (app.redis_proxy(), 6),
            false => (app.postgres_proxy(), 16),
        };
        let moment = self.random.choice([Step::before, Step::after]).unwrap();
        proxy.cut_at(moment(self.random.usize(1..=requests)));
        let job = self.random.choice(&JOBS[..3]).unwrap();
        let reply = app.post(&format!("/admin/jobs/{job}/run")).admin().await;
        assert!(matches!(reply.status, 200 | 503), "{reply}");
        self.interrupted += usize::from(reply.json()["status"] != "ok");
        proxy.restore();
        self.await_stores().await;
    }

    async fn await_stores(&self) {
        let answers = async || self.app.get("/stats/daily").admin().await.status == 200;
        eventually("both stores answer again", answers).await;
    }

    async fn step(&mut self) {
        match self.random.u8(..20) {
            0..5 => self.send_hits().await,
            5..10 => self.send_view().await,
            10..12 => {
                self.now += TimeDelta::minutes(self.random.i64(1..900));
                self.app.clock.set(self.now);
            }
            12..14 => _ = self.app.run_job(self.random.choice(JOBS).unwrap()).await,
            14..18 => {
                self.send_hits().await;
                self.interrupt_a_job().await;
            }
            18 => {
                self.app.run_job("persist").await;
                self.app.redis().command(&["FLUSHALL"]).await;
            }
            _ => self.app.restart().await,
        }
    }

    fn article(&self, id: &str) -> Value {
        let views = self.views.iter().filter(|view| view.page == id);
        let readers: Vec<_> = views.map(|view| (view.date(), view.visitor)).collect();
        json!([BTreeSet::from_iter(&readers).len(), readers.len()])
    }

    async fn compare(&self, context: &str) {
        let from = self.first_date;
        let read = async |route| self.app.read(&format!("/stats/{route}?from={from}")).await;

        let days = tally(&self.hits, Event::date, |date| date.to_string());
        let daily = busy(&read("daily").await, &["date", "pv", "uv"]);
        assert_eq!(daily, json!(days), "{context}");

        let hour = |Event { at, .. }: &Event| *at - TimeDelta::seconds((at.minute() * 60 + at.second()).into());
        let hours = tally(&self.hits, hour, |hour| hour.to_rfc3339());
        let hourly = busy(&read("hourly").await, &["start", "pv", "uv"]);
        assert_eq!(hourly, json!(hours), "{context}");

        let mut pages = tally(&self.hits, |hit| hit.page, |page| format!("/{page}"));
        pages.sort_by_key(|row| std::cmp::Reverse(number(&row[1])));
        let top = table(&read("top/page").await["rows"], &["value", "pv", "uv"]);
        assert_eq!(top, json!(pages), "{context}");

        let articles = self.app.read("/views?id=a&id=b").await;
        let articles = table(&articles["articles"], &["views", "pv"]);
        let expected = json!(ARTICLES.map(|id| self.article(id)));
        assert_eq!(articles, expected, "{context}");
    }
}

async fn agree(seed: u64, zone: Tz, start: &str) {
    let app = TestApp::builder().proxied().at(start);
    let mut run = Run {
        app: app.flag("--timezone", zone.name()).start().await,
        random: Rng::with_seed(seed),
        zone,
        first_date: (time(start) - TimeDelta::days(5)).date_naive(),
        now: time(start),
        hits: Vec::new(),
        views: Vec::new(),
        interrupted: 0,
    };
    for step in 0..STEPS {
        run.step().await;
        run.compare(&format!("seed {seed}, step {step}")).await;
    }
    assert!(run.interrupted > 0, "no job was interrupted");
}

#[tokio::test]
async fn figures_follow_the_model_across_a_clock_change() {
    agree(1, Tz::Europe__Stockholm, "2025-10-25T12:00:00Z").await;
}

#[tokio::test]
async fn figures_follow_the_model_across_a_new_year() {
    agree(2, Tz::Asia__Kolkata, "2025-12-30T12:00:00Z").await;
}
