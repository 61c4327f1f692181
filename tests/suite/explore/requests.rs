//! What `/stats/query` and `/stats/funnel` take, refuse and show to whom.

use serde_json::{Value, json};

use crate::api::answers::{fields, table};
use crate::harness::TestApp;

/// Two visitors come from Google, of whom one signs up, and a third comes directly.
async fn shop() -> TestApp {
    let app = TestApp::start().await;
    let goals = json!([{"name": "Signed up", "event": "Signup"}, {"name": "Read", "page": "blog/*"}]);
    let funnels = json!([{"name": "Sales", "stages": ["goal:Read", "event:Signup"]}]);
    app.put_site("default", json!({"goals": goals, "funnels": funnels})).await;
    let hit = |visitor, url, referrer| json!({"visitor": visitor, "url": url, "referrer": referrer});
    let google = "https://www.google.de/";
    app.send("/hits", [hit(1, "/blog/café", google), hit(2, "/blog/café", google), hit(3, "https://example.com/", "")])
        .await;
    let signup = json!({"visitor": 1, "ip": "192.0.2.1", "name": "Signup", "value": 5, "props": {"plan": "pro"}});
    app.send("/events", [signup]).await;
    app
}

#[tokio::test]
async fn an_answer_has_the_shape_that_the_manual_shows() {
    let app = shop().await;
    let answer = app.read("/stats/query?metrics=uv,conversion_rate&by=source&goal=Signed+up&_=1&t=2").await;
    let rows = json!([{"source": "Google", "uv": 1, "conversion_rate": 0.5}]);
    let total = json!({"uv": 1, "conversion_rate": 1.0 / 3.0});
    assert_eq!(answer, json!({"site": "default", "timezone": "UTC", "total": total, "rows": rows, "more": false}));

    let stages = json!([{"stage": "goal:Read", "uv": 2, "median_seconds": null}, {"stage": "event:Signup", "uv": 1, "median_seconds": 0.0}]);
    assert_eq!(app.read("/stats/funnel?funnel=Sales").await["stages"], stages);
    let site = app.read("/stats/site").await;
    assert_eq!(fields(&site, &["goals/1/page", "funnels/0/name"]), json!(["/blog/*", "Sales"]));
    for (path, csv) in [
        (
            "query?metrics=pv,bounce_rate&step=day&from=2025-06-17&source=Google",
            "start,pv,bounce_rate\n2025-06-17T00:00:00+00:00,0,\n2025-06-18T00:00:00+00:00,2,0.5\n",
        ),
        ("query?by=channel&limit=all", "channel,pv,uv\nSearch,2,2\nDirect,1,1\n"),
        ("query?metrics=events", "events\n1\n"),
        ("funnel?funnel=Sales", "stage,uv,median_seconds\ngoal:Read,2,\nevent:Signup,1,0\n"),
    ] {
        assert_eq!(app.get(&format!("/stats/{path}&format=csv")).admin().await.text(), csv);
    }
}

#[tokio::test]
async fn a_value_is_found_as_people_type_it() {
    let app = shop().await;
    for (filter, pv) in [
        ("page=/blog/caf%25C3%25A9/", 2),
        ("entry_page=https://example.com/blog/café", 2),
        ("like.page=blog/*", 2),
        ("like.page=/blog/*/", 2),
        ("like.referrer=*", 2),
        ("like.referrer=*n*", 0),
        ("source=google.com", 2),
        ("referrer=www.Google.de", 2),
        ("referrer=https://www.google.de/", 2),
        ("not.referrer=https://www.google.de/", 1),
        ("like.referrer=https://*.de/*", 2),
        ("source=https://www.google.com/", 2),
        ("like.source=goo*", 2),
        ("channel=search", 2),
        ("host=https://example.com:443/", 1),
        ("page=/blog/*", 0),
        ("host=Example.com", 1),
        ("browser=chrome&device=DESKTOP", 3),
    ] {
        assert_eq!(app.read(&format!("/stats/query?{filter}")).await["total"]["pv"], pv, "{filter}");
    }
}

