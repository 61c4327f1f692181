//! A site that has data gets another time zone.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::answers::{busy, fields, items, number, stable_answers, table, text, top, totals, usage, view_by, views};
use crate::harness::stores::Step;
use crate::harness::{TestApp, eventually, time};

const ALL: &str = "from=2025-05-01&to=2025-06-30";

async fn set_zone(app: &TestApp, zone: &str) {
    assert_eq!(app.put_site("default", json!({"timezone": zone})).await["timezone"], zone);
}

async fn daily(app: &TestApp) -> Value {
    busy(&app.read(&format!("/stats/daily?{ALL}")).await, &["date", "pv"])
}

async fn exact_daily(app: &TestApp, range: &str, metric: &str) -> BTreeMap<String, u64> {
    let answer = app.read(&format!("/stats/query?{range}&step=day&metrics={metric}")).await;
    counts(&answer["rows"], "start", 10, metric)
}

/// Each row's `metric`, by the first characters of its time. Empty rows are left out.
fn counts(rows: &Value, time: &str, length: usize, metric: &str) -> BTreeMap<String, u64> {
    let count = |row: &Value| (text(&row[time])[..length].to_owned(), number(&row[metric]));
    items(rows).iter().map(count).filter(|(_, count)| *count > 0).collect()
}

/// How many of the times fall in each local date or hour, as `format` writes it.
fn cut(times: &[DateTime<Utc>], offset_minutes: i64, format: &str) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for time in times {
        *counts.entry((*time + TimeDelta::minutes(offset_minutes)).format(format).to_string()).or_default() += 1;
    }
    counts
}

#[tokio::test]
async fn a_first_hit_is_under_today_in_whichever_zone_comes_next() {
    let app = TestApp::builder().at("2025-06-30T18:40:00Z").start().await;
    app.post("/hit?url=/hello").await.outcome("counted");
    app.post("/event?name=Signup&url=/hello").await.outcome("counted");
    for (zone, hour) in [
        ("Asia/Kolkata", "2025-07-01T00:00:00+05:30"),
        ("Pacific/Honolulu", "2025-06-30T08:00:00-10:00"),
        ("Pacific/Kiritimati", "2025-07-01T08:00:00+14:00"),
        ("Asia/Kathmandu", "2025-07-01T00:00:00+05:45"),
        ("UTC", "2025-06-30T18:00:00+00:00"),
    ] {
        set_zone(&app, zone).await;
        assert_eq!(totals(&app, "").await, json!([1, 1, 1]), "{zone}");
        assert_eq!(busy(&app.read("/stats/hourly").await, &["start", "pv", "uv"]), json!([[hour, 1, 1]]));
        assert_eq!(top(&app, "page").await, json!({"/hello": 1}), "{zone}");
        assert_eq!(table(&app.read("/stats/top/event").await["rows"], &["value", "count"]), json!([["Signup", 1]]));
        let exact = app.read("/stats/query?metrics=pv,events,visits").await;
        assert_eq!(exact["total"], json!({"pv": 1, "events": 1, "visits": 1}), "{zone}");
        assert_eq!(fields(&app.read("/stats/intake").await, &["hits/counted", "events/counted"]), json!([1, 1]));
        let site = app.read("/stats/site").await;
        assert_eq!(fields(&site, &["first_date", "detail_from"]), json!([hour[..10], hour[..10]]), "{zone}");
        for (month, pv) in [("from=2025-06-01&to=2025-06-30", "2025-06"), ("from=2025-07-01&to=2025-07-31", "2025-07")]
            .map(|(range, month)| (range, usize::from(hour.starts_with(month))))
        {
            assert_eq!(totals(&app, month).await[0], pv, "{zone}");
            assert_eq!(items(&app.read(&format!("/stats/top/page?{month}")).await["rows"]).len(), pv, "{zone}");
        }
    }
    app.post("/hit?url=/hello").await.outcome("counted");
    assert_eq!(totals(&app, "").await, json!([2, 1, 1]));
}

