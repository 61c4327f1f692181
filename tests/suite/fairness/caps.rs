//! How the daily caps on new pages, articles and text are shared between clients.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{GREEDY, client};
use crate::api::answers::{stable_answers, table, top};
use crate::faults::rig::Rig;
use crate::harness::TestApp;

async fn hit(app: &TestApp, address: &str, page: &str) {
    app.post("/hit").client(address).json(json!({"url": page})).await.outcome("counted");
}

async fn view(app: &TestApp, address: &str, article: &str) -> Value {
    app.post(&format!("/view/{article}")).client(address).await.ok()["status"].clone()
}

fn long_page(number: usize) -> String {
    format!("/{number:0>1000}")
}

#[tokio::test]
async fn one_address_gets_half_of_the_new_articles_and_then_each_gets_its_share() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_new_articles_per_day": 60})).await;
    for (address, expected) in [(GREEDY, [30, 10]), (&client(0), [10, 30])] {
        let mut statuses = BTreeMap::<String, u32>::new();
        for number in 0..40 {
            *statuses.entry(view(&app, address, &format!("{address}-{number}")).await.to_string()).or_default() += 1;
        }
        assert_eq!(statuses.into_values().collect::<Vec<_>>(), expected);
    }
    assert_eq!(view(&app, &client(1), "real").await, "counted");
    assert_eq!(view(&app, GREEDY, "real").await, "counted");
}

#[tokio::test]
async fn a_full_article_cap_binds_neither_a_key_nor_an_article_with_many_readers() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_new_articles_per_day": 3})).await;
    for number in 0..3 {
        assert_eq!(view(&app, GREEDY, &format!("made-up-{number}")).await, "counted");
    }
    assert_eq!(view(&app, &client(0), "popular").await, "over_limit");
    for number in 0..5 {
        app.post(&format!("/view/keyed-{number}")).admin().await.outcome("counted");
    }
    for reader in 1..20 {
        view(&app, &client(reader), "popular").await;
    }
    assert_eq!(view(&app, &client(20), "popular").await, "counted");
}

#[tokio::test]
async fn one_address_may_bring_far_more_pages_than_its_share_while_the_cap_is_far_off() {
    let app = TestApp::start().await;
    for number in 0..250 {
        hit(&app, GREEDY, &format!("/{number}")).await;
    }
    let pages = top(&app, "page?limit=1000").await;
    assert_eq!((pages.as_object().unwrap().len(), &pages["(other)"]), (250, &Value::Null));
}

#[tokio::test]
async fn one_address_with_long_pages_stores_little_and_leaves_room() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 800})).await;
    for number in 0..70 {
        hit(&app, GREEDY, &long_page(number)).await;
    }
    hit(&app, &client(99), "/real").await;

    stable_answers(&app, ["/stats/top/page?limit=1000"]).await;
    let pages = top(&app, "page?limit=1000").await;
    // The address may use 400 units of the cap, and a page of 1,001 bytes costs eight.
    assert_eq!([&pages["/real"], &pages["(other)"]], [1, 20]);
}

#[tokio::test]
async fn one_address_adds_half_of_the_new_text_that_detail_takes_and_costs_the_others_nothing() {
    let app = TestApp::start().await;
    let send = async |address: &str, props: Value| {
        app.post("/event").client(address).json(json!({"name": "Order", "props": props})).await.outcome("counted");
    };
    for number in 0..560 {
        let note = |name: usize| (name.to_string(), format!("{number:03}{name:02}{}", "x".repeat(1995)).into());
        send(GREEDY, (0..30).map(note).collect::<Map<_, _>>().into()).await;
    }
    hit(&app, GREEDY, "/still-listed").await;
    for address in [&client(1), GREEDY] {
        send(address, json!({"0": "of a reader"})).await;
    }
    app.send("/events", [json!({"name": "Order", "props": {"0": "with a key"}})]).await;

    let notes = app.read("/stats/query?metrics=events&by=prop.0&event=Order&limit=2").await;
    // 32 MiB are enough for 555 events of 30 times 2,016 bytes.
    assert_eq!(table(&notes["rows"], &["prop.0", "events"]), json!([["(other)", 5], ["of a reader", 2]]));
    assert_eq!(app.read("/stats/query?metrics=events&prop.0=with+a+key").await["total"]["events"], 1);
    assert_eq!(top(&app, "page").await["/still-listed"], 1);
}

#[tokio::test]
async fn with_the_cap_full_a_page_that_many_read_is_listed_and_a_key_has_its_own_room() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 40})).await;
    for number in 0..8 {
        hit(&app, &client(number), &long_page(number)).await;
    }
    hit(&app, &client(50), "/read-once").await;
    for reader in 100..130 {
        hit(&app, &client(reader), "/popular").await;
    }
    app.send("/hits", (0..41).map(|page| json!({"url": format!("/keyed-{page}")}))).await;

    stable_answers(&app, ["/stats/top/page?limit=1000"]).await;
    let pages = top(&app, "page?limit=1000").await;
    assert!(pages["/popular"].as_u64().unwrap() >= 20, "{pages}");
    assert_eq!(
        [&pages["/keyed-39"], &pages["/keyed-40"], &pages["/read-once"]],
        [&json!(1), &json!(null), &json!(null)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_cap_is_logged_once_and_doctor_shows_it() {
    let rig = Rig::start(1).await;
    let findings = || String::from_utf8(rig.replicas[0].doctor(&[]).stdout).unwrap();
    rig.api(0).put("/admin/sites/default", &json!({"max_new_articles_per_day": 1})).await;
    assert!(!findings().contains("max_new_articles_per_day"));
    for (article, status) in [("a", "counted"), ("b", "over_limit"), ("c", "over_limit")] {
        assert_eq!(rig.api(0).without_key().post(&format!("/view/{article}"), "").await.body["status"], status);
    }
    let log = rig.replicas[0].log();
    let lines: Vec<&str> = log.lines().filter(|line| line.contains("a day's cap is full")).collect();
    assert!(lines.len() == 1 && lines[0].contains("max_new_articles_per_day") && lines[0].contains("default"), "{log}");
    let findings = findings();
    assert!(findings.contains("site default has no room today for a new article"), "{findings}");
}
