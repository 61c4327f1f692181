//! The server's choice between detail and the tallies, and how an answer says that it has estimates.

use serde_json::{Value, json};

use crate::api::answers::{fields, items, table, text};
use crate::cli::plausible;
use crate::faults::rig::sql;
use crate::harness::TestApp;

const WITH_GAP: &str = "from=2025-06-01&to=2025-06-18";
const WITH_DETAIL: &str = "from=2025-06-16&to=2025-06-18";

/// Detail is kept for a week, so 2 June has none. Cat sends only an event, so only detail counts her as a visitor.
async fn site_with_a_gap() -> TestApp {
    let app = TestApp::start().await;
    app.put_site("default", json!({"detail_days": 7})).await;
    let hit = |at: &str, visitor: &str, url: &str| json!({"at": at, "visitor": visitor, "url": url});
    let hits = [
        hit("2025-06-02T09:10:00Z", "ann", "/a"),
        hit("2025-06-02T09:50:00Z", "bob", "/a"),
        hit("2025-06-02T15:00:00Z", "bob", "/b"),
        hit("2025-06-17T10:00:00Z", "ann", "/a"),
    ];
    app.send("/hits", hits).await;
    app.send("/events", [json!({"at": "2025-06-17T11:00:00Z", "visitor": "cat", "name": "Signup"})]).await;
    app
}

async fn query(app: &TestApp, parameters: &str) -> Value {
    app.read(&format!("/stats/query?{parameters}")).await
}

async fn capabilities(app: &TestApp, parameters: &str) -> Value {
    app.read(&format!("/stats/capabilities?{parameters}")).await
}

#[tokio::test]
async fn the_best_answer_is_exact_where_detail_covers_the_range_and_an_estimate_elsewhere() {
    let app = site_with_a_gap().await;
    for _ in ["unsaved", "saved"] {
        let exact = query(&app, WITH_DETAIL).await;
        assert_eq!((&exact["total"], exact.get("estimated")), (&json!({"pv": 1, "uv": 2}), None));
        assert_eq!(query(&app, &format!("{WITH_DETAIL}&precision=best")).await, exact);

        let best = query(&app, &format!("{WITH_GAP}&precision=best")).await;
        assert_eq!(fields(&best, &["total", "rows", "estimated"]), json!([{"pv": 4, "uv": 2}, [], true]));
        assert_eq!(query(&app, "from=1990-01-01&precision=best").await, best);
        for precision in ["", "&precision=exact"] {
            let refusal = app.get(&format!("/stats/query?{WITH_GAP}{precision}")).admin().await;
            refusal.error(400, "resolution_unavailable");
        }

        let estimate = query(&app, &format!("{WITH_DETAIL}&precision=estimate")).await;
        assert_eq!(fields(&estimate, &["total", "estimated"]), json!([{"pv": 1, "uv": 1}, true]));
        let addresses = query(&app, &format!("{WITH_DETAIL}&precision=best&metrics=uv,ip")).await;
        assert_eq!(fields(&addresses, &["total", "estimated"]), json!([{"uv": 1, "ip": 1}, true]));
        app.run_job("persist").await;
    }
}