#[tokio::test]
async fn what_was_counted_today_does_not_become_tomorrows_further_west() {
    let app = TestApp::builder().at("2025-07-01T02:00:00Z").start().await;
    for site in ["default", "busy"] {
        app.put_site(site, json!({"detail_days": 0})).await;
        app.send(&format!("/events?site={site}"), [json!({"name": "Signup"})]).await;
        app.send(&format!("/count/usage?site={site}"), [usage("ann", "call", 5, "2025-07-01T01:00:00Z")]).await;
        app.send(&format!("/views?site={site}"), [view_by("ann", "a", "2025-07-01T01:00:00Z")]).await;
    }
    app.send("/count/usage?site=busy", [usage("ann", "call", 2, "2025-06-30T12:00:00Z")]).await;
    app.send("/views?site=busy", [view_by("ann", "a", "2025-06-30T12:00:00Z")]).await;

    for (site, used, viewed) in [("default", 5, 1), ("busy", 7, 2)] {
        app.put_site(site, json!({"timezone": "America/Los_Angeles"})).await;
        assert_eq!(app.read(&format!("/stats/counters/usage?site={site}")).await["total"], used);
        assert_eq!(app.read(&format!("/stats/top/event?site={site}")).await["rows"][0]["count"], 1);
        assert_eq!(views(&app, &format!("a?site={site}")).await, json!([viewed, viewed]));
    }
    assert_eq!(app.read("/stats/daily?article=a&from=2025-06-01").await["total"]["pv"], 1);
    // The reader has been counted today.
    app.send("/views", [view_by("ann", "a", "2025-07-01T02:00:00Z")]).await;
    let [article] = stable_answers(&app, ["/view/a"]).await;
    assert_eq!(fields(&article, &["views", "pv"]), json!([1, 2]));
}

