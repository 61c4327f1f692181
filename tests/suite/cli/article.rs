//! `hitmeter article import`

use serde_json::json;

use super::command::{Hitmeter, Outcome};
use crate::harness::TestApp;

pub async fn import(app: &TestApp, file: &str) -> Outcome {
    Hitmeter::beside(app, "article import -").input(file).run().await
}

/// `[views, pv]`
pub async fn totals(app: &TestApp, article: &str) -> [u64; 2] {
    let answer = app.read(&format!("/view/{article}")).await;
    ["views", "pv"].map(|field| answer[field].as_u64().unwrap())
}

#[tokio::test]
async fn totals_add_to_live_views_and_a_repeat_replaces_them() {
    let app = TestApp::start().await;
    app.post("/view/a").await.outcome("counted");
    for _ in 0..2 {
        import(&app, "article_id,views,pv\na,1200,3000\nb,5,\n")
            .await
            .succeeds()
            .says("2 articles")
            .says("line 3, an empty number");
        assert_eq!(totals(&app, "a").await, [1201, 3001]);
        assert_eq!(totals(&app, "b").await, [5, 5]);
    }
    import(&app, "article_id,title,views\na,A,10\n").await.succeeds().says(r#""views" as views, and left out "title""#);
    assert_eq!(totals(&app, "a").await, [11, 3001]);
    assert_eq!(totals(&app, "b").await, [5, 5]);
}

#[tokio::test]
async fn other_counters_exports_are_read_as_they_are() {
    let app = TestApp::start().await;
    for (number, file) in [
        "\u{feff}# Pages\r\n\r\nPage path;Unique visitors;Pageviews\r\n/p/ID;1.200;3.000\r\n;;\r\nTotal;1.200;3.000",
        "page_pv\tURL\ttitle\tuv\n3,000\thttps://example.com/p/ID/\tHello\t1,200\n",
        "slug,views,pv\np/ID,1200.0,3 000\n",
        "Page path and screen class,Views,Active users\n/p/ID/,3000,1200\n",
        "url,views,pv\nexample.com/p/ID/,1200,3000\n",
        "path,views,pv\n%70/ID/index.html,1200,3000\n",
    ]
    .into_iter()
    .enumerate()
    {
        import(&app, &file.replace("ID", &number.to_string())).await.succeeds().says("1 article");
        assert_eq!(totals(&app, &format!("p/{number}")).await, [1200, 3000], "{file}");
    }
}

#[tokio::test]
async fn spellings_of_a_page_add_up_to_the_article_that_busuanzi_shows() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"busuanzi": true})).await;
    let file = "url,page_pv\nhttps://example.com/p/%E4%BD%A0/index.html?utm_source=x#top,40\n/p/你/,5\n/,7\n";
    import(&app, file).await.succeeds().says("2 articles");
    for (page, expected) in [("p/%E4%BD%A0/", "\"page_pv\":46,"), ("", "\"page_pv\":8,")] {
        let call = app.get("/busuanzi?jsonpCallback=show");
        let body = call.header("Referer", &format!("https://example.com/{page}")).await.text();
        assert!(body.contains(expected), "{body}");
    }
}

#[tokio::test]
async fn a_file_with_a_bad_row_names_each_and_imports_nothing() {
    let app = TestApp::start().await;
    let file = format!("article_id,views\na,1\nb,-2\nc,1.200\n,4\na,9\n{},1\nd,\n", "x".repeat(600));
    import(&app, &file)
        .await
        .fails()
        .says("line 3: views: \"-2\"")
        .says("line 4: views: \"1.200\" may be 1200")
        .says("line 5: ")
        .says("line 6: \"a\" is also on line 2")
        .says("line 7: ")
        .says("line 8: views: the cell is empty")
        .says("nothing was imported");
    assert_eq!(totals(&app, "a").await, [0, 0]);
    import(&app, "name,likes\na,1\n").await.fails().says("a column for article_id and views");
}

