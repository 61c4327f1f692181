//! Calls from pages on other origins.

use crate::harness::{Reply, TestApp};

const ORIGIN: &str = "https://example.com";

async fn preflight(app: &TestApp, method: &str, path: &str, header: &str) -> Reply {
    let call = app.call("OPTIONS", path).header("Origin", ORIGIN);
    let call = call.header("Access-Control-Request-Method", method);
    let reply = call.header("Access-Control-Request-Headers", header).await;
    assert!(matches!(reply.status, 200 | 204), "{reply}");
    assert_eq!(reply.header("Access-Control-Allow-Origin"), ORIGIN);
    let allows = |kind, what| reply.header(kind).contains(what);
    assert!(allows("Access-Control-Allow-Methods", method), "{reply}");
    assert!(allows("Access-Control-Allow-Headers", header), "{reply}");
    reply
}

#[tokio::test]
async fn a_json_beacon_with_credentials_passes_its_preflight_and_counts() {
    let app = TestApp::start().await;
    for path in ["/hit", "/view/a"] {
        let asked = preflight(&app, "POST", path, "content-type").await;
        let beacon = app.post(path).header("Origin", ORIGIN);
        let sent = beacon.body("application/json", "{}").await;
        sent.outcome("counted");
        for reply in [asked, sent] {
            assert_eq!(reply.header("Access-Control-Allow-Origin"), ORIGIN);
            assert_eq!(reply.header("Access-Control-Allow-Credentials"), "true");
        }
    }
}

#[tokio::test]
async fn a_dashboard_on_another_origin_reads_figures_and_errors() {
    let app = TestApp::start().await;
    let key = app.create_key("default", "read").await;
    preflight(&app, "GET", "/stats/daily", "authorization").await;
    for (key, status) in [(&*key, 200), ("wrong", 401)] {
        let call = app.get("/stats/daily").header("Origin", ORIGIN);
        let reply = call.key(key).await;
        reply.assert_status(status);
        assert_eq!(reply.header("Access-Control-Allow-Origin"), ORIGIN);
        assert!(reply.header("Vary").contains("origin"));
        assert_eq!(reply.header("Access-Control-Expose-Headers"), "retry-after,hitmeter-estimated");
    }
}

#[tokio::test]
async fn beacons_get_the_same_headers_as_what_goes_through_the_router() {
    let app = TestApp::start().await;
    for origin in [None, Some("https://example.com")] {
        let headers = async |method, path| {
            let call = app.call(method, path);
            let mut headers = origin.into_iter().fold(call, |call, origin| call.header("Origin", origin)).await.headers;
            headers.remove("date");
            headers.remove("content-length");
            headers.remove("hitmeter-estimated");
            headers
        };
        for (method, beacon, routed) in [
            ("POST", "/hit", "/nowhere"),
            ("POST", "/view/a", "/nowhere"),
            ("GET", "/view/a", "/views?id=a"),
            ("GET", "/busuanzi", "/views"),
        ] {
            assert_eq!(headers(method, beacon).await, headers(method, routed).await, "{method} {beacon}");
        }
    }
}
