//! `ignore_ips` and `ignore_pages`.

use serde_json::json;

use crate::api::answers::{fields, top, views};
use crate::cli::command::Hitmeter;
use crate::cli::logs::{self, DAY, line, view};
use crate::harness::{BROWSER, TestApp};

#[tokio::test]
async fn ignored_addresses_and_pages_count_on_no_route() {
    let app = TestApp::start().await;
    let ignore_ips = json!(["198.51.100.0/24", "2001:db8::1"]);
    let settings =
        json!({"busuanzi": true, "ignore_ips": ignore_ips, "ignore_pages": ["/admin/*", "https://example.com/café/"]});
    let shown = app.put_site("default", settings).await;
    assert_eq!(fields(&shown, &["ignore_ips", "ignore_pages"]), json!([ignore_ips, ["/admin/*", "/café"]]));
    for route in ["/hit?", "/event?name=a&"] {
        for address in ["198.51.100.9", "::ffff:198.51.100.9", "2001:db8::1"] {
            app.post(route).client(address).await.outcome("ignored");
            app.post(&format!("{route}ip={address}")).admin().await.outcome("ignored");
        }
        for page in ["/admin/a/b", "/admin/", "/caf%25C3%25A9/index.html"] {
            app.post(&format!("{route}url={page}")).await.outcome("ignored");
        }
        app.post(&format!("{route}url=/administrator")).client("2001:db8::2").await.outcome("counted");
    }
    app.post("/view/a").client("198.51.100.9").await.outcome("ignored");
    app.post("/view/admin/a").await.outcome("ignored");
    app.get("/busuanzi?jsonpCallback=show&url=/admin/a").await.assert_status(200);

    assert_eq!(top(&app, "page").await, json!({"/administrator": 1}));
    assert_eq!(views(&app, "admin/a").await, json!([0, 0]));
    let intake = app.read("/stats/intake").await;
    assert_eq!(fields(&intake, &["hits/ignored", "events/ignored", "views/ignored"]), json!([10, 9, 3]));
    for (setting, entry) in [("ignore_ips", "198.51.100.*"), ("ignore_ips", "10.0.0.0/33"), ("ignore_pages", " ")] {
        app.put("/admin/sites/default").admin().json(json!({setting: [entry]})).await.error(400, setting);
    }
}

#[tokio::test]
async fn an_import_leaves_them_out_too() {
    let app = TestApp::start().await;
    let set = "site set default --ignore-ips 198.51.100.0/24 --ignore-pages /admin/*,/b";
    Hitmeter::beside(&app, set).run().await.succeeds();
    let log = [view("/a"), view("/admin/a"), line("198.51.100.9", "GET /a", 200, BROWSER)].concat();
    logs::import(&app, "", log).await.succeeds().says("1 counted").says("2 ignored by the site's settings");
    assert_eq!(app.read(&format!("/stats/intake?{DAY}")).await["hits"]["ignored"], 2);
}
