//! Reads hitmeter's numbers, and holds them against the ledger.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;

use chrono::TimeDelta;
use serde_json::Value;

use super::Api;
use super::oracle::{Account, Balance, Kind, Ledger, SITES, judge};

/// As many articles as `/views` takes.
const ACCOUNTS_PER_READ: usize = 200;
const RECENT_COHORTS: usize = 8;

/// A read that shows some accounts of one site and kind, and where their numbers are in its answer.
struct Reading {
    path: String,
    list: &'static str,
    name: &'static str,
    number: &'static str,
}

/// Reads while clients write. A read may be refused, but it may not be wrong.
pub async fn spot_check(api: &Api, ledger: &Ledger, site: &str, kind: Kind) {
    let before = ledger.balances(site, kind);
    let recent = &before[before.len().saturating_sub(RECENT_COHORTS)..];
    for reading in readings_of(ledger, recent) {
        let answer = api.get(&reading.path).await;
        if answer.is_unavailable() {
            return;
        }
        let seen = reading.numbers(&answer.into_result().unwrap());
        for &(account, balance) in recent {
            if let Err(mistake) = ledger.check(account, balance, seen(account)) {
                panic!("{mistake}, under load in {}{}", api.url, reading.path);
            }
        }
    }
    ledger.reads.fetch_add(1, SeqCst);
}

/// Reads every account once no event is on its way. Tallies and detail must agree even on those in doubt.
pub async fn audit(api: &Api, ledger: &Ledger) {
    let mut mistakes = Vec::new();
    for site in SITES {
        for kind in Kind::ALL {
            for accounts in ledger.balances(site, kind).chunks(ACCOUNTS_PER_READ) {
                for reading in readings_of(ledger, accounts) {
                    let seen = reading.numbers(&api.read(&reading.path).await);
                    let route = reading.path.split('?').next().unwrap();
                    let wrong = accounts.iter().filter_map(|&(account, _)| ledger.settle(account, seen(account)).err());
                    mistakes.extend(wrong.map(|mistake| format!("{mistake}, in {route}")));
                }
            }
        }
        for (kind, route, total) in [(Kind::Hit, "daily", "/total/pv"), (Kind::View, "intake", "/views/counted")] {
            let path = format!("/stats/{route}?site={site}&{}", days(ledger));
            let seen = api.read(&path).await.pointer(total).unwrap().as_u64().unwrap();
            let expected = ledger.balances(site, kind).iter().map(|(_, balance)| balance.expected()).sum();
            mistakes.extend(judge(&path, seen, expected, expected).err());
        }
    }
    assert!(mistakes.is_empty(), "{}\nat rest, through {}", mistakes.join("\n"), api.url);
}

pub async fn answers(api: &Api, ledger: &Ledger) -> Vec<(String, Value)> {
    let (days, years, today) = (days(ledger), ledger.years(), ledger.opened_at.date_naive());
    let mut answers = Vec::new();
    for site in SITES {
        let articles = ledger.balances(site, Kind::View);
        let metrics = "metrics=pv,uv,events,value,visits,bounce_rate,visit_duration";
        let paths = [
            format!("/stats/daily?site={site}&{days}"),
            format!("/stats/hourly?site={site}&date={today}"),
            format!("/stats/minutely?site={site}&date={today}&step=30m"),
            format!("/stats/top/page?site={site}&{days}&limit=1000"),
            format!("/stats/top/article?site={site}&{days}&limit=1000"),
            format!("/stats/intake?site={site}&{days}"),
            format!("/stats/counters/usage?site={site}&{years}&step=month&by=action"),
            readings_of(ledger, &articles[articles.len().saturating_sub(RECENT_COHORTS)..]).remove(0).path,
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

/// Every read that covers `accounts`, which share a site and a kind.
fn readings_of(ledger: &Ledger, accounts: &[(Account, Balance)]) -> Vec<Reading> {
    let Account { site, kind, .. } = accounts[0].0;
    let in_rows = |route: &str, range: String, name, number| {
        let path = format!("/stats/{route}site={site}&{range}&limit=1000");
        Reading { path, list: "rows", name, number }
    };
    match kind {
        Kind::Hit => vec![
            in_rows("top/page?", days(ledger), "/value", "pv"),
            in_rows("query?by=page&event=(none)&", days(ledger), "/page", "pv"),
        ],
        Kind::Event => vec![
            in_rows("top/event?", days(ledger), "/value", "count"),
            in_rows("query?by=event&not.event=(none)&metrics=value&", days(ledger), "/event", "value"),
        ],
        Kind::Count => vec![in_rows("counters/usage?by=user&", ledger.years(), "/labels/user", "count")],
        Kind::View => {
            let ids: Vec<_> = accounts.iter().map(|(account, _)| format!("id=c{}", account.cohort)).collect();
            let path = format!("/views?site={site}&{}", ids.join("&"));
            vec![Reading { path, list: "articles", name: "/article_id", number: "pv" }]
        }
    }
}

impl Reading {
    fn numbers(&self, answer: &Value) -> impl Fn(Account) -> u64 + use<> {
        let rows = answer[self.list].as_array().unwrap().iter().map(|row| {
            let name = row.pointer(self.name).unwrap().as_str().unwrap();
            let cohort: u32 = name.trim_start_matches(['/', 'c']).parse().unwrap();
            (cohort, row[self.number].as_u64().unwrap())
        });
        let by_cohort: HashMap<_, _> = rows.collect();
        move |account| by_cohort.get(&account.cohort).copied().unwrap_or(0)
    }
}

fn days(ledger: &Ledger) -> String {
    let today = ledger.opened_at.date_naive();
    format!("from={}&to={}", today - TimeDelta::days(41), today + TimeDelta::days(1))
}
