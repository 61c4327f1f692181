//! A real vue-router app, whose routes redirect.

use serde_json::json;

use super::PROXIED_TRACKER;
use crate::browser::blog::Blog;
use crate::browser::driver::Browser;
use crate::browser::launch::Engine;
use crate::browser::{package_file, top_becomes};
use crate::harness::TestApp;

/// `/home` loads late, as a lazy route does, and `/private` is turned away by a guard.
const APP: &str = r#"<div id=app></div>
<script defer src=/vue.js></script><script defer src=/router.js></script>
<script type=module>
  const page = (name) => ({template: `<h1>${name}</h1>`});
  const lazy = () => new Promise((loaded) => setTimeout(loaded, 400, page("Home")));
  const post = {template: "<h1>Post {{ $route.params.id }}</h1><b data-hitmeter-article></b>"};
  const router = VueRouter.createRouter({history: VueRouter.HISTORY(), routes: [
    {path: "/old", redirect: "/home"},
    {path: "/home", component: lazy},
    {path: "/private", component: page("Private"), beforeEnter: () => "/login"},
    {path: "/login", component: page("Login")},
    {path: "/post/:id", component: post},
  ]});
  const links = ["/old", "/post/1", "/post/2"].map((to, index) => `<router-link id="to${index}" to="${to}">Go</router-link>`);
  Vue.createApp({template: links.join("") + "<router-view/>"}).use(router).mount('#app');
</script>"#;

in_both_browsers!(a_redirect_is_one_view_in_history_mode, a_redirect_is_one_view_in_hash_mode);

async fn a_redirect_is_one_view_in_history_mode(engine: Engine) {
    follow_redirects(engine, "createWebHistory", "").await;
}

async fn a_redirect_is_one_view_in_hash_mode(engine: Engine) {
    follow_redirects(engine, "createWebHashHistory", "/#").await;
}

async fn follow_redirects(engine: Engine, history: &str, prefix: &str) {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hash_routes": true})).await;
    app.put(&format!("/admin/articles/{}/post/2", prefix.replace('#', "%23")))
        .admin()
        .json(json!({"base": {"views": 20}}))
        .await
        .ok();
    let [vue, router] = ["vue/dist/vue.global.prod.js", "vue-router/dist/vue-router.global.prod.js"].map(package_file);
    let page = format!("{PROXIED_TRACKER}{}", APP.replace("HISTORY", history));
    let blog = Blog::start(&app, &[("/vue.js", &vue), ("/router.js", &router), ("*", &page)]).await;
    let browser = Browser::of(engine).await;
    let pages_become = async |pages: &[(&str, u64)]| {
        top_becomes(&app, "page", pages.iter().map(|(page, views)| (format!("{prefix}{page}"), *views)).collect())
            .await;
    };

    browser.open(&blog.url(&format!("{prefix}/old?utm_source=letter"))).await;
    browser.sees("h1", &["Home"]).await;
    pages_become(&[("/home", 1)]).await;
    // In hash mode this is a typed address within the running app.
    browser.open(&blog.url(&format!("{prefix}/private"))).await;
    browser.sees("h1", &["Login"]).await;
    pages_become(&[("/home", 1), ("/login", 1)]).await;
    browser.click("#to0").await;
    browser.sees("h1", &["Home"]).await;

    browser.click("#to1").await;
    browser.sees("h1, b", &["Post 1", "1"]).await;
    browser.click("#to2").await;
    browser.sees("h1, b", &["Post 2", "21"]).await;
    pages_become(&[("/home", 2), ("/login", 1), ("/post/1", 1), ("/post/2", 1)]).await;
    top_becomes(&app, "utm_source", json!({"letter": 1})).await;
    browser.assert_no_errors().await;
}
