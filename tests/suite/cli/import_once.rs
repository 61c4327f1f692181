//! However often and in whatever state a log is imported, each line counts once.

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::command::{Hitmeter, save};
use super::logs::{DAY, gzip, import, total, utf16, view, views};
use crate::harness::{TestApp, eventually};

/// More lines than an import saves at once.
const LONG: usize = 120_000;

async fn pv(app: &TestApp) -> u64 {
    total(app).await["pv"].as_u64().unwrap()
}

#[tokio::test]
async fn a_log_is_followed_as_it_grows_and_is_rotated_and_gzipped() {
    let app = TestApp::start().await;
    for (name, content, expected) in [
        ("access.log", views(0..1).into_bytes(), 1),
        ("access.log", views(0..5).into(), 5),
        ("access.log", views(0..5).into(), 5),
        ("access.log", views(0..8).into(), 8),
        ("access.log.1.gz", gzip(views(0..8)), 8),
        ("access.log.2", [gzip(views(0..4)), gzip(views(4..9))].concat(), 9),
        ("windows.log", views(0..9).replace('\n', "\r\n").into(), 9),
        ("powershell.log", utf16(&views(0..9)), 9),
        ("access.log", views(9..11).into(), 11),
    ] {
        save(&app, name, content);
        Hitmeter::beside(&app, &format!("import {name}")).run().await.succeeds();
        assert_eq!(pv(&app).await, expected, "{name}");
    }
}

#[tokio::test]
async fn a_last_line_counts_once_wherever_its_writing_had_got_to() {
    let app = TestApp::start().await;
    let last = view("/last").replace('\n', " rt=0.25\n");
    let size = last.find(" 512").unwrap();
    let whole = last.find(" rt=").unwrap();
    for length in [20, size, size + 2, size + 8, whole - 1, whole, whole + 3, last.len()] {
        import(&app, "", views(0..2) + &last[..length]).await.succeeds();
        assert_eq!(pv(&app).await, if length < whole { 2 } else { 3 }, "{}", &last[..length]);
    }
}

#[tokio::test]
async fn an_earlier_copy_of_a_log_adds_nothing() {
    let app = TestApp::start().await;
    import(&app, "", views(0..100)).await.succeeds();
    for lines in [1, 2, 71] {
        import(&app, "", views(0..lines)).await.succeeds().says(&format!("{lines} already imported"));
    }
    import(&app, "", views(0..101)).await.succeeds();
    assert_eq!(pv(&app).await, 101);
}

#[tokio::test]
async fn a_log_that_shares_only_its_first_line_is_another_log() {
    let app = TestApp::start().await;
    for _ in 0..2 {
        import(&app, "", view("/") + &views(0..4)).await.succeeds();
        import(&app, "", view("/") + &views(10..12)).await.succeeds();
        assert_eq!(pv(&app).await, 8);
    }
}

#[tokio::test]
async fn a_log_that_departs_from_an_imported_one_is_refused_with_the_line() {
    let app = TestApp::start().await;
    import(&app, "", views(0..10)).await.succeeds();
    for length in [1, 6, 20] {
        let outcome = import(&app, "", views(0..4) + &views(50..50 + length)).await;
        outcome.fails().says("differs from it at line 5").says("tail -n +5");
    }
    assert_eq!(pv(&app).await, 10);
}

#[tokio::test]
async fn a_cut_off_gzip_counts_what_it_has_and_the_whole_one_adds_the_rest() {
    let app = TestApp::start().await;
    let whole = gzip(views(0..5000));
    import(&app, "", &whole[..whole.len() / 2]).await.fails().says("cannot read past line");
    assert!((1..5000).contains(&pv(&app).await));
    import(&app, "", whole).await.succeeds();
    assert_eq!(pv(&app).await, 5000);
}

#[tokio::test]
async fn a_killed_import_is_finished_by_the_next() {
    let app = TestApp::start().await;
    let log = views(0..LONG);
    let mut child = Hitmeter::beside(&app, "import -").spawn();
    child.stdin.as_mut().unwrap().write_all(log.as_bytes()).await.unwrap();
    eventually("a part is saved", async || pv(&app).await > 0).await;
    child.kill().await.unwrap();
    assert!(pv(&app).await < LONG as u64);
    import(&app, "", log).await.succeeds().says("already imported");
    assert_eq!(pv(&app).await, LONG as u64);
}

#[tokio::test]
async fn imports_of_one_log_at_the_same_time_take_turns() {
    let app = TestApp::start().await;
    let imports = [3000, 5000, 5000, 4000].map(|lines| import(&app, "", views(0..lines)));
    for outcome in join_all(imports).await {
        outcome.succeeds();
    }
    assert_eq!(pv(&app).await, 5000);
}

#[tokio::test]
async fn each_site_has_its_own_progress_and_a_full_purge_forgets_it() {
    let app = TestApp::start().await;
    app.put_site("blog", json!({})).await;
    import(&app, "", views(0..3)).await.succeeds();
    import(&app, "--site blog", views(0..3)).await.succeeds().says("3 counted");
    app.delete("/admin/sites/blog/data").admin().await.assert_status(204);
    import(&app, "--site blog", views(0..3)).await.succeeds().says("3 counted");
    assert_eq!(app.read(&format!("/stats/daily?site=blog&{DAY}")).await["total"]["pv"], 3);
}
