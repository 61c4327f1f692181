//! Every counter query equals a plain sum over the events, or is refused for lack of detail.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::{Value, json};

use super::answers::{items, number, text};
use crate::harness::{TestApp, time};

const ROUNDS: usize = 25;
const LABELS: [&str; 2] = ["user", "action"];
const VALUES: [&str; 3] = ["a", "a_b", "b"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Step {
    Hour,
    Day,
    Month,
    Year,
}

/// Short enough for a run to push windows off every step.
const KEEP: [(Step, Option<u64>); 4] =
    [(Step::Hour, Some(2)), (Step::Day, Some(10)), (Step::Month, Some(70)), (Step::Year, None)];

impl Step {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The first and last date of the window, or for hours of the day, that holds `date`.
    fn dates(self, date: NaiveDate) -> (NaiveDate, NaiveDate) {
        let (first, months) = match self {
            Self::Hour | Self::Day => return (date, date),
            Self::Month => (date.with_day(1).unwrap(), 1),
            Self::Year => (date.with_ordinal(1).unwrap(), 12),
        };
        (first, first + Months::new(months) - Days::new(1))
    }

    fn start(self, at: DateTime<Tz>) -> DateTime<Tz> {
        if self == Self::Hour {
            return at - TimeDelta::seconds((at.minute() * 60 + at.second()).into());
        }
        let midnight = self.dates(at.date_naive()).0.and_time(Default::default());
        midnight.and_local_timezone(at.timezone()).unwrap()
    }
}

struct Event {
    at: DateTime<Tz>,
    labels: [&'static str; 2],
    n: u64,
}

struct Query {
    from: NaiveDate,
    to: NaiveDate,
    step: Option<Step>,
    by: &'static [usize],
    filter: Option<(usize, &'static str)>,
    /// The oldest date at which the query needs each step, for a step shown or a range's edge.
    needs: Vec<(Step, NaiveDate)>,
}

impl Query {
    fn random(random: &mut Rng, today: NaiveDate) -> Self {
        let (edge, days) = random.choice(KEEP).unwrap();
        let oldest = today - Days::new(random.u64(..days.unwrap_or(300) * 3 / 2));
        let newest = oldest + Days::new(random.u64(..=(today - oldest).num_days() as u64));
        let (from, to) = (edge.dates(oldest).0, edge.dates(newest).1);
        let step = random.bool().then(|| random.choice(KEEP).unwrap().0);
        let mut needs = vec![(if edge > Step::Day { edge } else { Step::Day }, from)];
        needs.extend(step.map(|step| (step, from)));
        let by: [&[usize]; 4] = [&[], &[0], &[1], &[0, 1]];
        Self {
            from,
            to,
            step,
            by: random.choice(by).unwrap(),
            filter: (random.u8(..3) == 0).then(|| (random.usize(..2), VALUES[random.usize(..3)])),
            needs,
        }
    }

    fn path(&self) -> String {
        let mut path = format!("/stats/counters/model?from={}&to={}", self.from, self.to);
        path.extend(self.step.map(|step| format!("&step={}", step.name())));
        let filter = |(label, value): (usize, _)| format!("&label.{}={value}", LABELS[label]);
        path.extend(self.filter.map(filter));
        if !self.by.is_empty() {
            let names: Vec<_> = self.by.iter().map(|label| LABELS[*label]).collect();
            path += &format!("&by={}", names.join(","));
        }
        path + "&limit=20"
    }

    fn is_surely_kept(&self, today: NaiveDate) -> bool {
        self.needs.iter().all(|(step, date)| {
            let days = KEEP[*step as usize].1;
            days.is_none_or(|days| step.dates(*date).1 + Days::new(days) > today)
        })
    }

    /// `[start, labels, count]` for each row.
    fn sum(&self, events: &[Event]) -> Vec<Value> {
        let mut rows = BTreeMap::<_, u64>::new();
        for event in events {
            let passes = |(label, value): (usize, &str)| event.labels[label] == value;
            if (self.from..=self.to).contains(&event.at.date_naive()) && self.filter.is_none_or(passes) {
                let start = self.step.map(|step| step.start(event.at));
                let labels: Vec<_> = self.by.iter().map(|label| event.labels[*label]).collect();
                *rows.entry((start, labels)).or_default() += event.n;
            }
        }
        let row = |((start, labels), n): ((Option<DateTime<Tz>>, _), _)| {
            json!([start.map(|start| start.to_rfc3339()), labels, n])
        };
        rows.into_iter().map(row).collect()
    }

    /// Asserts that the answer is the plain sum, and says whether there was one.
    async fn check(&self, app: &TestApp, events: &[Event], today: NaiveDate) -> bool {
        let path = self.path();
        let reply = app.get(&path).admin().await;
        if reply.status != 200 {
            reply.error(400, "resolution_unavailable");
            assert!(!self.is_surely_kept(today), "on {today}: {reply}");
            return false;
        }
        let expected = self.sum(events);
        let total: u64 = expected.iter().map(|row| number(&row[2])).sum();
        let (mut page, mut rows) = (reply.json(), Vec::new());
        loop {
            assert_eq!(page["total"], total, "{path} on {today}");
            for row in items(&page["rows"]) {
                let labels = self.by.iter().map(|label| &row["labels"][LABELS[*label]]);
                rows.push(json!([row["start"], Vec::from_iter(labels), row["count"]]));
            }
            if page["next"].is_null() {
                break;
            }
            let next = format!("{path}&cursor={}", text(&page["next"]));
            page = app.read(&next).await;
        }
        assert_eq!(rows, expected, "{path} on {today}");
        true
    }
}

async fn agree(seed: u64, zone: Tz, start: &str) {
    let app = TestApp::builder().at(start).flag("--timezone", zone.name());
    let app = app.start().await;
    let keep = KEEP.map(|(step, days)| json!({"step": step.name(), "days": days}));
    let definition = json!({"labels": LABELS, "max_late_seconds": null, "keep": keep});
    let counter = app.put("/admin/counters/model").admin().json(definition);
    counter.await.ok();

    let mut random = Rng::with_seed(seed);
    let mut now: DateTime<Utc> = time(start);
    let (mut events, mut answered) = (Vec::new(), 0);
    let span = |random: &mut Rng, days: [i64; 3]| {
        let days = random.choice(days).unwrap();
        TimeDelta::seconds(random.i64(0..days * 86_400))
    };
    for _ in 0..ROUNDS {
        let fresh = std::iter::repeat_with(|| Event {
            at: (now - span(&mut random, [2, 15, 400])).with_timezone(&zone),
            labels: LABELS.map(|_| random.choice(VALUES).unwrap()),
            n: random.u64(1..1000),
        });
        let fresh: Vec<_> = fresh.take(20).collect();
        let as_json =
            |Event { at, labels, n }: &Event| super::answers::usage(labels[0], labels[1], *n, &at.to_rfc3339());
        app.send("/count/model", fresh.iter().map(as_json)).await;
        events.extend(fresh);

        for _ in 0..6 {
            match random.u8(..8) {
                0 => _ = app.run_job("persist").await,
                1 => _ = app.run_job("archive").await,
                2 => {
                    now += span(&mut random, [1, 3, 30]);
                    app.clock.set(now);
                }
                _ => {}
            }
            let today = now.with_timezone(&zone).date_naive();
            let query = Query::random(&mut random, today);
            answered += usize::from(query.check(&app, &events, today).await);
        }
    }
    let some_of_each = ROUNDS * 2..ROUNDS * 6;
    assert!(some_of_each.contains(&answered), "{answered} answers");
}

#[tokio::test]
async fn queries_equal_plain_sums_where_clocks_go_back() {
    agree(1, Tz::Europe__Stockholm, "2025-10-26T12:00:00Z").await;
}

#[tokio::test]
async fn queries_equal_plain_sums_where_clocks_go_forward() {
    agree(2, Tz::America__Detroit, "2025-03-09T20:00:00Z").await;
}

#[tokio::test]
async fn queries_equal_plain_sums_at_a_45_minute_offset() {
    agree(3, Tz::Asia__Kathmandu, "2025-12-30T12:00:00Z").await;
}
