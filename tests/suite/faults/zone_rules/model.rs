//! Records which events were sent under which zone rules, and works out what each read must show.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, Days, NaiveDate};
use serde_json::{Value, json};

use super::rules::{Rules, new_year};
use crate::api::answers::{busy, fields, items, number, table, text};
use crate::faults::rig::Api;

/// Each counter's name and retention steps. Only the first counter allows a purge of a single day.
pub const COUNTERS: [(&str, &str); 5] = [
    ("by_day", r#"[{"step": "day"}]"#),
    ("by_year", r#"[{"step": "year"}]"#),
    ("day_to_month", r#"[{"step": "day", "days": 2}, {"step": "month"}]"#),
    ("hour_to_day", r#"[{"step": "hour", "days": 2}, {"step": "day"}]"#),
    ("two_days", r#"[{"step": "day", "days": 2}]"#),
];

/// A hit, a count on each counter and, if it is recent enough, a view.
#[derive(Clone, Copy)]
struct Visit {
    date: NaiveDate,
    /// The start of its hour, under the rules that it was counted by.
    hour: i64,
    visitor: &'static str,
}

pub struct Model {
    today: NaiveDate,
    counters: Vec<&'static str>,
    visits: Vec<Visit>,
}

/// `[pv, uv]`
fn traffic<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> [usize; 2] {
    let visitors: Vec<&str> = visits.into_iter().map(|visit| visit.visitor).collect();
    [visitors.len(), BTreeSet::from_iter(visitors).len()]
}

fn grouped<K: Ord>(visits: &[Visit], key: impl Fn(&Visit) -> K) -> BTreeMap<K, Vec<Visit>> {
    let mut groups: BTreeMap<K, Vec<Visit>> = BTreeMap::new();
    visits.iter().for_each(|visit| groups.entry(key(visit)).or_default().push(*visit));
    groups
}

impl Model {
    pub async fn start(api: &Api, today: NaiveDate, counters: &[(&'static str, &str)]) -> Self {
        for (name, keep) in counters {
            let keep: Value = serde_json::from_str(keep).unwrap();
            api.put(&format!("/admin/counters/{name}"), &json!({"labels": [], "keep": keep})).await;
        }
        Self { today, counters: counters.iter().map(|(name, _)| *name).collect(), visits: Vec::new() }
    }

    /// One visit at each of these minutes of each date, through a server that has these rules.
    pub async fn visit(&mut self, api: &Api, rules: Rules, dates: &[NaiveDate], minutes: &[i64]) {
        let post = async |path: &str, body: Value| {
            let answer = api.post(path, body).await.into_result().unwrap();
            assert_eq!(answer["status"], "counted", "{path}: {answer}");
        };
        for &date in dates {
            for &minute in minutes {
                // Two visitors show whether sketches are united, and are too few to collide in one.
                let visitor = if (6 * 60..18 * 60).contains(&minute) { "lark" } else { "owl" };
                let at = rules.instant(date, minute);
                post("/hit", json!({"url": "/", "at": at, "visitor": visitor})).await;
                if date >= self.days_ago(3) {
                    post("/view/a", json!({"at": at, "visitor": visitor})).await;
                }
                for name in self.counters.iter().filter(|name| **name != "two_days" || date >= self.days_ago(2)) {
                    post(&format!("/count/{name}"), json!({"at": at})).await;
                }
                self.visits.push(Visit { date, hour: rules.hour_of(at), visitor });
            }
        }
    }

    pub fn forget(&mut self, date: NaiveDate) {
        self.visits.retain(|visit| visit.date != date);
    }

    pub fn days_ago(&self, days: u64) -> NaiveDate {
        self.today - Days::new(days)
    }

    fn between(&self, from: NaiveDate, to: NaiveDate) -> Vec<Visit> {
        self.visits.iter().copied().filter(|visit| (from..=to).contains(&visit.date)).collect()
    }

    /// Single days, whole months that are read from roll-ups, and ranges with some of each.
    pub async fn check_days(&self, api: &Api, when: &str) {
        let days = (-4..=1).map(|day| (day, day));
        for (from, to) in days.chain([(-31, -1), (0, 30), (-2, 32), (-33, 0)]) {
            let (from, to) = (new_year(from), new_year(to));
            let (visits, range) = (self.between(from, to), format!("from={from}&to={to}"));
            let [pv, uv] = traffic(&visits);

            let daily = api.read(&format!("/stats/daily?{range}")).await;
            let points = grouped(&visits, |visit| visit.date).into_iter();
            let points: Value = points.map(|(date, visits)| json!([date, visits.len(), traffic(&visits)[1]])).collect();
            assert_eq!(busy(&daily, &["date", "pv", "uv"]), points, "daily {range} {when}");
            assert_eq!(fields(&daily["total"], &["pv", "uv"]), json!([pv, uv]), "daily {range} {when}");
            let of_page = api.read(&format!("/stats/daily?{range}&page=/")).await;
            assert_eq!(busy(&of_page, &["date", "pv", "uv"]), points, "page {range} {when}");
            let weekly = api.read(&format!("/stats/daily?{range}&step=week")).await;
            assert_eq!(weekly["total"], daily["total"], "weekly {range} {when}");

            let pages = api.read(&format!("/stats/top/page?{range}")).await;
            let rows = if pv == 0 { json!([]) } else { json!([[pv, uv]]) };
            assert_eq!(table(&pages["rows"], &["pv", "uv"]), rows, "top {range} {when}");
            let intake = api.read(&format!("/stats/intake?{range}")).await;
            assert_eq!(intake["hits"]["counted"], pv, "intake {range} {when}");
        }
        let site = api.read("/stats/site").await;
        let first_date = self.visits.iter().map(|visit| visit.date).min();
        assert_eq!(site["first_date"], json!(first_date), "{when}");
        assert_eq!(fields(&site["lifetime"], &["pv", "uv"]), json!(traffic(&self.visits)), "{when}");
    }

    /// Hours keep their instants, so the reader's rules say on which date they show.
    pub async fn check_hours(&self, api: &Api, reader: Rules, when: &str) {
        for date in (-5..=2).map(new_year).chain([self.today]) {
            let hourly = api.read(&format!("/stats/hourly?date={date}")).await;
            let mut visits = self.visits.clone();
            visits.retain(|visit| reader.date_of(visit.hour) == date);
            let start = |point: &Value| DateTime::parse_from_rfc3339(text(&point["start"])).unwrap().timestamp();
            let points = items(&hourly["points"]).iter().filter(|point| point["pv"] != 0);
            let found: Vec<_> = points.clone().map(|point| (start(point), number(&point["pv"]) as usize)).collect();
            let hours = grouped(&visits, |visit| reader.hour_of(visit.hour)).into_iter();
            let expected: Vec<_> = hours.map(|(hour, visits)| (hour, visits.len())).collect();
            assert_eq!(found, expected, "hourly {date} {when}");
            assert_eq!(fields(&hourly["total"], &["pv", "uv"]), json!(traffic(&visits)), "hourly {date} {when}");
            let new_visitors: u64 = points.map(|point| number(&point["new_uv"])).sum();
            assert_eq!(hourly["total"]["uv"], new_visitors, "hourly {date} {when}");
        }
    }

    pub async fn check_article(&self, api: &Api, when: &str) {
        let figures = |from: NaiveDate| {
            let visits = self.between(from, self.today);
            let days = grouped(&visits, |visit| visit.date).into_values();
            json!([days.map(|day| traffic(&day)[1]).sum::<usize>(), visits.len()])
        };
        assert_eq!(fields(&api.read("/view/a").await, &["views", "pv"]), figures(self.days_ago(3)), "article {when}");
        let top = api.read(&format!("/stats/top/article?from={}", self.days_ago(2))).await;
        assert_eq!(table(&top["rows"], &["views", "pv"]), json!([figures(self.days_ago(2))]), "top articles {when}");
    }

    pub async fn check_counters(&self, api: &Api, when: &str) {
        for (counter, step, from) in [
            ("by_day", "day", new_year(-2)),
            ("by_day", "month", new_year(-31)),
            ("by_year", "year", new_year(-1).with_ordinal(1).unwrap()),
            ("by_year", "year", new_year(0)),
            ("day_to_month", "month", new_year(-31)),
            ("day_to_month", "month", new_year(0)),
            ("day_to_month", "day", self.days_ago(2)),
            ("two_days", "day", self.days_ago(2)),
        ] {
            if !self.counters.contains(&counter) {
                continue;
            }
            let start = |visit: &Visit| match step {
                "day" => visit.date,
                "month" => visit.date.with_day(1).unwrap(),
                _ => visit.date.with_ordinal(1).unwrap(),
            };
            let windows = grouped(&self.between(from, self.today), start).into_iter();
            let expected: Value =
                windows.map(|(date, visits)| json!([format!("{date}T00:00"), visits.len()])).collect();
            let to = NaiveDate::from_ymd_opt(self.today.year(), 12, 31).unwrap();
            let answer = api.read(&format!("/stats/counters/{counter}?step={step}&from={from}&to={to}")).await;
            let row = |row: &Value| json!([text(&row["start"])[..16], row["count"]]);
            assert_eq!(items(&answer["rows"]).iter().map(row).collect::<Value>(), expected, "{counter} {step} {when}");
        }
        if self.counters.contains(&"hour_to_day") {
            let hours = api.read(&format!("/stats/counters/hour_to_day?from={}", new_year(-10))).await;
            assert_eq!(hours["total"], self.visits.len(), "hour_to_day {when}");
        }
    }
}
