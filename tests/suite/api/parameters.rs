//! Every route of the OpenAPI document applies a parameter or refuses it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::answers::{text, totals, usage, views};
use super::examples::prefilled_url;
use crate::harness::{NOW, TestApp};

/// Beacons, files and what monitors call. Any other `GET` is a read, so a new one is walked.
const NO_READS: [&str; 10] = [
    "/hit",
    "/busuanzi",
    "/",
    "/script.js",
    "/extras.js",
    "/popular.js",
    "/busuanzi/2.3/busuanzi.pure.mini.js",
    "/healthz",
    "/readyz",
    "/metrics",
];
const HARMLESS: &str = "_=123&t=123&ts=1&time=1699999999&timestamp=1699999999&v=2&cb=x&nocache&rand=0.5&r=1&1699999\
                        &0.8312&callback=show&fbclid=x&gclid=x&request_id=7&api_key=x&lang=en&pretty=true&country=";

struct Read {
    /// With the examples of its required parameters, and ready for one more.
    url: String,
    parameters: BTreeSet<String>,
    needs_key: bool,
    /// Whether it refuses every stray but `_`.
    is_strict: bool,
}

async fn reads(app: &TestApp) -> Vec<Read> {
    app.put_site("default", json!({"popular": true})).await;
    let document = app.get("/openapi.json").await.ok();
    let mut reads = Vec::new();
    for (template, operations) in document["paths"].as_object().unwrap() {
        let Some(operation) = operations.get("get").filter(|_| !NO_READS.contains(&template.as_str())) else {
            continue;
        };
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let in_query = parameters.filter(|parameter| parameter["in"] == "query");
        reads.push(Read {
            url: prefilled_url(template, operation).expect("an example") + "&",
            parameters: in_query.map(|parameter| text(&parameter["name"]).to_owned()).collect(),
            needs_key: operation["security"] != Value::Null,
            is_strict: operation["x-strict"] == true,
        });
    }
    assert!(reads.len() >= 18, "only {} reads are documented", reads.len());
    reads
}

#[tokio::test]
async fn every_read_refuses_the_filters_and_ranges_that_it_does_not_apply() {
    let app = TestApp::start().await;
    let reads = reads(&app).await;
    let (strict, lenient): (Vec<Read>, Vec<Read>) = reads.into_iter().partition(|read| read.is_strict);
    let of_any_read: BTreeSet<String> = lenient.iter().flat_map(|read| read.parameters.clone()).collect();
    for read in lenient.iter().chain(&strict) {
        // `site` is harmless on a list of all sites. Other services' badges take `format` as a style, and a campaign.
        let decorates = |name: &str| read.url.starts_with("/badge") && (name == "format" || name.starts_with("utm_"));
        let is_harmless = |name: &str| name == "site" || decorates(name);
        let of_others = of_any_read.difference(&read.parameters).map(String::as_str).filter(|name| !is_harmless(name));
        for name in of_others.chain(["period", "labels.user", "From"]) {
            let reply = app.get(&format!("{}{name}=7", read.url)).admin().await;
            reply.error(400, "invalid_field");
            reply.error(400, &format!("`{name}` is not applied"));
        }
    }
}

#[tokio::test]
async fn every_read_with_a_range_refuses_a_querys_filters() {
    const NO_FILTERS: [&str; 5] = ["metrics", "total_rows", "stage", "funnel", "within"];
    let app = TestApp::start().await;
    let reads = reads(&app).await;
    let of_queries = reads.iter().filter(|read| read.is_strict).flat_map(|read| read.parameters.clone());
    let filters: BTreeSet<String> = of_queries.filter(|name| !NO_FILTERS.contains(&name.as_str())).collect();
    assert!(filters.contains("entry_page") && filters.contains("not.NAME"), "{filters:?}");
    for read in reads.iter().filter(|read| read.parameters.contains("from")) {
        for name in filters.difference(&read.parameters).filter(|name| *name != "site") {
            let name = name.replace("NAME", "country");
            app.get(&format!("{}{name}=7", read.url)).admin().await.error(400, &format!("`{name}` is not applied"));
        }
    }
}

