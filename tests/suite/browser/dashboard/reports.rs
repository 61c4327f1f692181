//! The reports beside the overview.

use fantoccini::key::Key;
use serde_json::{Value, json};

use super::{TILES, VISITORS, confirm_with, dashboard, dashboard_at, hit, link_becomes, product, with};
use crate::api::countries::{await_country, city_database};
use crate::browser::driver::Browser;
use crate::browser::launch::Engine;
use crate::harness::{NOW, TestApp};

in_both_browsers!(retention_and_journeys_follow_people_and_visits);

#[tokio::test]
async fn revenue_is_credited_to_first_and_last_sources_and_leads_to_a_missing_rate() {
    let app = product().await;
    let browser = dashboard(&app, "").await;
    let notice = "Not included, because there is no exchange rate: 1,200 JPY. Set the rates";
    browser.sees("#events .unconverted", &[notice]).await;
    browser.click("[data-report=revenue]").await;
    browser.sees("#first_visit tbody tr", &["Hacker News $49.00 1", "Google – 1"]).await;
    browser.sees("#last_visit tbody tr", &["letter $49.00 1", "Google – 1"]).await;
    browser.sees("#currencies tbody tr", &["USD $49.00 $49.00", "JPY – ¥1,200"]).await;

    browser.click("#revenue .unconverted a").await;
    browser.until("document.activeElement.name", json!("rate")).await;
    browser.keys(&format!("0.0065{}", Key::Enter)).await;
    browser.sees(".saved", &["Saved"]).await;
    assert_eq!(app.read("/admin/sites/default").await["rates"], json!({"JPY": "0.0065"}));
    browser.click("#to-figures").await;
    browser.sees(TILES, &["$56.80", "2", "2", "$28.40"]).await;
    browser.sees(".unconverted", &[]).await;

    browser.click("#last_visit [data-value=channel]").await;
    browser.sees("#first_visit tbody th", &["Social", "Search engines"]).await;
    browser.click("#first_visit tbody tr:last-child").await;
    browser.sees(".chip", &["Channel (first) is Search engines"]).await;
    browser.sees(TILES, &["$7.80", "1", "1", "$7.80"]).await;
    browser.click("#language").await;
    browser.sees("#last_visit tr", &["渠道（末次） 收入 付费人数", "搜索引擎 US$7.80 1"]).await;
    browser.assert_no_errors().await;
}