#[tokio::test]
async fn estimated_curves_and_lists_have_the_figures_of_the_tallies_own_routes() {
    let app = site_with_a_gap().await;
    let best = format!("{WITH_GAP}&precision=best");
    let columns = ["start", "pv", "uv", "ip"];
    for (asked, route) in [
        ("step=hour", "hourly?"),
        ("step=day", "daily?"),
        ("step=week", "daily?step=week&"),
        ("step=month", "daily?step=month&"),
    ] {
        let curve = query(&app, &format!("{best}&{asked}&metrics=pv,uv,ip")).await;
        let expected = app.read(&format!("/stats/{route}{WITH_GAP}")).await;
        assert_eq!(curve["total"], expected["total"], "{asked}");
        assert_eq!(table(&curve["rows"], &columns), table(&expected["points"], &columns), "{asked}");
    }

    let busiest = query(&app, &format!("{best}&step=day&sort=pv&limit=1&offset=1&total_rows=true")).await;
    let second = json!([{"start": "2025-06-17T00:00:00+00:00", "pv": 1, "uv": 1}]);
    assert_eq!(fields(&busiest, &["rows", "more", "total_rows"]), json!([second, true, 18]));

    let pages = query(&app, &format!("{best}&by=page&limit=1&total_rows=true")).await;
    let expected = json!([{"pv": null, "uv": null}, [{"page": "/a", "pv": 3, "uv": 2}], true, 2]);
    assert_eq!(fields(&pages, &["total", "rows", "more", "total_rows"]), expected);
    let found = query(&app, &format!("{best}&by=page&search=B&metrics=uv&sort=pv")).await;
    assert_eq!(found["rows"], json!([{"page": "/b", "uv": 1}]));
    let events = query(&app, &format!("{best}&by=event&metrics=events,uv")).await;
    assert_eq!(events["rows"], json!([{"event": "Signup", "events": 1, "uv": 1}]));

    assert_eq!(query(&app, &format!("{best}&page=/a/")).await["total"], json!({"pv": 3, "uv": 2}));
    assert_eq!(query(&app, &format!("{best}&event=Signup&metrics=events")).await["total"], json!({"events": 1}));
}

#[tokio::test]
async fn what_neither_detail_nor_the_tallies_can_answer_is_refused_by_name() {
    let app = site_with_a_gap().await;
    for (asked, named) in [
        ("metrics=pv,bounce_rate", "`bounce_rate`"),
        ("metrics=events", "`events`"),
        ("step=day&sort=visits", "`visits`"),
        ("by=source", "`by=source`"),
        ("by=host", "`by=host`"),
        ("by=page,country", "`by=country`"),
        ("by=page&step=day", "`step`"),
        ("by=page&metrics=pv,ip", "`ip`"),
        ("by=page&metrics=uv", "`sort=pv`"),
        ("by=event", "`pv`"),
        ("by=page&country=DE", "`country`"),
        ("page=/a&country=DE", "`country`"),
        ("page=/a&page=/b", "`page`"),
        ("page=/a&step=hour", "`step=hour`"),
        ("referrer=(none)", "`referrer`"),
        ("not.page=/a", "`not.page`"),
        ("like.page=/a*", "`like.page`"),
        ("did.page=/a", "`did.page`"),
        ("channel=Search", "`channel`"),
    ] {
        for precision in ["best", "estimate"] {
            let refusal = app.get(&format!("/stats/query?{WITH_GAP}&precision={precision}&{asked}")).admin().await;
            refusal.error(400, "resolution_unavailable");
            refusal.error(400, named);
        }
    }
    app.get(&format!("/stats/query?{WITH_GAP}&precision=best&by=source")).admin().await.error(400, "2025-06-02");
    app.get("/stats/query?metrics=ip").admin().await.error(400, "`precision=best`");
    app.get("/stats/query?precision=roughly").admin().await.error(400, "`precision`");
    app.get("/stats/capabilities?metrics=hits").admin().await.error(400, "`metrics`");
}

#[tokio::test]
async fn an_estimate_says_when_it_covers_more_than_the_range() {
    let app = site_with_a_gap().await;
    for (asked, pv, widened_to) in [
        ("from=2025-06-02&to=2025-06-02T10:00", 2, None),
        ("from=2025-06-02&to=2025-06-02T09:20", 2, Some("hour")),
        ("from=2025-03-03&to=2025-06-02T09:20", 2, Some("hour")),
        ("from=2025-03-02&to=2025-06-02T09:20", 3, Some("day")),
        ("from=2025-06-02&to=2025-06-02T10:00&step=day", 3, Some("day")),
        ("from=2025-06-02&to=2025-06-02T09:20&page=/b", 1, Some("day")),
    ] {
        let answer = query(&app, &format!("{asked}&precision=best")).await;
        assert_eq!((&answer["total"]["pv"], answer["widened_to"].as_str()), (&json!(pv), widened_to), "{asked}");
    }
}

