//! What the stores hold of a visitor, and what `forget_visitors_daily` changes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use memchr::memmem;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::api::answers::{totals, views};
use crate::harness::stores::Postgres;
use crate::harness::{BROWSER, TestApp, eventually};

const ADDRESS: [u8; 4] = [203, 0, 113, 77];
const AGENT_MARK: &str = "KnownBrowser/7.3";
const VISITOR: &str = "carol@example.com";

fn files_in(folder: &Path) -> Vec<u8> {
    let read = |entry: fs::DirEntry| {
        if entry.path().is_dir() { files_in(&entry.path()) } else { fs::read(entry.path()).unwrap() }
    };
    fs::read_dir(folder).unwrap().flatten().flat_map(read).collect()
}

/// A dump's text, and then each of its binary values, with the zstd frames in them unpacked.
fn dump(app: &TestApp) -> Vec<u8> {
    let output = Command::new(Postgres::program("pg_dump")).arg(app.database_url()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut all = output.stdout.clone();
    for value in
        String::from_utf8(output.stdout).unwrap().split(['\t', '\n']).filter_map(|cell| cell.strip_prefix(r"\\x"))
    {
        let bytes = hex::decode(value).unwrap();
        for start in memmem::find_iter(&bytes, &[0x28, 0xb5, 0x2f, 0xfd]) {
            let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[start..]).unwrap();
            all.extend(zstd::decode_all(&bytes[start..start + length]).unwrap());
        }
        all.extend(bytes);
    }
    all
}

async fn send_as_known_visitor(app: &TestApp) {
    let (address, agent) = (std::net::Ipv4Addr::from(ADDRESS).to_string(), format!("{BROWSER} {AGENT_MARK}"));
    for route in ["/hit", "/event", "/view/a"] {
        let fields =
            json!({"url": "/a-known-page?who=carol@example.com", "name": "Signup", "visitor": VISITOR, "id": VISITOR});
        let keyless = app.post(route).client(&address).agent(&agent).json(fields).await;
        let keyed = app.post(&format!("{route}{}", if route == "/event" { "?name=Signup" } else { "" })).admin();
        let keyed = keyed.json(json!({"ip": address, "user_agent": agent})).await;
        assert!(keyless.status < 300 && keyed.status < 300, "{keyless} {keyed}");
    }
}

#[tokio::test]
async fn no_dump_redis_log_or_spool_has_an_address_a_user_agent_or_a_visitors_id() {
    for forget_visitors_daily in [false, true] {
        let app = TestApp::builder().proxied().start().await;
        app.put_site("default", json!({"forget_visitors_daily": forget_visitors_daily})).await;
        send_as_known_visitor(&app).await;
        app.run_job("persist").await;
        app.redis_proxy().cut();
        send_as_known_visitor(&app).await;

        // Redis's log has every command that it was sent.
        for (place, bytes) in
            [("dump", dump(&app)), ("Redis", files_in(app.redis().folder())), ("spool", files_in(app.data_dir()))]
        {
            let has = |needle: &[u8]| memmem::find(&bytes, needle).is_some();
            assert!(has(b"/a-known-page"), "the search does not see into the {place}");
            for needle in [b"203.0.113.77", &ADDRESS[..], AGENT_MARK.as_bytes(), b"Mozilla", VISITOR.as_bytes()] {
                assert!(!has(needle), "the {place} has {needle:?}");
            }
        }
    }
}

#[tokio::test]
async fn one_visitor_has_another_pseudonym_on_each_site() {
    let app = TestApp::start().await;
    app.put_site("other", json!({})).await;
    let hit = |site, at| json!({"site": site, "at": at, "visitor": VISITOR});
    app.send("/hits", [hit("default", "2025-06-16"), hit("default", "2025-06-17"), hit("other", "2025-06-17")]).await;
    app.run_job("persist").await;
    assert_eq!(column(&app, "SELECT visitors FROM detail").await.len(), 2);
}

async fn column(app: &TestApp, query: &'static str) -> BTreeSet<Vec<u8>> {
    let mut connection = PgConnection::connect(app.database_url()).await.unwrap();
    sqlx::query_scalar(query).fetch_all(&mut connection).await.unwrap().into_iter().collect()
}

async fn uv(app: &TestApp, range: &str) -> Value {
    app.read(&format!("/stats/query?{range}")).await["total"]["uv"].take()
}

#[tokio::test]
async fn a_site_that_forgets_counts_visitor_days_on_all_replicas_and_destroys_each_days_key() {
    let mut app = TestApp::start().await;
    app.put_site("default", json!({"forget_visitors_daily": true})).await;
    let replica = app.replica().await;
    let first_key = column(&app, "SELECT secret FROM day_keys WHERE date = '2025-06-18'").await.pop_first().unwrap();
    let is_in_a_file =
        |app: &TestApp| String::from_utf8_lossy(&files_in(app.data_dir())).contains(&json!(first_key).to_string());
    assert!(is_in_a_file(&replica));
    for now in ["2025-06-18T12:00:00Z", "2025-06-19T23:00:00Z"] {
        app.set_time(now);
        app.restart().await;
        for server in [&app, &replica] {
            server.post("/hit").await.outcome("counted");
            server.post("/hit?at=2025-06-18T13:00&url=/late").admin().await.assert_status(200);
            server.post("/view/a").await.outcome("counted");
        }
    }
    assert_eq!(totals(&app, "from=2025-06-18").await, json!([6, 2, 2]));
    assert_eq!((uv(&app, "from=2025-06-18").await, views(&app, "a").await), (json!(2), json!([2, 4])));
    let funnel = app.read("/stats/funnel?from=2025-06-18&stage=page:/late&stage=page:/").await;
    assert_eq!(funnel["stages"][1]["uv"], 0);

    app.set_time("2025-06-20T00:00:00Z");
    app.send("/hits", vec![json!({"at": "2025-06-18T14:00"}); 2]).await;
    assert_eq!(uv(&app, "date=2025-06-18").await, 2);
    eventually("the key is in no file", async || !is_in_a_file(&app) && !is_in_a_file(&replica)).await;
    assert!(memmem::find(&dump(&app), &first_key).is_none());

    // After a long stop, the first hits must not each get a key of their replica's own.
    app.set_time("2025-07-20T12:00:00Z");
    for server in [&app, &replica] {
        server.post("/hit").await.outcome("counted");
    }
    assert_eq!(uv(&app, "").await, 1);
    app.put_site("default", json!({"forget_visitors_daily": false})).await;
    assert!(column(&app, "SELECT secret FROM day_keys").await.is_empty());
}

#[tokio::test]
async fn a_site_that_forgets_counts_on_across_midnight_while_postgres_is_away() {
    let mut app = TestApp::builder().proxied().start().await;
    app.put_site("default", json!({"forget_visitors_daily": true})).await;
    app.postgres_proxy().cut();
    app.set_time("2025-06-19T12:00:00Z");
    for _ in 0..2 {
        app.post("/hit").await.outcome("counted");
        app.restart().await;
    }
    app.postgres_proxy().restore();
    let total = async || app.get("/stats/query").admin().await.json()["total"].take();
    eventually("it is one visitor", async || total().await == json!({"pv": 2, "uv": 1})).await;
}
