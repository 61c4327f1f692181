//! Reads hitmeter's figures, and checks them against the oracle.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;

use chrono::TimeDelta;
use serde_json::Value;

use super::Api;
use super::oracle::{Expectation, Kind, Oracle, SITES, Series, check_bounds};

/// As many articles as `/views` takes.
const SERIES_PER_READ: usize = 200;
const RECENT_COHORTS: usize = 8;

/// A request for several series of one site and kind, and where their figures are in its answer.
struct Read {
    path: String,
    list: &'static str,
    name: &'static str,
    number: &'static str,
}

/// Reads while clients write. A read may be refused, but it may not be wrong.
pub async fn spot_check(api: &Api, oracle: &Oracle, site: &str, kind: Kind) {
    let before = oracle.expectations(site, kind);
    let recent = &before[before.len().saturating_sub(RECENT_COHORTS)..];
    for read in reads_of(oracle, recent) {
        let answer = api.get(&read.path).await;
        if answer.is_unavailable() {
            return;
        }
        let seen = read.numbers(&answer.into_result().unwrap());
        for &(series, expectation) in recent {
            if let Err(mistake) = oracle.check(series, expectation, seen(series)) {
                panic!("{mistake}, under load in {}{}", api.url, read.path);
            }
        }
    }
    oracle.reads.fetch_add(1, SeqCst);
}

/// Reads every series while no event is in flight. Tallies and detail must agree, even for a series in doubt.
pub async fn audit(api: &Api, oracle: &Oracle) {
    let mut mistakes = Vec::new();
    for site in SITES {
        for kind in Kind::ALL {
            for expectations in oracle.expectations(site, kind).chunks(SERIES_PER_READ) {
                for read in reads_of(oracle, expectations) {
                    let seen = read.numbers(&api.read(&read.path).await);
                    let route = read.path.split('?').next().unwrap();
                    let wrong =
                        expectations.iter().filter_map(|&(series, _)| oracle.check_at_rest(series, seen(series)).err());
                    mistakes.extend(wrong.map(|mistake| format!("{mistake}, in {route}")));
                }
            }
        }
        for (kind, route, total) in [(Kind::Hit, "daily", "/total/pv"), (Kind::View, "intake", "/views/counted")] {
            let path = format!("/stats/{route}?site={site}&{}", days(oracle));
            let seen = api.read(&path).await.pointer(total).unwrap().as_u64().unwrap();
            let expected = oracle.expectations(site, kind).iter().map(|(_, expectation)| expectation.expected()).sum();
            mistakes.extend(check_bounds(&path, seen, expected, expected).err());
        }
    }
    assert!(mistakes.is_empty(), "{}\nat rest, through {}", mistakes.join("\n"), api.url);
}

pub async fn answers(api: &Api, oracle: &Oracle) -> Vec<(String, Value)> {
    let (days, years, today) = (days(oracle), oracle.years(), oracle.opened_at.date_naive());
    let mut answers = Vec::new();
    for site in SITES {
        let articles = oracle.expectations(site, Kind::View);
        let metrics = "metrics=pv,uv,events,value,visits,bounce_rate,visit_duration";
        let paths = [
            format!("/stats/daily?site={site}&{days}"),
            format!("/stats/hourly?site={site}&date={today}"),
            format!("/stats/minutely?site={site}&date={today}&step=30m"),
            format!("/stats/top/page?site={site}&{days}&limit=1000"),
            format!("/stats/top/article?site={site}&{days}&limit=1000"),
            format!("/stats/intake?site={site}&{days}"),
            format!("/stats/counters/usage?site={site}&{years}&step=month&by=action"),
            reads_of(oracle, &articles[articles.len().saturating_sub(RECENT_COHORTS)..]).remove(0).path,
            format!("/stats/query?site={site}&{days}&{metrics}&by=entry_page,event&limit=1000"),
            format!("/stats/funnel?site={site}&{days}&stage=page:/c*&stage=page:/c*"),
        ];
        for path in paths {
            let answer = api.read(&path).await;
            answers.push((path, answer));
        }
    }
    answers
}

/// Every read that covers `expectations`, which share a site and a kind.
fn reads_of(oracle: &Oracle, expectations: &[(Series, Expectation)]) -> Vec<Read> {
    let Series { site, kind, .. } = expectations[0].0;
    let in_rows = |route: &str, range: String, name, number| {
        let path = format!("/stats/{route}site={site}&{range}&limit=1000");
        Read { path, list: "rows", name, number }
    };
    match kind {
        Kind::Hit => vec![
            in_rows("top/page?", days(oracle), "/value", "pv"),
            in_rows("query?by=page&event=(none)&", days(oracle), "/page", "pv"),
        ],
        Kind::Event => vec![
            in_rows("top/event?", days(oracle), "/value", "count"),
            in_rows("query?by=event&not.event=(none)&metrics=value&", days(oracle), "/event", "value"),
        ],
        Kind::Count => vec![in_rows("counters/usage?by=user&", oracle.years(), "/labels/user", "count")],
        Kind::View => {
            let ids: Vec<_> = expectations.iter().map(|(series, _)| format!("id=c{}", series.cohort)).collect();
            let path = format!("/views?site={site}&{}", ids.join("&"));
            vec![Read { path, list: "articles", name: "/article_id", number: "pv" }]
        }
    }
}

impl Read {
    fn numbers(&self, answer: &Value) -> impl Fn(Series) -> u64 + use<> {
        let rows = answer[self.list].as_array().unwrap().iter().map(|row| {
            let name = row.pointer(self.name).unwrap().as_str().unwrap();
            let cohort: u32 = name.trim_start_matches(['/', 'c']).parse().unwrap();
            (cohort, row[self.number].as_u64().unwrap())
        });
        let by_cohort: HashMap<_, _> = rows.collect();
        move |series| by_cohort.get(&series.cohort).copied().unwrap_or(0)
    }
}

fn days(oracle: &Oracle) -> String {
    let today = oracle.opened_at.date_naive();
    format!("from={}&to={}", today - TimeDelta::days(41), today + TimeDelta::days(1))
}
