//! `/script.js` and `/extras.js` on somebody's site.

mod articles;
mod events;
mod routers;
mod unseen;
mod views;

use serde_json::json;

use super::blog::Blog;
use super::driver::Browser;
use super::launch::Engine;
use crate::harness::TestApp;

const MANUAL: &str = include_str!("../../../../docs/tracker.md");
/// The line of release 0.1.0, which sites still have.
const TRACKER: &str = r#"<script defer src="HITMETER/script.js"></script>"#;
/// On the site's own origin, through a line that can be slow.
const PROXIED_TRACKER: &str = r#"<script async src="/analytics/script.js"></script>"#;

/// A site whose every page is this.
async fn site_of(engine: Engine, page: &str) -> (TestApp, Blog, Browser) {
    let app = TestApp::start().await;
    let blog = Blog::start(&app, &[("*", page)]).await;
    (app, blog, Browser::of(engine).await)
}

/// A site whose every page is the tracker and `body`.
async fn site_with(body: &str) -> (TestApp, Blog, Browser) {
    site_of(Engine::Chromium, &format!("{TRACKER}{body}")).await
}

/// The first block of HTML in a text that has `mark`, pointing at the site's own proxy.
fn documented(text: &str, mark: &str) -> String {
    let mut blocks = text.split("```html\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains(mark)).expect(mark).replace("https://stats.example.com", "/analytics")
}

async fn set_base(app: &TestApp, article: &str, views: u64) {
    let base = json!({"base": {"views": views, "pv": views}});
    let path = format!("/admin/articles/{article}");
    app.put(&path).admin().json(base).await.ok();
}