async fn retention_and_journeys_follow_people_and_visits(engine: Engine) {
    let app = product().await;
    let browser = dashboard_at(engine, &format!("{}/?from=2025-06-02&to=2025-06-18", app.url())).await;
    browser.click("[data-report=retention]").await;
    let cohorts = ["All cohorts 4 100% 4 50% 1", "Jun 2 2 100% 2 50% 1 0% 0", "Jun 9 2 100% 2 0% 0", "Jun 16 0"];
    browser.sees(".cohorts tbody tr", &cohorts).await;
    browser.sees("#returning tbody :is(th, td:nth-child(2))", &["New", "4", "Returning", "1"]).await;
    browser.click("[name=start] [value='goal:Joined']").await;
    browser.click("[name=return] [value='event:Purchase']").await;
    browser.sees(".cohorts tbody tr:first-child", &["All cohorts 3 33.3% 1 50% 1"]).await;

    browser.click("[data-report=journeys]").await;
    let nodes = ["/blog/a 2", "/pricing 2", "/app 1", "Signup 2", "Trial 1", "/pricing 1", "Signup 1", "Trial 1"];
    browser.sees(".node", &nodes).await;
    browser.click(".node[aria-label='Step 2: Signup, 2 visits']").await;
    browser.sees("#paths tbody tr", &["/pricing → Signup 1", "/pricing → Signup → Trial 1"]).await;
    browser.until("document.querySelectorAll('.flow path.picked').length", json!(2)).await;
    browser.click("[name=stage] [value='event:Signup']").await;
    browser.click("[name=direction] [value=end]").await;
    browser.sees(".node", &["/blog/a 1", "/pricing 3", "Signup 3"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_person_is_found_by_their_id_shown_and_erased() {
    let app = product().await;
    let browser = dashboard(&app, "?report=people&people=value").await;
    browser
        .sees(".people tbody tr:first-child td", &["Hacker News", "2", "$49.00", "Jun 2, 10:00", "Jun 11, 10:02"])
        .await;
    browser.press("[name=person]", &format!("nobody{}", Key::Enter)).await;
    browser.sees(".problem", &["Nobody has this id. Check its spelling and its kind."]).await;
    browser.fill("[name=person]", "ann").await;
    browser.press("[name=person]", &Key::Enter).await;
    let rows =
        ["10:00 /blog/a", "10:01 /pricing", "10:02 Signup /pricing plan: pro", "10:00 /app", "10:02 Purchase $49.00"];
    browser.sees(".timeline ol li", &rows).await;
    browser.sees(".when h3 + p", &["Visit 1 · 2m", "Visit 2 · 0s", "Outside any visit"]).await;
    let pseudonym = app.read("/stats/person?user=ann").await["pseudonym"].as_str().unwrap().to_owned();
    link_becomes(&browser, &format!("?report=people&people=value&site=default&period=30d&person={pseudonym}")).await;

    browser.click("#timeline .delete").await;
    confirm_with(&browser, "ann").await;
    app.read("/stats/person?user=ann").await;
    confirm_with(&browser, &pseudonym[..8]).await;
    browser.sees(".saved", &[&format!("{} is erased.", &pseudonym[..8])]).await;
    browser.until("document.querySelectorAll('.people tbody tr').length", json!(3)).await;
    app.get("/stats/person?user=ann").admin().await.error(404, "not_found");
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_property_is_read_as_a_test_against_its_baseline() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"goals": [{"name": "Joined", "event": "Signup"}]})).await;
    for (variant, signups) in [("control", 10), ("a", 12), ("b", 30), ("c", 0)] {
        let event = |n: u32, more: Value| with(hit(NOW, &format!("{variant}{n}"), "/"), more);
        let seen = (0..100).map(|n| event(n, json!({"name": "Experiment", "props": {"variant": variant}})));
        app.send("/events", seen.chain((0..signups).map(|n| event(n, json!({"name": "Signup"}))))).await;
    }
    let browser = dashboard(&app, "").await;
    browser.click("[data-report=tests]").await;
    let rows = [
        "control 10% Baseline 100 10",
        "a 12% ↑ 20% Could be chance 100 12",
        "b 30% ↑ 200% Clearly better 100 30",
        "c 0% ↓ 100% Clearly worse 100 0",
    ];
    browser.sees(".variants tbody tr", &rows).await;
    browser.until("document.querySelector('.interval').title", json!("5.5% – 17.4%")).await;
    browser.click(".variants tbody tr:nth-child(3) button").await;
    browser.click("[data-report=overview]").await;
    browser.sees(".chip", &["People: Property variant is b"]).await;
    browser.sees("#goals tbody tr", &["Joined 30 30%"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn pages_have_their_time_scroll_depth_and_rated_vitals() {
    let app = product().await;
    let browser = dashboard(&app, "?report=engagement").await;
    browser.sees("#vitals .nothing a, .ranking", &["Get the lines"]).await;
    let reports = [
        ("dan", "/blog/a", json!({"engaged_ms": 90_000, "scroll": 80, "lcp": 4200, "inp": 40, "cls": 0.15})),
        ("cat", "/pricing", json!({"engaged_ms": 30_000, "scroll": 40, "lcp": 900})),
    ];
    for (visitor, page, report) in reports {
        let report = with(hit("2025-06-10T10:02:00", visitor, page), report);
        app.post("/engagement").admin().json(report).await.outcome("counted");
    }
    browser.reload().await;
    browser.sees(TILES, &["1m", "60%", "4.2 s", "40 ms", "0.15"]).await;
    browser.sees("#vitals .change", &["Poor", "Good", "Needs work"]).await;
    browser.sees("#reading tbody tr", &["/pricing 3 30s 40%", "/blog/a 2 1m 30s 80%", "/app 1 – –"]).await;
    browser.click("#vitals [data-value=lcp]").await;
    browser.sees("#vitals tbody tr", &["/blog/a 2 4.2 s 40 ms 0.15", "/pricing 3 0.9 s – –", "/app 1 – – –"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn the_map_leads_from_a_country_to_its_states_and_cities() {
    let app = TestApp::start().await;
    std::fs::write(app.data_dir().join("countries.mmdb"), city_database("Test-City")).unwrap();
    await_country(&app, "DE").await;
    let firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:126.0) Gecko/20100101 Firefox/126.0";
    let swedish = json!({"ip": "150.0.0.1", "language": "sv-SE", "user_agent": firefox});
    app.send("/hits", ["ann", "bob"].map(|visitor| with(hit(NOW, visitor, "/"), swedish.clone()))).await;
    app.send("/hits", [hit(NOW, "cat", "/")]).await;
    let browser = dashboard(&app, "").await;
    browser.click("[data-report=map]").await;
    browser.sees("#city tbody th", &["🇸🇪 Gothenburg", "🇩🇪 Munich (Laim)"]).await;
    let visited = "[...document.querySelectorAll('.visited')].map(({dataset}) => dataset.country).sort()";
    browser.until(visited, json!(["DE", "SE"])).await;

    browser.click("[data-country=SE]").await;
    browser.sees("#region tbody tr", &["🇸🇪 Västra Götaland 2 2"]).await;
    browser.click("#city tbody button").await;
    browser.sees(".chip .value", &["🇸🇪 Sweden", "Gothenburg"]).await;
    browser.sees("#map .reading", &["🇸🇪 Sweden 2"]).await;
    browser.click("[data-report=overview]").await;
    browser.sees(VISITORS, &["2"]).await;
    browser.click("#devices [data-value=browser_version]").await;
    browser.sees("#devices tbody th", &["Firefox 126"]).await;
    browser.click("#devices [data-value=language]").await;
    browser.sees("#devices tbody th", &["Swedish"]).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_report_is_loaded_only_when_it_is_opened_and_offered_only_to_who_may_read_it() {
    let app = product().await;
    app.put_site("default", json!({"public": true})).await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/?report=people", app.url())).await;
    browser.sees(".reports a", &["Overview", "Map", "Engagement"]).await;
    browser.sees("#funnels .stage b", &["3", "3", "2"]).await;
    let loaded = r"performance.getEntriesByType('resource').flatMap(({name}) => /assets\/\w+\/(reports\.css|vendor.*|admin.*|reports\/map.*)/.exec(name)?.[1] ?? []).sort()";
    browser.until(loaded, json!([])).await;
    browser.click("[data-report=map]").await;
    browser.until(loaded, json!(["reports.css", "reports/map.js", "vendor/world.js"])).await;
    browser.click("[data-report=engagement]").await;
    browser.sees(".card h2", &["Reading", "Web vitals"]).await;
    browser.sees(".loading, .failed", &[]).await;
    browser.assert_no_errors().await;
}
