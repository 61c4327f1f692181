//! Filters whose prefixes combine, and the names of properties.

use serde_json::{Value, json};

use crate::api::answers::{stable_answers, table};
use crate::harness::TestApp;

/// Each visitor has one visit, with a page view of their own page.
async fn shop() -> TestApp {
    let app = TestApp::start().await;
    let goals = json!([{"name": "Joined", "event": "Signup"}, {"name": "Also", "event": "Signup"}]);
    app.put_site("default", json!({"public": true, "goals": goals})).await;
    let hit = |visitor: &str| json!({"visitor": visitor, "url": format!("/{visitor}")});
    let event = |visitor: &str, name: &str, props: Value| json!({"visitor": visitor, "url": format!("/{visitor}"), "name": name, "props": props});
    app.send("/hits", ["ann", "bob", "cat"].map(hit)).await;
    let events = [
        event("ann", "Signup", json!({"plan": "pro", "seats": 3})),
        event("bob", "Signup", json!({"plan": "free"})),
        event("bob", "Upgrade", json!({"plan": "pro"})),
    ];
    app.send("/events", events).await;
    app
}

#[tokio::test]
async fn any_filter_can_be_negated_or_a_pattern_and_a_property_filter_applies_to_its_own_event() {
    let app = shop().await;
    for (filters, pages) in [
        ("not.like.page=/*a*", "/bob"),
        ("not.did.event=Signup", "/cat"),
        ("not.did.goal=Joined", "/cat"),
        ("like.did.event=Up*", "/bob"),
        ("not.like.did.event=Up*", "/ann /cat"),
        ("did.event=Signup&not.did.event=Upgrade", "/ann"),
        ("did.prop.plan=pro", "/ann /bob"),
        ("did.prop.plan=pro&did.event=Signup", "/ann"),
        ("did.event=Signup&not.did.prop.seats=3", "/bob"),
        ("did.prop=seats", "/ann"),
    ] {
        let answer = app.read(&format!("/stats/query?by=page&{filters}")).await;
        let expected: Vec<Value> = pages.split(' ').map(|page| json!([page, 1])).collect();
        assert_eq!(table(&answer["rows"], &["page", "pv"]), json!(expected), "{filters}");
    }
    app.get("/stats/query?like.not.page=/a").admin().await.error(400, "another order than `not.like.did.`");
}

#[tokio::test]
async fn a_row_is_in_the_group_of_each_of_its_properties() {
    let app = shop().await;
    let paths = ["/stats/query?by=prop&metrics=events,uv", "/stats/query?by=goal,prop&metrics=events&event=Signup"];
    let [names, with_goals] = stable_answers(&app, paths).await;
    let expected = json!([["plan", 3, 2], ["seats", 1, 1], ["(none)", 0, 3]]);
    assert_eq!(table(&names["rows"], &["prop", "events", "uv"]), expected);
    let expected = json!([["Also", "plan", 2], ["Joined", "plan", 2], ["Also", "seats", 1], ["Joined", "seats", 1]]);
    assert_eq!(table(&with_goals["rows"], &["goal", "prop", "events"]), expected);
}

#[tokio::test]
async fn a_public_site_tells_nothing_of_its_properties() {
    let app = shop().await;
    let funnel = "funnel?stage=page:/*&stage=goal:Joined";
    app.get(&format!("/stats/{funnel}&did.event=Upgrade")).await.ok();
    for question in ["query?by=prop", "query?not.did.prop=plan", &format!("{funnel}&did.prop.plan=pro")] {
        app.get(&format!("/stats/{question}")).await.error(401, "never public");
    }
}