#[tokio::test]
async fn an_id_is_kept_as_written_with_a_note_if_it_looks_like_a_path() {
    let app = TestApp::start().await;
    let outcome = import(&app, "article_id,views\nv1.2/notes,1\np/index.html,2\n").await;
    outcome.succeeds().says("note on line 3, an id was kept as written");
    assert_eq!(totals(&app, "v1.2/notes").await, [1, 1]);
    assert_eq!(totals(&app, "p/index.html").await, [2, 2]);
}

#[tokio::test]
async fn of_many_bad_rows_the_first_are_named_and_the_rest_are_counted() {
    let app = TestApp::start().await;
    let rows: String = (0..5000).map(|number| format!("a{number},many\n")).collect();
    let outcome = import(&app, &format!("article_id,views\n{rows}")).await;
    let outcome = outcome.fails().says("line 21: ").says("and 4980 more");
    assert_eq!(outcome.stderr.lines().count(), 21);
}

#[tokio::test]
async fn pages_that_would_become_one_are_refused_until_the_site_tells_them_apart() {
    let app = TestApp::start().await;
    let posts = "url,views\nhttps://blog.example/?p=1,10\nhttps://blog.example/?p=2,20\n/?utm_source=a&p=2,3\n";
    let routes = "path,views\n/#/a,1\n/#!/b,2\n";
    for (file, setting) in [
        (posts, "keep_params"),
        ("url,views\n/?p=1,10\n", "keep_params"),
        ("url,views\n/read.php?story=1,10\n", "keep_params"),
        ("url,views\n/read.php?story=1,10\n/read.php?story=2,20\n", "add \"story\" to the site's `keep_params`"),
        ("url,views\n/read.php?story=1,10\n/read.php,20\n", "keep_params"),
        (routes, "hash_routes"),
    ] {
        import(&app, file).await.fails().says(setting).says("nothing was imported");
    }
    assert_eq!(totals(&app, "%2F").await, [0, 0]);

    app.put_site("default", json!({"keep_params": ["p"], "hash_routes": true})).await;
    import(&app, posts).await.succeeds().says("2 articles");
    import(&app, routes).await.succeeds().says("2 articles");
    for (article, views) in [("%3Fp=1", 10), ("%3Fp=2", 23), ("%23/a", 1), ("%2F", 0)] {
        assert_eq!(totals(&app, article).await, [views, views], "{article}");
    }
    import(&app, "path,views\n/#/read?story=1,1\n/#/read?story=2,2\n").await.fails().says("keep_params");
}

#[tokio::test]
async fn campaigns_click_ids_anchors_and_ignored_parameters_are_spellings_of_one_page() {
    let app = TestApp::start().await;
    let urls = ["/a", "/a/", "/a?utm_source=x&UTM_Medium=y", "/a/?fbclid=1", "/a?gclid=2#top", "/a#/", "/a?theme=dark"];
    let file = format!("url,views\n{}", urls.map(|url| format!("{url},2\n")).concat());
    import(&app, &file).await.fails().says("line 8: ").says("--ignore-param \"theme\"");
    Hitmeter::beside(&app, "article import --ignore-param theme -").input(file).run().await.succeeds();
    assert_eq!(totals(&app, "a").await, [14, 14]);
}

#[tokio::test]
async fn articles_are_merged_and_listed() {
    let app = TestApp::start().await;
    for (article, views) in [("old", 3), ("new", 4), ("=other", 5)] {
        app.set_base(article, views, 10).await;
    }
    Hitmeter::beside(&app, "article merge old new").run().await.succeeds().says("views 7 and pv 20");
    let listed = Hitmeter::beside(&app, "article list").run().await.succeeds().stdout;
    assert_eq!(listed, "article_id,views,pv\n'=other,5,10\nnew,7,20\n");
    import(&app, "article_id,views,pv\nold,5,10\n").await.succeeds();
    assert_eq!(totals(&app, "new").await, [9, 20]);
    Hitmeter::beside(&app, "article merge odl new").run().await.fails().says("no views and no base");
    Hitmeter::beside(&app, "article merge new new").run().await.fails().says("from");
}
