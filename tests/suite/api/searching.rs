//! `search`, `total_rows` and `offset`, on each kind of list.

use serde_json::{Value, json};

use super::answers::{items, stable_answers, usage};
use crate::harness::{NOW, TestApp};

const NAMES: [&str; 5] = ["/Éclair", "/éclat", "/a.b", "/axb", "/100%_(x)\\"];
/// Each list, with the JSON pointer to a row's name.
const LISTS: [(&str, &str); 4] = [
    ("/stats/top/page?", "/value"),
    ("/stats/top/event?", "/value"),
    ("/stats/query?by=page&", "/page"),
    ("/stats/counters/usage?by=user&sort=count&", "/labels/user"),
];

/// In every list the names rank in their order. All but the last have a saved part.
async fn app_with_names() -> TestApp {
    let app = TestApp::start().await;
    for round in 1..=NAMES.len() {
        let names = &NAMES[..round];
        app.run_job("persist").await;
        app.send("/hits", names.iter().map(|name| json!({"url": name}))).await;
        app.send("/events", names.iter().map(|name| json!({"name": name, "url": name}))).await;
        app.send("/count/usage", names.iter().map(|name| usage(name, "clap", 1, NOW))).await;
    }
    app
}

#[tokio::test]
async fn every_list_is_searched_in_any_letter_case_and_says_how_many_rows_it_has() {
    let app = app_with_names().await;
    for (parameters, names, total_rows) in [
        ("limit=2", &NAMES[..2], 5),
        ("limit=2&offset=4", &NAMES[4..], 5),
        ("offset=9", &[], 5),
        ("search=+", &NAMES, 5),
        ("search=%C3%A9CLA", &NAMES[..2], 2),
        ("search=E%CC%81cla&offset=1", &NAMES[1..2], 2),
        ("search=a.b", &NAMES[2..3], 1),
        ("search=%25_(X)%5C", &NAMES[4..], 1),
        ("search=*", &[], 0),
        ("search=clap", &[], 0),
    ] {
        for (list, place) in LISTS {
            let answer = app.read(&format!("{list}total_rows=true&{parameters}")).await;
            let found: Vec<&Value> = items(&answer["rows"]).iter().map(|row| row.pointer(place).unwrap()).collect();
            assert_eq!(json!([found, answer["total_rows"]]), json!([names, total_rows]), "{list}{parameters}");
        }
    }
}

#[tokio::test]
async fn a_search_narrows_a_download_and_leaves_the_total_alone() {
    let app = app_with_names().await;
    for (list, _) in LISTS {
        let csv = app.get(&format!("{list}search=AXB&format=csv")).admin().await.assert_status(200).text();
        assert_eq!(csv.lines().skip(1).map(|line| &line[..6]).collect::<Vec<_>>(), ["/axb,2"], "{list}");
        assert_eq!(app.read(list).await.get("total_rows"), None, "{list}");
    }
    let [query, counter] =
        stable_answers(&app, ["/stats/query?by=page&search=axb", "/stats/counters/usage?by=user&search=axb"]).await;
    assert_eq!(json!([query["total"]["pv"], counter["total"]]), json!([15, 15]));
}

#[tokio::test]
async fn what_cannot_be_applied_is_refused_by_name() {
    let app = TestApp::start().await;
    let longest = "ß".repeat(512);
    for (list, _) in LISTS {
        app.read(&format!("{list}search={longest}")).await;
        for bad in [format!("search={longest}s"), "search=%00".to_owned(), "total_rows=maybe".to_owned()] {
            app.get(&format!("{list}{bad}")).admin().await.error(400, bad.split('=').next().unwrap());
        }
    }
    for path in ["/stats/query?search=a", "/stats/counters/usage?search=a"] {
        app.get(path).admin().await.error(400, "`by`, which is not given");
    }
    app.get("/stats/counters/usage?offset=1&format=csv").admin().await.error(400, "`offset`");
}
