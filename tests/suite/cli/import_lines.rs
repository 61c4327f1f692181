//! Which lines of a log count, and as what.

use serde_json::json;

use super::command::{Hitmeter, Outcome, save};
use super::logs::{DAY, import, line, top, total, view, views};
use crate::harness::{BROWSER, TestApp};

fn mixed_log() -> String {
    [
        ("GET /a", 200, BROWSER),
        ("GET /a/index.html?x=1", 304, BROWSER),
        ("POST /a", 200, BROWSER),
        ("GET /gone", 404, BROWSER),
        ("GET /moved", 301, BROWSER),
        ("GET /a.css", 200, BROWSER),
        ("GET /a", 200, "Larkbot/2.1"),
        ("GET /a", 200, "curl/8.9.1"),
        ("GET /a", 200, "-"),
    ]
    .map(|(request, status, user_agent)| line("203.0.113.7", request, status, user_agent))
    .concat()
}

#[tokio::test]
async fn only_peoples_successful_gets_of_pages_count() {
    let app = TestApp::start().await;
    let outcome = import(&app, "", mixed_log()).await.succeeds();
    outcome
        .says("2 counted, 7 skipped")
        .says("1 not a GET (line 3)")
        .says("2 errors and redirects (lines 4, 5)")
        .says("1 not a page (line 6)")
        .says("3 bots (lines 7, 8, 9)");
    assert_eq!(total(&app).await, json!({"pv": 2, "uv": 1, "ip": 1}));
    assert_eq!(top(&app, "page").await, ["/a=2"]);
    assert_eq!(top(&app, "browser").await, ["Chrome=2"]);
    let intake = app.read(&format!("/stats/intake?{DAY}")).await;
    assert_eq!([&intake["hits"]["counted"], &intake["hits"]["bot"]], [2, 3]);
}

#[tokio::test]
async fn with_all_every_request_counts() {
    let app = TestApp::start().await;
    import(&app, "--all", mixed_log()).await.succeeds().says("9 counted, 0 skipped");
    assert_eq!(total(&app).await["pv"], 9);
}

#[tokio::test]
async fn a_client_is_an_address_in_any_spelling_or_a_host_name() {
    let app = TestApp::start().await;
    let clients = ["example.com:443 203.0.113.7:42000", "::ffff:203.0.113.7", "dsl-7.isp.example", "DSL-7.isp.example"];
    let log = clients.map(|client| line(client, "GET /", 200, BROWSER)).concat();
    import(&app, "", log).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 4, "uv": 2, "ip": 2}));
}

#[tokio::test]
async fn every_format_counts_and_names_the_same_visitor_as_a_live_hit() {
    let app = TestApp::start().await;
    let caddy = json!({"ts": 1_750_154_703.2, "status": 200, "request": {
        "remote_ip": "203.0.113.7", "method": "GET", "host": "example.com", "uri": "/caddy",
        "headers": {"User-Agent": [BROWSER]},
    }});
    let common = "198.51.100.9 - ann [17/Jun/2025:23:30:00 -0000] \"GET /common HTTP/1.0\" 200 -\n";
    import(&app, "", format!("{caddy}\n{common}{}", view("/combined"))).await.succeeds();
    let live = json!({"url": "/live", "ip": "203.0.113.7", "user_agent": BROWSER, "at": "2025-06-17T09:00:00Z"});
    app.send("/hits", [live]).await;
    assert_eq!(total(&app).await, json!({"pv": 4, "uv": 2, "ip": 2}));
    assert_eq!(top(&app, "page").await, ["/caddy=1", "/combined=1", "/common=1", "/live=1"]);
}

#[tokio::test]
async fn quotes_in_a_user_agent_and_extra_fields_do_no_harm() {
    let app = TestApp::start().await;
    let endings = [r#" \"a\""#, r" \x22a\x22", r#"" "198.51.100.9" rt=0.1 "x"#];
    let log = endings.map(|ending| line("::1", "GET /", 200, &format!("{BROWSER}{ending}")));
    import(&app, "", log.concat()).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 3, "uv": 2, "ip": 1}));
}