#[tokio::test]
async fn what_would_not_be_applied_is_refused_by_name() {
    let app = shop().await;
    for (path, cause) in [
        ("query?contry=DE", "Did you mean `country`?"),
        ("query?metric=uv", "Did you mean `metrics`?"),
        ("query?not.did.evnt=a", "Did you mean `not.did.event`?"),
        ("funnel?funnel=Sales&withn=60", "Did you mean `within`?"),
        ("query?colour=", "`colour`"),
        ("query?page=", "`page` is blank"),
        ("funnel?stage=page:/a&stage=page:/b&source=", "`source` is blank"),
        ("daily?country=", "`country` is blank"),
        ("query?period=7d", "`period`"),
        ("query?metrics=pv,visitors", "visitors"),
        ("query?by=colour", "colour"),
        ("query?by=page,page", "twice"),
        ("query?by=page,os,device,browser", "more than 3"),
        ("query?not.colour=red", "`not.colour`"),
        ("query?did.country=DE", "`did.country`"),
        ("query?prop.=a", "`prop.`"),
        ("query?goal=Bought", "Bought"),
        ("query?channel=Organic", "Organic"),
        ("query?country=Germany", "two letters"),
        ("query?device=phone", "Mobile"),
        ("query?not.os=Mac", "macOS"),
        ("query?browser=IE", "Firefox"),
        ("query?step=year", "`step`"),
        ("query?step=day&step=hour", "twice"),
        ("query?step=hour&from=2020-01-01", "range_too_long"),
        ("query?sort=page", "`sort`"),
        ("query?limit=0", "`limit`"),
        ("query?limit=all", "`limit`"),
        ("query?stage=page:/", "`stage`"),
        ("funnel?stage=page:/", "2 to 8"),
        (&format!("funnel?{}", ["stage=page:/"; 9].join("&")), "2 to 8"),
        ("funnel?stage=/a&stage=/b", "page:PATTERN"),
        ("funnel?stage=page:/&stage=goal:Bought", "Bought"),
        ("funnel?funnel=Other", "Other"),
        ("funnel?funnel=Sales&within=1h", "`within`"),
        ("funnel?funnel=Sales&page=/", "`page`"),
        ("funnel?funnel=Sales&page=1", "`page`"),
        ("funnel?funnel=Sales&not.event=a", "`not.event`"),
        ("funnel?funnel=Sales&by=colour", "`by`"),
        (&format!("query?{}", ["page=/a"; 201].join("&")), "query_too_large"),
        (&format!("query?{}", (0..31).map(|n| format!("prop.p{n}=a&")).collect::<String>()), "30 filters"),
    ] {
        app.get(&format!("/stats/{path}")).admin().await.error(400, cause);
    }
}

#[tokio::test]
async fn goals_and_funnels_are_checked_and_apply_to_past_rows() {
    let app = shop().await;
    for (settings, cause) in [
        (json!({"goals": []}), "Read"),
        (json!({"funnels": [], "goals": [{"name": "A"}]}), "either"),
        (json!({"funnels": [], "goals": [{"name": "A", "event": "a", "page": "/a"}]}), "both"),
        (json!({"funnels": [], "goals": [{"name": "A", "event": "a"}, {"name": "A ", "event": "b"}]}), "two"),
        (json!({"funnels": [{"name": "A", "stages": ["page:/"]}]}), "2 to 8"),
        (json!({"detail_days": -1}), "`detail_days` is wrong: invalid value: integer `-1`, expected a whole number"),
        (json!({"funnels": [], "goals": [{"name": "A", "page": "/thanks?order=*"}]}), "`keep_params`"),
        (json!({"funnels": [{"name": "A", "stages": ["page:/", "page:/#/cart"]}]}), "`hash_routes`"),
        (json!({"keep_params": ["q"], "ignore_pages": ["/s?q=a&preview=*"]}), "\"preview\""),
        (json!({"ignore_pages": ["example.com/admin"]}), "host"),
    ] {
        app.put("/admin/sites/default").admin().json(settings).await.error(400, cause);
    }
    app.put_site("default", json!({"keep_params": ["q"], "ignore_pages": ["/s?q=*", "/a?*", "/v1.2/a", "*.pdf"]}))
        .await;
    app.run_job("persist").await;
    let replica = app.replica().await;
    app.put_site("default", json!({"funnels": [], "goals": [{"name": "Home", "page": "/"}]})).await;
    assert_eq!(replica.read("/stats/query?goal=Home").await["total"]["uv"], 1);
}

