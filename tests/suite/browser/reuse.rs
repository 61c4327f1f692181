//! Tests share browsers, so a reset must leave nothing behind.

use serde_json::json;

use super::blog::Blog;
use super::driver::Browser;
use super::launch::Engine;
use crate::harness::TestApp;

const STATE: &str = "return [localStorage.length, sessionStorage.length, document.cookie, history.length, innerWidth]";

in_both_browsers!(a_reset_browser_is_as_good_as_new);

async fn a_reset_browser_is_as_good_as_new(engine: Engine) {
    let blog = Blog::start(&TestApp::start().await, &[("*", "")]).await;
    let browser = Browser::of(engine).await;
    browser.open(&blog.url("/")).await;
    let new = browser.run(STATE).await;
    assert_eq!(new.as_array().unwrap()[..3], [json!(0), json!(0), json!("")]);

    browser.run("localStorage.a = sessionStorage.a = 1; document.cookie = 'a=1'; history.pushState(0, '', '/a')").await;
    browser.run("document.body.append(Object.assign(document.createElement('script'), {text: 'throw 1'}))").await;
    browser.be_a_phone().await;
    browser.session().reset().await;
    browser.open(&blog.url("/")).await;
    assert_eq!(browser.run(STATE).await, new);
    browser.assert_no_errors().await;
}