#[tokio::test]
async fn flawed_lines_are_reported_by_number_and_the_rest_is_imported() {
    let app = TestApp::start().await;
    let log: [Vec<u8>; 10] = [
        format!("\u{feff}{}", view("/a").replace('\n', "\r\n")).into(),
        view("/a").replace("GET /a HTTP/1.1", "-").into(),
        format!("{}\n", &view("/a")[..100]).into(),
        b"\xFF\xFE\x00 noise\n".into(),
        b"\r\n".into(),
        view(&"/a".repeat(50_000)).into(),
        view("/a").replace("2025", "2999").into(),
        view("/a").replace("2025", "1970").into(),
        view("/caf?").bytes().map(|byte| if byte == b'?' { 0xE9 } else { byte }).collect(),
        format!("\0\0\0{}", view(r"/a\x00")).into(),
    ];
    let outcome = import(&app, "", log.concat()).await.succeeds();
    outcome
        .says("3 counted, 7 skipped")
        .says("without a method and a path (line 2)")
        .says("cut off (line 3)")
        .says("not in the log's format; see --format (line 4)")
        .says("blank (line 5)")
        .says("longer than 64 KiB (line 6)")
        .says("in the future (line 7)")
        .says("before 1990 (line 8)");
    assert_eq!(total(&app).await["pv"], 3);
    assert!(top(&app, "page").await.contains(&"/caf%E9=1".into()));
}

#[tokio::test]
async fn two_identical_lines_are_two_views() {
    let app = TestApp::start().await;
    import(&app, "", view("/a").repeat(2)).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 2, "uv": 1, "ip": 1}));
}

#[tokio::test]
async fn a_sites_zone_and_hosts_apply() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({"timezone": "Pacific/Kiritimati", "hosts": ["blog.example"]})).await;
    let visit = |host: &str, referrer: &str| {
        format!("{host}:443 {}", view("/a").replace("\"-\"", &format!("\"https://{referrer}/\"")))
    };
    let log = [
        visit("blog.example", "blog.example"),
        visit("blog.example", "news.example"),
        visit("shop.example", "news.example"),
    ];
    let outcome = import(&app, "--site blog", log.concat()).await.succeeds();
    outcome.says("2 counted").says("not the site's (line 3)");
    let rows = app.read("/stats/top/referrer?site=blog&date=2025-06-18").await;
    assert_eq!(rows["rows"], json!([{"value": "news.example", "pv": 1, "uv": 1}]));
    assert_eq!(total(&app).await["pv"], 0);
}

#[tokio::test]
async fn pages_past_the_days_cap_count_as_other_across_imports() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 2})).await;
    import(&app, "", ["/a", "/b", "/c"].map(view).concat()).await.succeeds();
    import(&app, "", ["/d", "/a?again"].map(view).concat()).await.succeeds();
    assert_eq!(top(&app, "page").await, ["(other)=2", "/a=2", "/b=1"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_imported_is_named_and_the_others_are_imported() {
    let app = TestApp::start().await;
    save(&app, "iis.log", "#Fields: date time cs-method\n2025-06-17 10:05:03 GET\n");
    save(&app, "empty.log", "");
    save(&app, "access.log", views(0..2));
    let outcome = Hitmeter::beside(&app, "import iis.log missing.log empty.log access.log").run().await;
    outcome
        .fails()
        .says("iis.log: its #Fields line has no column for the client's address")
        .says("missing.log: No such file")
        .says("empty.log: 0 counted")
        .says("access.log: 2 counted");
    assert_eq!(total(&app).await["pv"], 2);
    import(&app, "--site nowhere", views(0..2)).await.fails().says("nowhere");
    import(&app, "", views(0..2).replace('\n', "\r")).await.fails().says("carriage return");
    import(&app, "", "BZh91AY&SY").await.fails().says("bzip2 -dc");
}

#[tokio::test]
async fn an_import_goes_on_when_nobody_reads_its_report() {
    let app = TestApp::start().await;
    for name in ["a", "b"] {
        save(&app, name, line("203.0.113.7", &format!("GET /{name}"), 200, BROWSER));
    }
    let mut child = Hitmeter::beside(&app, "import a b").spawn();
    drop(child.stdout.take());
    Outcome::of(child).await.succeeds();
    assert_eq!(top(&app, "page").await, ["/a=1", "/b=1"]);
}
