//! How the embedded files are served.

use std::io::Read;

use flate2::read::GzDecoder;
use regex::Regex;

use crate::harness::TestApp;

/// Where the page has its files.
fn folder_of(page: &str) -> String {
    Regex::new("assets/[0-9a-f]+/").unwrap().find(page).expect("a folder with a version").as_str().to_owned()
}

#[tokio::test]
async fn the_tracker_is_at_most_3000_bytes_gzipped() {
    let app = TestApp::start().await;
    let accepted = "gzip, deflate, br";
    let gzipped = app.get("/script.js").header("Accept-Encoding", accepted).await;
    assert_eq!(gzipped.assert_status(200).header("Content-Encoding"), "gzip");
    assert!(gzipped.body.len() <= 3000, "{} bytes", gzipped.body.len());

    let mut script = String::new();
    let mut decoder = GzDecoder::new(&gzipped.body[..]);
    decoder.read_to_string(&mut script).unwrap();
    assert_eq!(script, app.get("/script.js").await.text());
}

#[tokio::test]
async fn the_optional_script_is_served_with_the_licence_of_web_vitals() {
    let app = TestApp::start().await;
    let script = app.get("/extras.js").await.text();
    assert!(script.contains("Copyright 2020 Google LLC") && script.contains("web-vitals.txt"), "{script:.200}");
    assert!(app.get("/web-vitals.txt").await.text().starts_with("Apache License"));
}

#[tokio::test]
async fn each_file_has_its_type_and_is_not_sent_again_while_unchanged() {
    let app = TestApp::start().await;
    let folder = folder_of(&app.get("/").await.text());
    for (path, media_type) in [
        ("/", "text/html"),
        ("/script.js", "text/javascript"),
        ("/extras.js", "text/javascript"),
        ("/popular.js", "text/javascript"),
        ("/busuanzi/2.3/busuanzi.pure.mini.js", "text/javascript"),
        (&format!("/{folder}main.js"), "text/javascript"),
        (&format!("/{folder}base.css"), "text/css"),
        (&format!("/{folder}icon.svg"), "image/svg+xml"),
    ] {
        let file = app.get(path).header("If-None-Match", "\"older\"").await;
        let content_type = file.assert_status(200).header("Content-Type");
        assert_eq!(content_type, format!("{media_type}; charset=utf-8"));
        assert_eq!(file.header("X-Content-Type-Options"), "nosniff");

        let again = app.get(path).header("If-None-Match", file.header("ETag")).await;
        assert!(again.assert_status(304).body.is_empty());
    }
}

#[tokio::test]
async fn the_page_names_the_modules_of_its_first_screen_and_only_they_may_be_kept() {
    let app = TestApp::start().await;
    let page = app.get("/").await;
    assert_eq!(page.header("Cache-Control"), "no-cache");
    let (text, folder) = (page.text(), folder_of(&page.text()));
    for (module, is_preloaded) in [("explore/board.js", true), ("core/zh.js", true), ("reports/map.js", false)] {
        assert_eq!(text.contains(&format!("\"modulepreload\" href=\"{folder}{module}\"")), is_preloaded, "{module}");
        let file = app.get(&format!("/{folder}{module}")).await;
        assert!(file.assert_status(200).header("Cache-Control").contains("immutable"));
    }
}

#[tokio::test]
async fn the_dashboard_may_reach_only_its_own_origin() {
    let app = TestApp::start().await;
    let page = app.get("/").await;
    let policy = page.header("Content-Security-Policy");
    assert!(policy.starts_with("default-src 'none'"), "{policy}");
    for source in policy.split(';').flat_map(|rule| rule.split_whitespace().skip(1)) {
        assert!(["'none'", "'self'", "'script'"].contains(&source), "{policy}");
    }
}

#[tokio::test]
async fn an_unknown_file_is_an_ordinary_404() {
    let app = TestApp::start().await;
    for path in ["/assets/absent.js", "/assets/000000000000/main.js", "/assets/", "/types.d.ts"] {
        app.get(path).await.error(404, "not_found");
    }
}