#[tokio::test]
async fn a_public_sites_detail_is_public_but_for_properties_and_values() {
    let app = shop().await;
    app.get("/stats/query").await.error(401, "key_required");
    app.get("/stats/funnel?funnel=Sales").await.error(401, "key_required");
    app.put_site("default", json!({"public": true})).await;
    app.put_site("other", json!({})).await;
    app.get("/stats/query?by=event,goal&metrics=events").await.ok();
    app.get("/stats/funnel?funnel=Sales").await.ok();

    let (own, foreign) = (app.create_key("default", "read").await, app.create_key("other", "read").await);
    let write = app.create_key("default", "write").await;
    for private in
        ["by=prop.plan", "prop.plan=pro", "not.prop.plan=a", "like.prop.plan=p*", "metrics=value", "by=page&sort=value"]
    {
        let path = format!("/stats/query?site=default&{private}");
        app.get(&path).await.error(401, "never public");
        app.get(&path).key(&foreign).await.error(403, "never public");
        app.get(&path).key(&write).await.error(403, "never public");
        app.get(&path).key(&own).await.ok();
    }
}

#[tokio::test]
async fn a_row_keeps_its_page_where_the_top_list_has_no_room_for_it() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"max_values_per_day": 1})).await;
    for page in ["/a", "/b"] {
        app.post(&format!("/hit?url={page}")).await.outcome("counted");
    }
    assert_eq!(app.read("/stats/top/page").await["rows"][0]["value"], "(other)");
    assert_eq!(table(&app.read("/stats/query?by=page").await["rows"], &["page"]), json!([["/a"], ["/b"]]));
}

#[tokio::test]
async fn a_csv_of_too_many_groups_is_refused_and_a_filter_brings_them_all_back() {
    let app = TestApp::start().await;
    let goals: Value = (0..100).map(|name| json!({"name": name.to_string(), "page": "/*"})).collect();
    app.put_site("default", json!({"goals": goals})).await;
    app.send("/hits", (0..1001).map(|page| json!({"url": format!("/{page}")}))).await;
    app.get("/stats/query?by=page,goal&format=csv&limit=all").admin().await.error(400, "query_too_large");
    let last = app.read("/stats/query?by=page,goal&not.page=/0&offset=99999").await;
    assert_eq!(fields(&last, &["rows", "more"]), json!([[{"page": "/999", "goal": "99", "pv": 1, "uv": 1}], false]));
}

#[tokio::test]
async fn visitors_who_do_not_fit_in_memory_at_once_are_counted_in_passes() {
    let app = TestApp::start().await;
    // Each hit is in a hundred groups, so 40,000 of them need more memory than one pass may use.
    let goals: Value = (0..100).map(|name| json!({"name": name.to_string(), "page": "/"})).collect();
    app.put_site("default", json!({"goals": goals})).await;
    for (date, first) in [("2025-06-15", 0), ("2025-06-16", 5000), ("2025-06-17", 10_000), ("2025-06-18", 15_000)] {
        app.run_job("persist").await;
        app.send("/hits", (first..first + 10_000).map(|visitor| json!({"visitor": visitor, "at": date}))).await;
    }
    let answer = app.read("/stats/query?from=2025-06-15&by=goal&metrics=pv,uv&limit=1&offset=99").await;
    assert_eq!(answer["total"], json!({"pv": 40_000, "uv": 25_000}));
    assert_eq!(answer["rows"], json!([{"goal": "99", "pv": 40_000, "uv": 25_000}]));
}