#[tokio::test]
async fn capabilities_name_the_best_precision_and_why_it_is_not_exact() {
    let app = site_with_a_gap().await;
    let exact = capabilities(&app, WITH_DETAIL).await;
    assert_eq!(fields(&exact, &["precision", "filters", "funnels"]), json!(["exact", true, true]));
    assert_eq!(exact.get("reason"), None);
    assert_eq!(capabilities(&app, "from=2025-05-01&to=2025-06-01").await, exact);

    let gap = capabilities(&app, WITH_GAP).await;
    assert_eq!(
        fields(&gap, &["precision", "filters", "funnels", "reason", "detail_from", "exact_range"]),
        json!(["estimate", false, false, "detail_gap", "2025-06-03", {"from": "2025-06-03", "to": "2025-06-18"}])
    );
    assert_eq!(capabilities(&app, "date=2025-06-02").await, gap);
    let shorter = capabilities(&app, "from=2025-06-02&to=2025-06-17").await;
    assert_eq!(shorter["exact_range"], json!({"from": "2025-06-03", "to": "2025-06-17"}));

    let addresses = capabilities(&app, &format!("{WITH_DETAIL}&metrics=ip")).await;
    assert_eq!(fields(&addresses, &["precision", "reason"]), json!(["estimate", "metric"]));
    assert_eq!(capabilities(&app, &format!("{WITH_GAP}&metrics=ip")).await, gap);

    app.put("/admin/sites/default?confirm=true").admin().json(json!({"detail_days": 0})).await.ok();
    app.post("/hit").await.outcome("counted");
    assert_eq!(fields(&capabilities(&app, "").await, &["precision", "reason"]), json!(["estimate", "detail_off"]));
    app.put_site("default", json!({"detail_days": 7})).await;
    let today = capabilities(&app, "").await;
    assert_eq!(
        (text(&today["reason"]), today.get("detail_from"), today.get("exact_range")),
        ("detail_gap", None, None)
    );
}

#[tokio::test]
async fn everything_that_capabilities_offer_is_answered() {
    let app = site_with_a_gap().await;
    app.put_site("default", json!({"public": true})).await;
    for (range, has_key) in [(WITH_DETAIL, true), (WITH_DETAIL, false), (WITH_GAP, false)] {
        let get = async |path: String| if has_key { app.read(&path).await } else { app.get(&path).await.ok() };
        let offer = get(format!("/stats/capabilities?{range}")).await;
        let list = |name: &str| items(&offer[name]).iter().map(text).collect::<Vec<_>>();
        assert_eq!([list("metrics").contains(&"value"), list("dimensions").contains(&"prop")], [has_key; 2]);
        assert!(list("dimensions").len() >= 10 && list("steps").len() == 4, "{offer}");

        let metrics = list("metrics").join(",");
        let curves = list("steps").into_iter().map(|step| format!("step={step}&metrics={metrics}"));
        let rankings = list("sorts").into_iter().map(|sort| format!("by=page&sort={sort}"));
        let lists = list("dimensions").into_iter().map(|dimension| {
            format!("by={dimension}&metrics={},uv", if dimension == "event" { "events" } else { "pv" })
        });
        for asked in curves.chain(rankings).chain(lists) {
            get(format!("/stats/query?{range}&precision={}&{asked}", text(&offer["precision"]))).await;
        }
    }
}