#[tokio::test]
async fn hours_and_detail_are_cut_anew_and_days_keep_their_dates_through_many_changes() {
    let app = TestApp::start().await;
    let mut random = fastrand::Rng::with_seed(24);
    let (mut hits, mut events) = (Vec::new(), Vec::new());
    let mut send_some = async |count: usize| {
        let mut some_time = || time("2025-05-03T00:00:00Z") + TimeDelta::seconds(random.i64(0..40 * 86_400));
        let new: Vec<_> = (0..count).map(|_| [some_time(), some_time()]).collect();
        let sent = |at: DateTime<Utc>| json!({"at": at.to_rfc3339(), "url": "/a", "visitor": at.timestamp() % 7 + 1});
        app.send("/hits", new.iter().map(|[at, _]| sent(*at))).await;
        app.send("/events", new.iter().map(|[_, at]| json!({"name": "Signup", "at": at.to_rfc3339()}))).await;
        hits.extend(new.iter().map(|[at, _]| *at));
        events.extend(new.iter().map(|[_, at]| *at));
        (hits.clone(), events.clone())
    };
    send_some(300).await;
    for at in ["2025-06-15T23:00:00Z", "2025-06-16T01:00:00Z", "2025-06-17T12:00:00Z"] {
        app.send("/views", [view_by("ann", "a", at)]).await;
        app.send("/count/usage", [usage("ann", "call", 5, at), usage("bo", "call", 7, "2025-01-01T00:30:00Z")]).await;
    }
    app.run_job("reconcile").await;
    app.run_job("archive").await;
    let by_date = async || {
        let usage = app.read("/stats/counters/usage?from=2025-06-01&to=2025-06-30&step=day").await;
        let months = app.read("/stats/counters/usage?from=2024-12-01&to=2025-01-31&step=month").await;
        let article = busy(&app.read(&format!("/stats/daily?{ALL}&article=a")).await, &["date", "pv"]);
        json!([counts(&usage["rows"], "start", 10, "count"), counts(&months["rows"], "start", 10, "count"), article])
    };
    let kept = by_date().await;
    assert_eq!(kept[0], json!({"2025-06-15": 5, "2025-06-16": 5, "2025-06-17": 5}));
    assert_eq!(kept[1], json!({"2025-01-01": 21}));

    for (zone, offset) in [
        ("Asia/Tokyo", 540),
        ("Asia/Kolkata", 330),
        ("Pacific/Honolulu", -600),
        ("Pacific/Kiritimati", 840),
        ("Asia/Kathmandu", 345),
        ("America/St_Johns", -150),
        ("UTC", 0),
    ] {
        // These are still in Redis when the zone changes.
        let (hits, events) = send_some(10).await;
        set_zone(&app, zone).await;

        let days = cut(&hits, offset, "%F");
        assert_eq!(counts(&app.read(&format!("/stats/daily?{ALL}")).await["points"], "date", 10, "pv"), days, "{zone}");
        assert_eq!(exact_daily(&app, ALL, "pv").await, days, "{zone}");
        assert_eq!(exact_daily(&app, ALL, "events").await, cut(&events, offset, "%F"), "{zone}");
        let hourly = app.read(&format!("/stats/hourly?{ALL}")).await;
        assert_eq!(counts(&hourly["points"], "start", 13, "pv"), cut(&hits, offset, "%FT%H"), "{zone}");
        assert!(items(&hourly["points"]).iter().all(|hour| (hour["pv"] == 0) == (hour["uv"] == 0)), "{zone}");
        let months = app.read(&format!("/stats/daily?{ALL}&step=month")).await;
        assert_eq!(counts(&months["points"], "date", 7, "pv"), cut(&hits, offset, "%Y-%m"), "{zone}");
        assert_eq!(fields(&months["total"], &["pv", "uv"]), json!([hits.len(), 7]), "{zone}");
        assert_eq!(app.read("/stats/site").await["lifetime"], json!({"pv": hits.len(), "uv": 7}));

        let pages = app.read(&format!("/stats/top/page?{ALL}")).await;
        assert_eq!(table(&pages["rows"], &["pv", "uv"]), json!([[hits.len(), 7]]), "{zone}");
        assert_eq!(by_date().await, kept, "{zone}");
        assert_eq!(views(&app, "a").await, json!([3, 3]), "{zone}");
    }
    let exact = format!("/stats/query?{ALL}&metrics=pv,uv,visits,events");
    stable_answers(&app, [&exact, &format!("/stats/daily?{ALL}"), "/view/a"]).await;
}

#[tokio::test]
async fn exact_answers_are_those_of_a_site_that_always_had_the_zone() {
    let app = TestApp::start().await;
    app.put_site("twin", json!({"timezone": "Asia/Tokyo"})).await;
    for site in ["default", "twin"] {
        let mut random = fastrand::Rng::with_seed(5);
        for (round, path) in ["/hits", "/events", "/engagements", "/hits"].into_iter().enumerate() {
            let row = |number: usize| {
                // Visits cross the old midnight and the new one.
                let midnight = time(["2025-06-16T00:00:00Z", "2025-06-16T15:00:00Z"][random.usize(..2)]);
                let at = midnight + TimeDelta::milliseconds(random.i64(-3_600_000..3_600_000));
                let (visitor, page, source) = (random.u32(1..100), random.u8(..3), random.u8(..3));
                let mut row = json!({"at": at.to_rfc3339(), "visitor": visitor, "url": format!("/{page}")});
                let more = match (path, round) {
                    ("/events", _) => {
                        json!({"name": "Paid", "value": 1.5, "user": visitor / 2 + 1, "props": {"plan": source}})
                    }
                    ("/engagements", _) => json!({"engaged_ms": 5000, "scroll": random.u8(..100)}),
                    (_, 0) => json!({"referrer": format!("https://{source}.example/")}),
                    // This much text makes a day large enough to be split into shards.
                    _ => json!({"props": {"a": format!("{number:a>2000}"), "b": format!("{number:b>2000}")}}),
                };
                row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
                row
            };
            app.send(&format!("{path}?site={site}"), (0..900).map(row)).await;
            if round != 2 {
                app.run_job("persist").await;
            }
        }
    }
    set_zone(&app, "Asia/Tokyo").await;
    for query in [
        "step=day&metrics=pv,uv,events,visits,bounce_rate,visit_duration,value",
        "by=page&metrics=pv,time_on_page,scroll_depth",
        "by=source&metrics=visits,value",
        "by=entry_page&metrics=visits",
        "by=prop.plan&metrics=events,uv",
    ] {
        let rows = async |site| app.read(&format!("/stats/query?site={site}&{ALL}&{query}")).await["rows"].take();
        let expected = rows("twin").await;
        assert!(items(&expected).len() > 1, "{query}");
        assert_eq!(rows("default").await, expected, "{query}");
    }
}

