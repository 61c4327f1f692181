//! What release 0.1.0 stored under a spelling that has another name today.
//!
//! Events are counted under plain stand-ins, which are then replaced in both stores.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::sample::mark_as_not_upgraded;
use crate::api::answers::{stable_answers, table, views};
use crate::cli::command::Hitmeter;
use crate::harness::{NOW, TestApp, eventually, time};

const OLD_SPELLINGS: [(&str, &str); 4] =
    [("ACUTE", "e\u{301}"), ("SESSION", ";jsessionid="), ("GBK", "%d6%d0"), ("punycode", "xn--bcher-kva")];

const REPLACE_IN_REDIS: &str = "
    local function respelt(text) return (text:gsub(ARGV[1], function() return ARGV[2] end)) end
    for _, key in ipairs(redis.call('KEYS', '*')) do
      for _, field in ipairs(redis.call('TYPE', key).ok == 'hash' and redis.call('HKEYS', key) or {}) do
        if respelt(field) ~= field then
          redis.call('HSET', key, respelt(field), redis.call('HGET', key, field))
          redis.call('HDEL', key, field)
        end
      end
      redis.call('RENAME', key, respelt(key))
    end";

async fn sql(app: &TestApp, statements: &str) {
    let mut connection = PgConnection::connect(app.database_url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
}

async fn put_old_spellings(app: &TestApp) {
    for (stand_in, old) in OLD_SPELLINGS {
        let tallies = format!("UPDATE tallies SET key = replace(key, '{stand_in}', '{old}')");
        sql(app, &format!("{tallies}; UPDATE articles SET article = replace(article, '{stand_in}', '{old}')")).await;
        app.redis().command(&["EVAL", REPLACE_IN_REDIS, "0", stand_in, old]).await;
        let aliases =
            "UPDATE aliases SET name = replace(name, 'STAND_IN', 'OLD'), article = replace(article, 'STAND_IN', 'OLD')";
        sql(app, &aliases.replace("OLD", old).replace("STAND_IN", stand_in)).await;
    }
    mark_as_not_upgraded(app).await;
}

async fn list(app: &TestApp, path: &str, figures: [&str; 2]) -> Value {
    table(&app.read(&format!("/stats/top/{path}")).await["rows"], &["value", figures[0], figures[1]])
}

async fn view(app: &TestApp, article: &str, reader: &str) {
    app.post(&format!("/view/{article}?visitor={reader}")).admin().await.outcome("counted");
}

/// Under two spellings, `café` gets bases of 110 and 220, and 6 views by 4 daily readers: those of
/// May are folded, and June's are partly saved.
async fn article_with_two_spellings() -> TestApp {
    let app = TestApp::builder().at("2025-05-31T12:00:00Z").start().await;
    app.set_base("cafACUTE", 100, 200).await;
    app.set_base("café", 10, 20).await;
    for (article, reader) in [("cafACUTE", "ann"), ("cafACUTE", "bob"), ("café", "ann")] {
        view(&app, article, reader).await;
    }
    app.set_time(NOW);
    view(&app, "cafACUTE", "ann").await;
    app.run_job("reconcile").await;
    view(&app, "cafACUTE", "cat").await;
    view(&app, "café", "cat").await;
    app
}

async fn assert_one_article(app: &TestApp) {
    for spelling in ["caf%C3%A9", "cafe%CC%81"] {
        assert_eq!(views(app, spelling).await, json!([114, 226]));
    }
    for range in ["from=2025-05-01&to=2025-06-30", "from=2025-05-31&to=2025-06-18"] {
        assert_eq!(list(app, &format!("article?{range}"), ["views", "pv"]).await, json!([["café", 4, 6]]));
    }
}

#[tokio::test]
async fn an_articles_spellings_add_up_from_the_first_start_on() {
    let mut app = article_with_two_spellings().await;
    for (article, views) in [("shopSESSION1", 1), ("shop/SESSION2", 2), ("GBK", 7)] {
        app.set_base(article, views, views).await;
    }
    app.stop().await;
    put_old_spellings(&app).await;
    for _ in 0..2 {
        app.restart().await;
        assert_one_article(&app).await;
        assert_eq!(views(&app, "shop").await, json!([3, 3]));
        assert_eq!(views(&app, "%D6%D0").await, json!([7, 7]));
    }
    stable_answers(&app, ["/view/café"]).await;
    view(&app, "café", "ann").await;
    assert_eq!(views(&app, "café").await, json!([114, 227]));
}

#[tokio::test]
async fn top_lists_keep_what_was_counted_under_old_names() {
    let mut app = TestApp::start().await;
    let hit = |visitor: &str, at: &str, word: &str, host: &str| {
        let url = format!("/{word}?utm_source={word}&utm_medium={word}&utm_campaign={word}");
        json!({"visitor": visitor, "at": at, "url": url, "referrer": format!("https://{host}.example/")})
    };
    let may = "2025-05-01T00:00:00Z";
    app.send("/hits", [hit("ann", may, "cafACUTE", "punycode"), hit("ann", may, "café", "bücher")]).await;
    // More names than are moved at once.
    app.send("/hits", (0..600).map(|n| json!({"url": format!("/cartSESSION{n}"), "visitor": n % 3}))).await;
    app.send("/hits", [hit("bob", NOW, "cafACUTE", "punycode")]).await;
    // The stand-ins cannot be replaced in a journal, and release 0.1.0 wrote none.
    app.run_job("persist").await;
    app.stop().await;
    put_old_spellings(&app).await;
    app.restart().await;

    for range in ["from=2025-05-01&to=2025-06-30", "from=2025-05-01&to=2025-06-18"] {
        let rows = async |dimension| list(&app, &format!("{dimension}?{range}"), ["pv", "uv"]).await;
        assert_eq!(rows("page").await, json!([["/cart", 600, 3], ["/café", 3, 2]]));
        assert_eq!(rows("referrer").await, json!([["bücher.example", 3, 2]]));
        for dimension in ["utm_source", "utm_medium", "utm_campaign"] {
            assert_eq!(rows(dimension).await, json!([["café", 3, 2]]));
        }
    }
    assert_eq!(list(&app, "page?date=2025-05-01", ["pv", "uv"]).await, json!([["/café", 2, 1]]));
}

#[tokio::test]
async fn old_names_are_moved_whole_however_often_that_is_stopped() {
    let mut app = article_with_two_spellings().await;
    // Leaves a running total behind, which the move makes wrong.
    views(&app, "café").await;
    app.stop().await;
    put_old_spellings(&app).await;
    sql(&app, "CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'stopped'; END $$").await;
    // A day after its month has moved; the lifetime after all the months; the base after all the tallies.
    for (table, condition) in [("tallies", "old.step = 5"), ("tallies", "old.step = 8"), ("articles", "true")] {
        let trigger = format!("AFTER DELETE ON {table} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION stop()");
        sql(&app, &format!("CREATE TRIGGER stop {trigger}")).await;
        // A command moves them first, as a start does, and tells of a failure.
        Hitmeter::beside(&app, "article import -")
            .input("article_id,views\nother,1\n")
            .run()
            .await
            .fails()
            .says("stopped");
        sql(&app, &format!("DROP TRIGGER stop ON {table}")).await;
    }
    app.restart().await;
    assert_one_article(&app).await;
}

#[tokio::test]
async fn an_import_before_the_first_start_replaces_a_base_under_an_old_name() {
    let mut app = TestApp::start().await;
    app.set_base("cafACUTE", 100, 200).await;
    app.stop().await;
    put_old_spellings(&app).await;
    let file = "article_id,views,pv\ncafe\u{301},100,200\n";
    Hitmeter::beside(&app, "article import -").input(file).run().await.succeeds();
    app.restart().await;
    assert_eq!(views(&app, "café").await, json!([100, 200]));
}

/// Stops the app, and leaves it a spool file of release 0.1.0 with a view of `café` in its old spelling.
async fn spool_an_old_view(app: &mut TestApp) {
    app.stop().await;
    let mut database = PgConnection::connect(app.database_url()).await.unwrap();
    let installation: String =
        sqlx::query_scalar("SELECT id FROM installation").fetch_one(&mut database).await.unwrap();

    // Postcard writes a struct as the tuple of its fields, and a variant as its position.
    let now = time(NOW).timestamp();
    let (articles, views_channel, counted, today) = ((5i16, 5u8), 1u8, 0u8, now - now % 86_400);
    let touch = (articles, today, "cafe\u{301}", 1u32, None::<()>);
    let event = (views_channel, today, counted, None::<()>, 7u64, 0u64, vec![touch]);
    let batch = postcard::to_stdvec(&(1i32, (uuid::Uuid::new_v4(), 1i64), now, vec![event])).unwrap();
    let length = (batch.len() as u32).to_le_bytes();
    let checks = [crc32fast::hash(&length), crc32fast::hash(&batch)].map(u32::to_le_bytes);
    let file = [&b"HMSPOOL\x01"[..], &length, checks.as_flattened(), &batch].concat();
    std::fs::write(app.data_dir().join(format!("spool/{installation}-1-old.spool")), file).unwrap();
}

#[tokio::test]
async fn an_article_that_was_deleted_under_its_old_name_is_not_brought_back_under_todays() {
    let mut app = TestApp::start().await;
    view(&app, "other", "ann").await;
    spool_an_old_view(&mut app).await;
    sql(&app, "INSERT INTO deleted_articles VALUES (1, 4e15, 'cafe\u{301}')").await;
    mark_as_not_upgraded(&app).await;
    app.restart().await;
    app.replayed().await;
    assert_eq!(views(&app, "caf%C3%A9").await, json!([0, 0]));
}

#[tokio::test]
async fn a_view_in_a_spool_file_of_release_one_counts_under_todays_name() {
    let mut app = TestApp::start().await;
    spool_an_old_view(&mut app).await;
    app.restart().await;
    eventually("the spool is replayed", async || app.get("/readyz").await.ok()["spool"] == "empty").await;
    assert_eq!(views(&app, "caf%C3%A9").await, json!([1, 1]));
}

#[tokio::test]
async fn merged_articles_stay_merged_under_todays_names() {
    let mut app = TestApp::start().await;
    for (from, into) in [("first", "cafACUTE"), ("thACUTE", "second")] {
        view(&app, from, "ann").await;
        app.merge_articles(from, into).await;
    }
    app.stop().await;
    put_old_spellings(&app).await;
    app.restart().await;
    for (alias, article) in [("first", "café"), ("thé", "second")] {
        view(&app, alias, "bob").await;
        app.run_job("persist").await;
        assert_eq!(views(&app, article).await, json!([2, 2]), "{article}");
    }
}

#[tokio::test]
async fn a_running_server_finishes_an_upgrade_that_a_restore_has_left_and_answers_no_read_before() {
    let app = article_with_two_spellings().await;
    app.run_job("persist").await;
    let mut blocker = PgConnection::connect(app.database_url()).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK detail").execute(&mut blocker).await.unwrap();
    put_old_spellings(&app).await;
    let top = || app.get("/stats/top/article").admin();
    eventually("reads are refused", async || top().await.status == 503).await;
    blocker.close().await.unwrap();
    eventually("reads are answered", async || top().await.status == 200).await;
    assert_one_article(&app).await;
}

#[tokio::test]
async fn an_old_export_is_imported_under_todays_names() {
    let app = TestApp::start().await;
    app.send("/hits", [json!({"url": "/cafACUTE", "visitor": "ann"}), json!({"url": "/café", "visitor": "ann"})]).await;
    app.run_job("persist").await;
    sql(&app, "UPDATE tallies SET key = replace(key, 'ACUTE', 'e\u{301}')").await;
    Hitmeter::beside(&app, "export old").run().await.succeeds();
    let path = app.data_dir().join("old/site.json");
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    manifest["hitmeter_export"] = 1.into();
    std::fs::write(path, manifest.to_string()).unwrap();

    Hitmeter::beside(&app, "import --from hitmeter --site moved old").run().await.succeeds();
    assert_eq!(list(&app, "page?site=moved", ["pv", "uv"]).await, json!([["/café", 2, 1]]));
}
