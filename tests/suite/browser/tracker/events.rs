//! Events from calls, attributes and the second script.

use serde_json::{Value, json};

use super::{PROXIED_TRACKER, documented, site_of};
use crate::api::answers::table;
use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::browser::launch::Engine;
use crate::browser::{becomes, top_becomes};
use crate::harness::TestApp;

in_both_browsers!(
    calls_may_come_before_the_script,
    an_event_on_a_link_survives_leaving,
    the_second_script_counts_what_is_asked_for
);

async fn events_become(app: &TestApp, property: &str, expected: Value) {
    let query = format!("/stats/query?like.event=*&by=event,{property}&metrics=events,value");
    becomes(&query, expected, async || table(&app.read(&query).await["rows"], &["event", property, "events", "value"]))
        .await;
}

async fn calls_may_come_before_the_script(engine: Engine) {
    let calls = "<script>
        window.early = hitmeter.track;
        hitmeter.track('Purchase', {props: {plan: 'pro'}, value: 9.5});
        const loop = {};
        loop.self = loop;
        hitmeter.track('Unsendable', {props: loop});
    </script>";
    let (app, blog, browser) = site_of(engine, &(documented("tracker.md", "queue") + calls)).await;
    blog.line.delay("script.js");
    browser.open(&blog.url("/thanks")).await;
    blog.line.mend();
    events_become(&app, "prop.plan", json!([["Purchase", "pro", 1, 9.5]])).await;
    assert_eq!(browser.run("return asked").await, json!(["/analytics/hit", "/analytics/event"]));

    browser.run("early('Share'); hitmeter.track('Share')").await;
    top_becomes(&app, "event", json!({"Purchase": 1, "Share": 2})).await;
    let funnel = app.read("/stats/funnel?stage=page:/thanks&stage=event:Purchase").await;
    assert_eq!(funnel["stages"][1]["uv"], 1);
    browser.assert_no_errors().await;
}

async fn an_event_on_a_link_survives_leaving(engine: Engine) {
    let elements =
        "<a href=/gone data-hitmeter-event=Buy data-hitmeter-value=19.99 data-hitmeter-prop-plan=pro><i>Buy</i></a>
        <form data-hitmeter-event=Subscribe onsubmit='event.preventDefault()'><input><button>Go</button></form>
        <p data-hitmeter-event=Quiet onclick='event.stopPropagation()'>Text</p>";
    let app = TestApp::start().await;
    let blog = Blog::start(&app, &[("/", &format!("{PROXIED_TRACKER}{elements}")), ("/gone", "Gone")]).await;
    let browser = Browser::of(engine).await;
    // While the view has no answer, the events wait, and only leaving the page sends them.
    blog.line.delay("/hit");
    browser.open(&blog.url("/")).await;
    blog.line.has_seen("/hit").await;
    for selector in ["input", "button", "p", "i"] {
        browser.click(selector).await;
    }
    browser.sees("body", &["Gone"]).await;
    let expected = json!([["Buy", "pro", 1, 19.99], ["Quiet", "(none)", 1, 0], ["Subscribe", "(none)", 1, 0]]);
    events_become(&app, "prop.plan", expected).await;
}

async fn the_second_script_counts_what_is_asked_for(engine: Engine) {
    let app = TestApp::start().await;
    let other = Blog::start(&app, &[("*", "Elsewhere")]).await;
    let outside = other.elsewhere("/watch?v=1");
    let body = format!(
        "<a id=file href='/a.PDF?signature=x' onclick='return false'>File</a> <a id=inner href=#top>Top</a>
         <a id=out href={outside}>Out</a> <form id=letter onsubmit='return false'><button name=id>Send</button></form>"
    );
    let all = format!("{}{body}", documented("tracker.md", "extras.js"));
    let forms_only = format!("<script src=/analytics/extras.js data-track=Forms></script>{PROXIED_TRACKER}{body}");
    let blog = Blog::start(&app, &[("/", &all), ("/forms", &forms_only), ("404", &all)]).await;
    let browser = Browser::of(engine).await;
    for path in ["/", "/forms"] {
        browser.open(&blog.url(path)).await;
        browser.until("hitmeterExtras && asked.length > 0", json!(true)).await;
        for selector in ["#file", "#inner", "button", "#out"] {
            browser.click(selector).await;
        }
        browser.sees("body", &["Elsewhere"]).await;
    }
    browser.open(&blog.url("/absent")).await;
    let expected = json!([
        ["Form: Submission", "(none)", 2, 0],
        ["404", "/absent", 1, 0],
        ["File Download", blog.url("/a.PDF"), 1, 0],
        ["Outbound Link: Click", other.elsewhere("/watch"), 1, 0],
    ]);
    events_become(&app, "prop.url", expected).await;
    assert_eq!(app.read("/stats/query?event=404&by=page").await["rows"][0]["page"], "/absent");
    assert_eq!(app.read("/stats/query?prop.form=letter&metrics=events").await["total"]["events"], 2);
}