#[tokio::test]
async fn without_detail_minutes_cut_an_hour_and_an_hour_without_those_comes_back_whole() {
    let app = TestApp::builder().flag("--minute-days", "3").start().await;
    app.put_site("default", json!({"detail_days": 0})).await;
    let times = ["01T18:10", "01T18:50", "17T18:10", "17T18:50"];
    app.send("/hits", times.map(|at| json!({"at": format!("2025-06-{at}:00Z")}))).await;
    let hours = async || busy(&app.read(&format!("/stats/hourly?{ALL}")).await, &["start", "pv", "uv"]);
    let before = hours().await;

    set_zone(&app, "Asia/Kolkata").await;
    assert_eq!(daily(&app).await, json!([["2025-06-01", 2], ["2025-06-17", 1], ["2025-06-18", 1]]));
    let hour = |start: &str, pv| json!([format!("2025-06-{start}:00:00+05:30"), pv, 1]);
    assert_eq!(hours().await, json!([hour("01T23", 2), hour("17T23", 1), hour("18T00", 1)]));
    set_zone(&app, "UTC").await;
    assert_eq!(hours().await, before);
}

#[tokio::test]
async fn a_date_that_gets_hours_without_detail_is_not_taken_for_exact() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"detail_days": 0})).await;
    app.send("/hits", ["01T20", "05T10"].map(|at| json!({"at": format!("2025-06-{at}:00:00Z")}))).await;
    app.send("/events", [json!({"name": "Signup", "at": "2025-06-10T20:00:00Z"})]).await;
    app.put_site("default", json!({"detail_days": null})).await;
    app.send("/hits", ["02T10", "06T10", "11T10", "11T20"].map(|at| json!({"at": format!("2025-06-{at}:00:00Z")})))
        .await;

    set_zone(&app, "Asia/Tokyo").await;
    for date in ["2025-06-02", "2025-06-11"] {
        app.get(&format!("/stats/query?date={date}")).admin().await.error(400, "resolution_unavailable");
    }
    // The hit that the day before lacks came before the new midnight.
    for date in ["2025-06-06", "2025-06-12"] {
        assert_eq!(app.read(&format!("/stats/query?date={date}&metrics=pv")).await["total"]["pv"], 1);
    }
    assert_eq!(app.read("/stats/site").await["detail_from"], "2025-06-12");
}

