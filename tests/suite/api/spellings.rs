//! Spellings that are one page, one article, one referrer or one UTM value.

use serde_json::json;

use super::answers::{table, top, views};
use crate::harness::TestApp;

async fn send(app: &TestApp, urls: &[&str]) {
    app.send("/hits", urls.iter().map(|url| json!({"url": url}))).await;
}

#[tokio::test]
async fn a_session_id_is_no_part_of_a_page() {
    let app = TestApp::start().await;
    let urls = [
        "/cart.jsp",
        "/cart.jsp;jsessionid=1A2B3C",
        "https://example.com/cart.jsp;JSESSIONID=4D5E6F.node1?step=2",
        "/cart.jsp%3Bjsessionid%3D7A8B",
        "/(S(lit3py55t21z5v55vlm25s55))/cart.jsp",
        "/;jsessionid=1A2B3C",
        "/index.html;jsessionid=1A2B3C",
        "/shoes;phpsessid=9f8e/red;size=9",
        "/a;b",
    ];
    send(&app, &urls).await;
    assert_eq!(top(&app, "page").await, json!({"/cart.jsp": 5, "/": 2, "/shoes/red;size=9": 1, "/a;b": 1}));
}

#[tokio::test]
async fn unicode_forms_and_the_case_of_escapes_make_no_other_page_or_campaign() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"keep_params": ["q"], "hash_routes": true})).await;
    let urls = [
        "/caf%C3%A9?utm_campaign=%C3%A9t%C3%A9",
        "/cafe%CC%81?utm_campaign=e%CC%81te%CC%81",
        "/%D6%D0%CE%C4",
        "/%d6%d0%ce%c4",
        "/?q=한#/한",
        "/?q=\u{1112}\u{1161}\u{11ab}#/\u{1112}\u{1161}\u{11ab}",
    ];
    send(&app, &urls).await;
    assert_eq!(top(&app, "page").await, json!({"/café": 2, "/%D6%D0%CE%C4": 2, "/?q=한#/한": 2}));
    assert_eq!(top(&app, "utm_campaign").await, json!({"été": 2}));
}

#[tokio::test]
async fn a_second_byte_that_is_a_letter_makes_no_other_page_whether_escaped_or_not() {
    let app = TestApp::start().await;
    send(&app, &["/%C8A", "/%C8%41", "/%c8%41", "/a%2541/%C8%7c", "/a%2541/%C8|", "/%C8%2F", "/%C8%%41%41"]).await;
    assert_eq!(top(&app, "page").await, json!({"/%C8A": 3, "/a%41/%C8|": 2, "/%C8%2F": 1, "/%C8%%41%41": 1}));
    assert_eq!(app.read("/stats/daily?page=/%25C8%2541").await["total"]["pv"], 3);
    assert_eq!(app.read("/stats/query?page=/%25c8%2541").await["total"]["pv"], 3);
}

#[tokio::test]
async fn every_route_takes_every_spelling_of_an_article() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"busuanzi": true})).await;
    for (id, spellings) in [
        ("café", ["cafe%CC%81", "caf%C3%A9"]),
        ("%D6%D0", ["%d6%d0", "%D6%D0"]),
        ("shop", ["shop/;jsessionid=1A2B", "(S(lit3py55t21z))/shop"]),
    ] {
        let [one, other] = spellings;
        let base = app.put(&format!("/admin/articles/{one}")).admin().json(json!({"base": {"views": 10}}));
        assert_eq!(base.await.ok()["article_id"], id);
        for spelling in spellings {
            assert_eq!(app.post(&format!("/view/{spelling}")).await.ok()["article_id"], id);
            let page = format!("https://example.com/{spelling}/");
            app.get("/busuanzi?jsonpCallback=f").header("Referer", &page).await.assert_status(200);
        }
        let list = app.get(&format!("/views?id={one}&id={other}")).await.ok();
        assert_eq!(table(&list["articles"], &["article_id", "views", "pv"]), json!([[id, 11, 14], [id, 11, 14]]));
        assert!(app.get(&format!("/badge/{one}")).await.text().contains(">11<"));
        app.delete(&format!("/admin/articles/{one}")).admin().await.assert_status(204);
        assert_eq!(views(&app, other).await, json!([0, 0]));
    }
}

#[tokio::test]
async fn an_id_is_taken_if_it_fits_as_sent_or_as_stored() {
    let app = TestApp::start().await;
    let view = |id: String| app.post(&format!("/view/{id}"));
    assert_eq!(view("e\u{301}".repeat(256)).await.ok()["article_id"], "é".repeat(256));
    view("e\u{301}".repeat(257)).await.error(400, "512");
    // Form C writes this letter as two characters.
    let answer = view("\u{95b}".repeat(170)).await.outcome("counted");
    assert_eq!(answer["article_id"], "\u{91c}\u{93c}".repeat(85));
}

#[tokio::test]
async fn a_hash_routes_query_has_campaigns_and_kept_parameters() {
    let app = TestApp::start().await;
    let urls = [
        "https://app.example/#/item?utm_source=mail&id=3",
        "/?utm_source=feed#/item?id=4&utm_source=mail&utm_medium=rss",
        "/?id=1#/item?id=3",
        "/#/?id=5",
    ];
    app.put_site("default", json!({"keep_params": ["id"], "hash_routes": true})).await;
    send(&app, &urls).await;
    let pages = json!({"/#/item?id=3": 1, "/#/item?id=4": 1, "/?id=1#/item?id=3": 1, "/?id=5": 1});
    assert_eq!(top(&app, "page").await, pages);
    assert_eq!(top(&app, "utm_source").await, json!({"mail": 1, "feed": 1}));
    assert_eq!(top(&app, "utm_medium").await, json!({"rss": 1}));

    app.set_time("2025-06-19T12:00:00Z");
    app.put_site("default", json!({"hash_routes": false})).await;
    send(&app, &urls).await;
    assert_eq!(top(&app, "page").await, json!({"/?id=3": 1, "/?id=4": 1, "/?id=1": 1, "/?id=5": 1}));
    assert_eq!(top(&app, "utm_source").await, json!({"mail": 1, "feed": 1}));
}

#[tokio::test]
async fn a_referrer_is_shown_as_people_write_it() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["münchen.example"]})).await;
    let referrers = [
        "https://xn--bcher-kva.example/",
        "https://WWW.XN--BCHER-KVA.example/a",
        "https://bücher.example/",
        "https://xn--e1afmkfd.xn--p1ai/",
        "https://xn--0.example/",
        "https://xn--mnchen-3ya.example/",
    ];
    app.send("/hits", referrers.map(|referrer| json!({"referrer": referrer}))).await;
    assert_eq!(top(&app, "referrer").await, json!({"bücher.example": 3, "пример.рф": 1, "xn--0.example": 1}));
}