#[tokio::test]
async fn imported_days_are_marked_and_have_no_hours() {
    let app = TestApp::start().await;
    plausible::import(&app, &plausible::EXPORT).await.succeeds();
    let range = "from=2025-06-01&to=2025-06-02";
    let offer = capabilities(&app, range).await;
    assert_eq!(
        fields(&offer, &["precision", "imported", "steps"]),
        json!(["estimate", true, ["day", "week", "month"]])
    );

    let curve = format!("{range}&precision=best&step=day&metrics=pv,uv,ip");
    let answer = query(&app, &curve).await;
    assert_eq!(answer["total"], json!({"pv": 7, "uv": 9, "ip": null, "imported": true}));
    assert_eq!([answer["rows"][0].get("imported"), answer["rows"][1].get("imported")], [Some(&json!(true)), None]);
    assert_eq!(
        app.get(&format!("/stats/query?{curve}&format=csv")).admin().await.text(),
        "start,pv,uv,ip,imported\n2025-06-01T00:00:00+00:00,7,9,,true\n2025-06-02T00:00:00+00:00,0,0,0,false\n"
    );
    let until_noon = query(&app, "from=2025-06-01&to=2025-06-02T12:00&precision=best&metrics=pv").await;
    assert_eq!(fields(&until_noon, &["total", "widened_to"]), json!([{"pv": 7, "imported": true}, "day"]));
    let pages = query(&app, &format!("{range}&precision=best&by=page")).await;
    assert_eq!(pages["rows"], json!([{"page": "/", "pv": 7, "uv": 5, "imported": true}]));
    app.get(&format!("/stats/query?{range}&precision=best&step=hour")).admin().await.error(400, "have no hours");
}

#[tokio::test]
async fn rows_that_need_a_read_key_are_estimated_for_a_reader_without_one() {
    let app = site_with_a_gap().await;
    app.put_site("default", json!({"public": true})).await;
    app.run_job("persist").await;
    sql(app.database_url(), "UPDATE detail SET has_unknown_senders = true").await;
    assert_eq!(capabilities(&app, WITH_DETAIL).await["precision"], "exact");
    let public = app.get(&format!("/stats/capabilities?{WITH_DETAIL}")).await.ok();
    assert_eq!(fields(&public, &["precision", "detail_from"]), json!(["estimate", "2025-06-18"]));
    let answer = app.get(&format!("/stats/query?{WITH_DETAIL}&precision=best")).await.ok();
    assert_eq!(fields(&answer, &["total", "estimated"]), json!([{"pv": 1, "uv": 1}, true]));

    app.put_site("default", json!({"public": false})).await;
    for path in ["/stats/capabilities", "/stats/query?precision=estimate"] {
        app.get(path).await.error(401, "key_required");
    }
}

#[tokio::test]
async fn every_answer_with_estimates_says_so_in_json_and_in_a_header() {
    let app = TestApp::start().await;
    let estimated = [
        "daily?",
        "hourly?",
        "realtime?",
        "top/page?",
        "top/article?",
        "site?",
        "articles?",
        "query?precision=estimate",
    ];
    let exact = ["minutely?", "intake?", "counters/usage?", "query?precision=best", "funnel?stage=page:/&stage=page:/"];
    for (routes, is_estimated) in [(&estimated[..], true), (&exact[..], false)] {
        for route in routes {
            let answer = app.read(&format!("/stats/{route}")).await;
            assert_eq!(answer.get("estimated"), is_estimated.then_some(&json!(true)), "{route}");
            let csv = app.get(&format!("/stats/{route}&format=csv")).admin().await;
            assert_eq!(csv.assert_status(200).header("Hitmeter-Estimated") == "true", is_estimated, "{route}");
        }
    }
}

#[tokio::test]
async fn answers_with_an_articles_readers_say_in_a_header_that_they_are_estimates() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"popular": true, "busuanzi": true})).await;
    for (method, path, is_estimated) in [
        ("POST", "/view/a", true),
        ("GET", "/view/a", true),
        ("GET", "/views?id=a", true),
        ("GET", "/popular", true),
        ("GET", "/badge/a", true),
        ("GET", "/badge/a?count=true", true),
        ("GET", "/busuanzi?jsonpCallback=f&url=https://example.com/a", true),
        ("GET", "/badge/a?value=pv", false),
        ("POST", "/hit", false),
    ] {
        let reply = app.call(method, path).await;
        assert_eq!(reply.assert_status(200).header("Hitmeter-Estimated") == "true", is_estimated, "{method} {path}");
    }
    let based = app.call("PUT", "/admin/articles/a").admin().json(json!({"base": {"views": 1}})).await;
    assert_eq!(based.assert_status(200).header("Hitmeter-Estimated"), "true");
}