#[tokio::test]
async fn every_read_looks_at_each_parameter_that_it_declares() {
    let app = TestApp::start().await;
    // A filter changes no answer that is empty anyway.
    app.send("/hits", [json!({"url": "/docs-example"})]).await;
    for read in reads(&app).await {
        let plain = app.get(&read.url).admin().await;
        for name in &read.parameters {
            let reply = app.get(&format!("{}{name}=nonsense", read.url)).admin().await;
            assert!(!reply.text().contains("is not applied"), "{reply}");
            // The list of a site's keys is empty here, as the list of all is.
            assert!(reply.body != plain.body || read.url.starts_with("/admin/keys"), "{reply}");
        }
    }
}

#[tokio::test]
async fn every_read_ignores_cache_busters_and_other_harmless_strays() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    app.send("/count/usage", [usage("docs-example", "search", 3, NOW)]).await;
    app.post("/view/docs-example").await.outcome("counted");
    app.run_job("persist").await;
    for read in reads(&app).await {
        let plain = app.get(&read.url).admin().await;
        let strays = if read.is_strict { "_=123" } else { HARMLESS };
        let with_strays = app.get(&format!("{}{strays}&site=default&format=json", read.url)).admin().await;
        if !read.url.starts_with("/admin/jobs") {
            assert_eq!(with_strays.text(), plain.text(), "{with_strays}");
        }
        with_strays.assert_status(200);
    }
}

#[tokio::test]
async fn every_read_judges_the_key_before_the_parameters() {
    let app = TestApp::start().await;
    app.put_site("other", json!({})).await;
    let foreign = app.create_key("other", "read").await;
    for read in reads(&app).await {
        let url = format!("{}site=default&USER=alice", read.url);
        app.get(&url).key("wrong").await.error(401, "invalid_key");
        if read.needs_key {
            app.get(&url).await.error(401, "key_required");
            // Every read key may ask about itself.
            let (status, cause) = if url.starts_with("/key?") { (400, "`USER`") } else { (403, "forbidden") };
            app.get(&url).key(&foreign).await.error(status, cause);
        } else {
            app.get(&url).await.error(400, "`USER`");
        }
    }
    app.put_site("default", json!({"public": true})).await;
    app.get("/stats/daily?period=7d").await.error(400, "`period`");
    app.get("/stats/counters/usage?user=alice").await.error(401, "key_required");
}

#[tokio::test]
async fn a_deletion_with_a_filter_deletes_nothing() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    app.post("/view/a").await.outcome("counted");
    app.delete("/admin/articles/a?date=2025-06-01").admin().await.error(400, "this route has no range");
    app.delete("/admin/articles/a?site_id=blog").admin().await.error(400, "write `site`");
    app.delete("/admin/sites/blog?before=2025-06-01").admin().await.error(400, "this route has no range");
    assert_eq!(views(&app, "a").await, json!([1, 1]));
    app.delete("/admin/sites/blog?site=blog&_=123").admin().await.assert_status(204);
}

#[tokio::test]
async fn events_count_whatever_else_their_query_holds() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"busuanzi": true})).await;
    let strays = "period=7d&country=DE&from=x&url=/a&url=/b";
    app.get(&format!("/hit?{strays}")).await.assert_status(200);
    app.post(&format!("/hit?{strays}")).await.outcome("counted");
    app.get(&format!("/busuanzi?jsonpCallback=f&{strays}")).await.assert_status(200);
    app.post(&format!("/view/a?{strays}")).await.outcome("counted");
    app.send(&format!("/hits?{strays}"), [json!({})]).await;
    app.send(&format!("/count/usage?{strays}"), [usage("alice", "search", 1, NOW)]).await;
    assert_eq!(totals(&app, "").await[0], 4);
    for path in ["/", "/script.js", "/healthz", "/metrics"] {
        app.get(&format!("{path}?{strays}")).admin().await.assert_status(200);
    }
}
