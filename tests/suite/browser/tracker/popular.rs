//! The list of the most read articles.

use serde_json::json;

use super::documented;
use crate::api::answers::view_by;
use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::browser::launch::Engine;
use crate::harness::{NOW, TestApp};
use crate::manual::recipes::{BLOG, follow};

const LINKS: &str = "[...document.querySelectorAll('ol a')].map((link) => link.href.replace(location.origin, ''))";

in_both_browsers!(the_recipes_page_lists_the_titles_that_the_blog_knows);

async fn read(app: &TestApp, site: &str, readers_by_article: &[(&str, usize)]) {
    for (article, readers) in readers_by_article {
        app.send(&format!("/views?site={site}"), (0..*readers).map(|n| view_by(&n.to_string(), article, NOW))).await;
    }
}

async fn the_recipes_page_lists_the_titles_that_the_blog_knows(engine: Engine) {
    let app = TestApp::start().await;
    follow(&app, BLOG, &[]).await;
    read(&app, "blog", &[("buy-pills", 9), ("constructor", 8), ("posts/你好", 3), ("post-1842", 2)]).await;
    let titles =
        json!({"/posts/你好/": "<b>Hello</b>", "post-1842": {"title": "Again", "url": "/p/again/"}}).to_string();
    let blog = Blog::start(&app, &[("*", &documented("recipes.md", "popular")), ("/titles.json", &titles)]).await;
    let browser = Browser::of(engine).await;
    browser.open(&blog.url("/about")).await;
    browser.sees("p, li", &["1 views", "<b>Hello</b> 3", "Again 2"]).await;
    browser.until(LINKS, json!(["/posts/%E4%BD%A0%E5%A5%BD", "/p/again/"])).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_made_up_id_stays_text_and_a_path_and_a_closed_list_stays_as_it_is() {
    let app = TestApp::start().await;
    read(
        &app,
        "default",
        &[("javascript:alert(1)", 4), ("\\other.example", 3), ("<img src=x>", 2), ("?p=1", 1), ("/", 1)],
    )
    .await;
    let blog = Blog::start(&app, &[("*", &documented("articles.md", "popular"))]).await;
    let browser = Browser::start().await;
    browser.open(&blog.url("/posts/a/")).await;
    browser
        .until("performance.getEntriesByType('resource').some(({name}) => name.includes('popular?'))", json!(true))
        .await;
    browser.sees("li", &["No views yet"]).await;

    app.put_site("default", json!({"popular": true})).await;
    browser.reload().await;
    browser.sees("li", &["javascript:alert(1) 4", "\\other.example 3", "<img src=x> 2", "/ 1", "?p=1 1"]).await;
    browser
        .until(LINKS, json!(["/javascript:alert(1)", "/%5Cother.example", "/%3Cimg%20src=x%3E", "/", "/?p=1"]))
        .await;
    browser.run("document.body.innerHTML = '<ul data-hitmeter-popular data-hitmeter-limit=1></ul>'").await;
    browser.sees("li", &["javascript:alert(1) 4"]).await;
}
