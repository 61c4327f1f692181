//! Whose address a request carries.

use serde_json::json;

use super::answers::totals;
use crate::harness::TestApp;

/// Asserts that each set of headers names `client`, by counting the addresses of a fresh site.
async fn assert_client(app: &TestApp, client: &str, requests: &[&[(&str, &str)]]) {
    app.put_site("probe", json!({})).await;
    app.send("/hits?site=probe", [json!({"ip": client})]).await;
    for (sent, headers) in requests.iter().enumerate() {
        let hit = app.post("/hit?site=probe");
        let hit = (headers.iter()).fold(hit, |hit, (name, value)| hit.header(name, value));
        hit.await.outcome("counted");
        let found = totals(app, "site=probe").await;
        assert_eq!(found, json!([sent + 2, 1, 1]), "{headers:?} is {client}");
    }
    let removal = app.delete("/admin/sites/probe").admin();
    removal.await.assert_status(204);
}

async fn assert_named(app: &TestApp, header: &str, client: &str, values: &[&str]) {
    let requests: Vec<_> = values.iter().map(|value| [(header, *value)]).collect();
    let requests: Vec<_> = requests.iter().map(|headers| &headers[..]).collect();
    assert_client(app, client, &requests).await;
}

const XFF: &str = "X-Forwarded-For";

#[tokio::test]
async fn every_spelling_of_an_address_is_one_client() {
    let app = TestApp::start().await;
    let v4 = [
        "203.0.113.7",
        "203.0.113.7:50001",
        "203.0.113.7:50002",
        "unknown, 203.0.113.7",
        "::ffff:203.0.113.7",
        "[::ffff:cb00:7107]:443",
        "203.0.113.7,127.0.0.1",
    ];
    assert_named(&app, XFF, "203.0.113.7", &v4).await;
    let v6 = ["2001:db8:1::7", "[2001:db8:1::7]", "[2001:db8:1::7]:50001", "2001:DB8:1:0:0:0:0:7"];
    assert_named(&app, XFF, "2001:db8:1::7", &v6).await;
}

#[tokio::test]
async fn the_client_is_the_rightmost_untrusted_entry() {
    let app = TestApp::builder().flag("--trusted-proxies", "127.0.0.1/32,192.0.2.0/24");
    let app = app.start().await;
    let chains = [
        "198.51.100.9, 203.0.113.7, 192.0.2.2",
        "198.51.100.9, 203.0.113.7, ::ffff:192.0.2.2",
        "192.0.2.9, 203.0.113.7",
    ];
    assert_named(&app, XFF, "203.0.113.7", &chains).await;
    let lines = ["198.51.100.9", "203.0.113.7", "192.0.2.2"].map(|entry| (XFF, entry));
    assert_client(&app, "203.0.113.7", &[&lines]).await;
}

#[tokio::test]
async fn a_peer_that_is_not_trusted_is_itself_the_client() {
    for trusted in ["none", "192.0.2.0/24"] {
        let app = TestApp::builder().flag("--trusted-proxies", trusted);
        let claims = ["203.0.113.7", "198.51.100.9, 203.0.113.7, 192.0.2.2"];
        assert_named(&app.start().await, XFF, "127.0.0.1", &claims).await;
    }
}

#[tokio::test]
async fn an_unreadable_header_leaves_the_peer() {
    let app = TestApp::start().await;
    assert_named(&app, XFF, "127.0.0.1", &["", "unknown", ",,", "[::1"]).await;
}

#[tokio::test]
async fn only_the_configured_header_is_read() {
    let both = [(XFF, "203.0.113.7"), ("CF-Connecting-IP", "198.51.100.9")];
    let app = TestApp::start().await;
    assert_client(&app, "203.0.113.7", &[&both]).await;
    assert_client(&app, "127.0.0.1", &[&both[1..]]).await;

    let app = TestApp::builder().flag("--client-ip-header", "CF-Connecting-IP");
    assert_client(&app.start().await, "198.51.100.9", &[&both]).await;
}

#[tokio::test]
async fn the_forwarded_header_is_read_by_its_own_grammar() {
    let app = TestApp::builder().flag("--client-ip-header", "Forwarded");
    let values = [
        r#"for="[2001:db8:1::7]""#,
        r#"proto=https;For="[2001:db8:1::7]:4711";by=192.0.2.2"#,
        r#"for=198.51.100.9, for="[2001:db8:1::7]", for=127.0.0.1"#,
    ];
    assert_named(&app.start().await, "Forwarded", "2001:db8:1::7", &values).await;
}
