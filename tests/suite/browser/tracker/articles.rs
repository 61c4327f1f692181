//! Articles' totals in a page.

use serde_json::json;

use super::{PROXIED_TRACKER, site_of, site_with};
use crate::browser::launch::Engine;
use crate::browser::top_becomes;

in_both_browsers!(a_reused_element_never_shows_another_articles_number);

async fn a_reused_element_never_shows_another_articles_number(engine: Engine) {
    let (app, blog, browser) = site_of(engine, &format!("{PROXIED_TRACKER}<b data-hitmeter-article=late></b>")).await;
    for (article, views) in [("late", 10), ("prompt", 20), ("bare", 30), ("next", 40)] {
        app.set_base(article, views, views).await;
    }
    let become_article =
        async |id: &str| browser.run(&format!("document.querySelector('b').dataset.hitmeterArticle = '{id}'")).await;
    blog.line.delay("view/late");
    browser.open(&blog.url("/bare")).await;
    blog.line.has_seen("view/late").await;
    become_article("prompt").await;
    browser.sees("b", &["21"]).await;
    blog.line.mend();
    browser
        .until("performance.getEntriesByType('resource').some(({name}) => name.endsWith('view/late'))", json!(true))
        .await;
    assert_eq!(browser.run("return document.querySelector('b').textContent").await, "21");

    blog.line.fail("view/failing");
    become_article("failing").await;
    browser.sees("b", &["…"]).await;

    become_article("").await;
    browser.sees("b", &["31"]).await;
    blog.line.delay("view/next");
    browser.run("history.pushState(null, '', '/next/')").await;
    browser.sees("b", &["…"]).await;
    blog.line.mend();
    browser.sees("b", &["41"]).await;
    top_becomes(&app, "article", json!({"late": 1, "prompt": 1, "bare": 1, "next": 1})).await;
    browser.assert_no_errors().await;
}

#[tokio::test]
async fn a_long_list_is_split_to_fit_a_proxy_and_a_bad_id_costs_only_itself() {
    let title = |number: usize| format!("文章/{}{number}", "很长的标题".repeat(5));
    let links: String =
        (0..60).map(|number| format!("<a href=/{}/><b data-hitmeter-views>?</b></a>", title(number))).collect();
    let short: String = (0..250).map(|number| format!("<i data-hitmeter-views={number}>?</i>")).collect();
    let bad =
        format!("<u data-hitmeter-views={}>?</u><u data-hitmeter-views={}>?</u>", "x".repeat(513), "y".repeat(9000));
    let (app, blog, browser) = site_of(Engine::Chromium, &format!("{PROXIED_TRACKER}{links}{bad}{short}")).await;
    app.set_base(&title(59), 5, 5).await;
    browser.open(&blog.url("/")).await;
    browser.sees("b", &[["0"; 59].as_slice(), &["5"]].concat()).await;
    browser.sees("i", &["0"; 250]).await;
    browser.sees("u", &["?", "?"]).await;
    assert!(blog.line.count("/views") < 30, "{} requests", blog.line.count("/views"));
}

#[tokio::test]
async fn each_way_to_address_an_article_gives_its_own_number() {
    let links = ["/?p=1", "/?p=2&sort=a", "/index.php?page_id=3", "/#/post/1", "/#/post/2/?from=list"];
    let list = links.map(|link| format!("<a href='{link}'><i data-hitmeter-views></i></a>")).concat();
    let encoded = "<i data-hitmeter-views='p/%E4%BD%A0%E5%A5%BD'></i>";
    let (app, blog, browser) = site_with(&format!("<b data-hitmeter-article></b>{list}{encoded}")).await;
    let ids = ["%3Fp=1", "%3Fp=2", "index.php%3Fpage_id=3", "%23/post/1", "%23/post/2", "p/你好"];
    for (id, views) in ids.into_iter().zip([10, 20, 30, 40, 50, 60]) {
        app.set_base(id, views, views).await;
    }
    browser.open(&blog.url("/")).await;
    browser.sees("i", &["10", "20", "30", "40", "50", "60"]).await;
    for (link, views) in links.into_iter().zip(["11", "21", "31", "41", "51"]) {
        browser.open(&blog.url(link)).await;
        browser.sees("b", &[views]).await;
    }
}

#[tokio::test]
async fn a_list_page_gets_its_counts_in_one_request_and_counts_no_article() {
    let (app, blog, browser) = site_with(
        r#"<b data-hitmeter-views="c++ & 100%?"></b> <b data-hitmeter-views="unseen"></b>
           <a href="/p/你好/index.html"><b data-hitmeter-views></b></a>
           <a href="/p/a+b&c?from=list"><b data-hitmeter-views></b></a>"#,
    )
    .await;
    app.set_base("c%2B%2B%20%26%20100%25%3F", 7, 7).await;
    app.set_base("p/你好", 8, 8).await;
    app.set_base("p/a+b&c", 9, 9).await;
    browser.open(&blog.url("/")).await;
    browser.sees("b", &["7", "0", "8", "9"]).await;
    browser.until("asked.toSorted()", json!(["/hit", "/views"])).await;
    top_becomes(&app, "article", json!({})).await;
}

#[tokio::test]
async fn an_article_that_a_single_page_app_renders_later_counts_once() {
    let (app, blog, browser) = site_with("<main><b data-hitmeter-article></b></main>").await;
    app.set_base("second", 10, 10).await;
    app.set_base("third", 20, 20).await;
    browser.open(&blog.url("/first")).await;
    browser.sees("b", &["1"]).await;

    // The old article is still on the page while the next page loads.
    browser
        .run(
            "history.pushState(null, '', '/about');
             document.body.insertAdjacentHTML('beforeend', '<i data-hitmeter-views=third></i>');
             return new Promise((done) => setTimeout(() => done(document.querySelector('b').remove()), 100))",
        )
        .await;
    browser.sees("i", &["20"]).await;

    let article = "<b data-hitmeter-article></b><b data-hitmeter-article=second></b>";
    let render = format!("document.body.innerHTML = '{article}'");
    browser.run(&format!("history.pushState(null, '', '/second'); {render}")).await;
    browser.sees("b", &["11", "11"]).await;

    browser.run("document.querySelector('b').dataset.hitmeterArticle = 'third'").await;
    browser.sees("b", &["21", "11"]).await;
    top_becomes(&app, "article", json!({"first": 1, "second": 1, "third": 1})).await;
}

#[tokio::test]
async fn totals_that_need_a_key_leave_their_elements_as_they_are() {
    let page = format!("{PROXIED_TRACKER}<b data-hitmeter-article=a>?</b><b data-hitmeter-views=b>?</b>");
    let (app, blog, browser) = site_of(Engine::Chromium, &page).await;
    app.set_base("b", 7, 7).await;
    let refused = "performance.getEntriesByType('resource').filter((entry) => entry.responseStatus === 401)";
    let refused_views = format!("{refused}.filter(({{name}}) => name.includes('/view')).length");
    for (open_totals, refusals, texts) in [(false, 2, ["?", "?"]), (true, 1, ["?", "7"])] {
        app.put_site("default", json!({"require_key": true, "open_totals": open_totals})).await;
        browser.open(&blog.url("/")).await;
        browser.until(&refused_views, json!(refusals)).await;
        browser.sees("b", &texts).await;
    }
    browser.assert_no_errors().await;
}
