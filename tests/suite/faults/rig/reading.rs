//! Reads hitmeter's numbers, and holds them against the ledger.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;

use chrono::{Datelike, TimeDelta};
use serde_json::Value;

use super::Api;
use super::ledger::{Account, Balance, KINDS, Kind, Ledger, SITES};

/// As many articles as `/views` takes.
const ACCOUNTS_PER_READ: usize = 200;
const RECENT_COHORTS: usize = 8;

/// One read while clients write. It may be refused, but it may not be wrong.
pub async fn spot_check(api: &Api, ledger: &Ledger, site: &str, kind: Kind) {
    let before = ledger.balances(site, kind);
    let recent = &before[before.len().saturating_sub(RECENT_COHORTS)..];
    let answer = api.get(&path_of(ledger, recent)).await;
    if answer.is_unavailable() || (api.takes_500_for_a_refusal && answer.status == Some(500)) {
        return;
    }
    let seen = numbers(kind, &answer.into_result().unwrap());
    for &(account, balance) in recent {
        ledger.check(account, balance, seen(account));
    }
    ledger.reads.fetch_add(1, SeqCst);
}

/// Reads every account once no event is on its way.
pub async fn audit(api: &Api, ledger: &Ledger) {
    for site in SITES {
        for kind in KINDS {
            for accounts in ledger.balances(site, kind).chunks(ACCOUNTS_PER_READ) {
                let seen = numbers(kind, &api.read(&path_of(ledger, accounts)).await);
                for &(account, _) in accounts {
                    ledger.settle(account, seen(account));
                }
            }
        }
        let total = |kind| ledger.balances(site, kind).iter().map(|(_, balance)| balance.sent).sum::<u64>();
        let daily = api.read(&format!("/stats/daily?site={site}&{}", days(ledger))).await;
        assert_total(&daily["total"]["pv"], total(Kind::Hit), &format!("the daily curve of {site}"));
        let intake = api.read(&format!("/stats/intake?site={site}&{}", days(ledger))).await;
        assert_total(&intake["views"]["counted"], total(Kind::View), &format!("the intake of {site}"));
    }
}

/// Fails in the ledger's words, by which `scripts/faults` tells a wrong number from any other failure.
fn assert_total(seen: &Value, acknowledged: u64, what: &str) {
    let seen = seen.as_u64().unwrap();
    assert!(seen <= acknowledged, "too high: {what} shows {seen} of {acknowledged} acknowledged");
    assert!(seen >= acknowledged, "too low: {what} shows {seen} of {acknowledged} acknowledged");
}

pub async fn answers(api: &Api, ledger: &Ledger) -> Vec<(String, Value)> {
    let (days, years, today) = (days(ledger), years(ledger), ledger.opened_at.date_naive());
    let mut answers = Vec::new();
    for site in SITES {
        let articles = ledger.balances(site, Kind::View);
        for path in [
            format!("/stats/daily?site={site}&{days}"),
            format!("/stats/hourly?site={site}&date={today}"),
            format!("/stats/minutely?site={site}&date={today}&step=30m"),
            format!("/stats/top/page?site={site}&{days}&limit=1000"),
            format!("/stats/top/article?site={site}&{days}&limit=1000"),
            format!("/stats/intake?site={site}&{days}"),
            format!("/stats/counters/usage?site={site}&{years}&step=month&by=action"),
            path_of(ledger, &articles[articles.len().saturating_sub(RECENT_COHORTS)..]),
        ] {
            let answer = api.read(&path).await;
            answers.push((path, answer));
        }
    }
    answers
}

/// The read that covers `accounts`, which share a site and a kind.
fn path_of(ledger: &Ledger, accounts: &[(Account, Balance)]) -> String {
    let Account { site, kind, .. } = accounts[0].0;
    match kind {
        Kind::Hit => format!("/stats/top/page?site={site}&{}&limit=1000", days(ledger)),
        Kind::Count => format!("/stats/counters/usage?site={site}&{}&by=user&limit=1000", years(ledger)),
        Kind::View => {
            let ids: Vec<_> = accounts.iter().map(|(account, _)| format!("id=c{}", account.cohort)).collect();
            format!("/views?site={site}&{}", ids.join("&"))
        }
    }
}

fn numbers(kind: Kind, answer: &Value) -> impl Fn(Account) -> u64 + use<> {
    let (list, name, number) = match kind {
        Kind::Hit => ("rows", "/value", "pv"),
        Kind::View => ("articles", "/article_id", "pv"),
        Kind::Count => ("rows", "/labels/user", "count"),
    };
    let rows = answer[list].as_array().unwrap().iter().map(|row| {
        let name = row.pointer(name).unwrap().as_str().unwrap();
        let cohort: u32 = name.trim_start_matches(['/', 'c']).parse().unwrap();
        (cohort, row[number].as_u64().unwrap())
    });
    let by_cohort: HashMap<_, _> = rows.collect();
    move |account| by_cohort.get(&account.cohort).copied().unwrap_or(0)
}

fn days(ledger: &Ledger) -> String {
    let today = ledger.opened_at.date_naive();
    format!("from={}&to={}", today - TimeDelta::days(41), today + TimeDelta::days(1))
}

/// Whole years, since old counts are kept by month only.
fn years(ledger: &Ledger) -> String {
    let year = ledger.opened_at.year();
    format!("from={}-01-01&to={year}-12-31", year - 1)
}