#[tokio::test]
async fn a_purge_follows_the_new_dates_and_a_day_that_was_rolled_up_stays_so() {
    let app = TestApp::builder().at("2025-06-18T02:00:00Z").start().await;
    let keep = json!([{"step": "day", "days": 3}, {"step": "month", "days": null}]);
    app.put("/admin/counters/calls").admin().json(json!({"labels": [], "keep": keep})).await.ok();
    app.send("/count/calls", [json!({"at": "2025-06-14T12:00:00Z"}), json!({"at": "2025-06-15T12:00:00Z"})]).await;
    app.send("/hits", ["05-10T02", "05-10T12", "05-11T02"].map(|at| json!({"at": format!("2025-{at}:00:00Z")}))).await;
    app.put_site("default", json!({"forget_visitors_daily": true})).await;
    app.run_job("archive").await;

    set_zone(&app, "America/Los_Angeles").await;
    app.get("/stats/counters/calls?from=2025-06-14").admin().await.error(400, "resolution_unavailable");
    assert_eq!(app.read("/stats/counters/calls?date=2025-06-15").await["total"], 1);
    app.delete("/admin/sites/default/data?date=2025-05-10").admin().await.assert_status(204);
    assert_eq!(daily(&app).await, json!([["2025-05-09", 1]]));
    assert_eq!(exact_daily(&app, ALL, "pv").await, BTreeMap::from([("2025-05-09".to_owned(), 1)]));
    app.send("/hits", [json!({}), json!({})]).await;
    assert_eq!(totals(&app, "").await, json!([2, 1, 1]));
}

#[tokio::test]
async fn events_count_once_in_the_zone_that_stands_whenever_they_arrive() {
    let app = TestApp::builder().proxied().start().await;
    let other = app.replica().await;
    let hit = async |app: &TestApp| {
        app.post("/hit").admin().json(json!({"at": "2025-06-16T20:00:00Z"})).await.json()["status"].clone()
    };
    let assert_counted = async |date: &str, pv: u64| {
        for replica in [&app, &other] {
            replica.replayed().await;
            let path = format!("/stats/query?date={date}&metrics=pv");
            let has_all = async || replica.get(&path).admin().await.json()["total"]["pv"] == pv;
            eventually("the replica has every hit under that date", has_all).await;
            assert_eq!(daily(replica).await, json!([[date, pv]]));
        }
    };
    assert_eq!(hit(&other).await, "counted");

    let mut sent = 1;
    // The change is lost after it has rewritten the data, and then it is made.
    for (is_made, date) in [(false, "2025-06-16"), (true, "2025-06-17")] {
        let held = app.postgres_proxy().hold_at(Step::before(1).containing("Asia/Tokyo"));
        let change = app.put("/admin/sites/default").admin().json(json!({"timezone": "Asia/Tokyo"})).try_send();
        let meanwhile = async {
            let held = held.await.unwrap();
            assert_eq!([hit(&app).await, hit(&other).await], ["queued", "queued"]);
            if is_made {
                held.release();
            }
        };
        let (reply, ()) = tokio::join!(change, meanwhile);
        assert_eq!(reply.unwrap().status == 200, is_made);
        // The other replica may not have heard yet.
        hit(&other).await;
        sent += 3;
        assert_counted(date, sent).await;
    }

    // What Redis loses is replayed from spools that were written in the old zone.
    hit(&app).await;
    set_zone(&app, "Pacific/Honolulu").await;
    let read = other.get("/stats/daily").admin().await;
    assert!(read.status == 503 || read.ok()["timezone"] == "Pacific/Honolulu", "no read is in the old zone");
    hit(&other).await;
    other.replayed().await;
    app.redis().command(&["FLUSHALL"]).await;
    assert_counted("2025-06-16", sent + 2).await;
}

#[tokio::test]
async fn a_stopped_replicas_spool_gets_the_new_zone_and_the_purges_of_the_old() {
    let app = TestApp::builder().proxied().start().await;
    let mut other = app.replica().await;
    app.redis_proxy().cut();
    let hits = ["10T20", "11T02", "11T20"].map(|at| json!({"at": format!("2025-06-{at}:00:00Z")}));
    assert_eq!(other.post("/hits").admin().json(json!(hits)).await.json()["queued"], 3);
    other.stop().await;
    app.redis_proxy().restore();

    let purge = async || app.delete("/admin/sites/default/data?date=2025-06-10").admin().await.status == 204;
    eventually("the day is purged", purge).await;
    set_zone(&app, "Asia/Tokyo").await;
    other.restart().await;
    other.replayed().await;
    assert_eq!(daily(&app).await, json!([["2025-06-11", 1], ["2025-06-12", 1]]));
}
