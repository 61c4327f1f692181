//! `hitmeter article import` on the files that other counters export.

use serde_json::json;

use super::article::{import, totals};
use crate::harness::TestApp;

/// Imports each file with `ID` replaced by a number of its own, and checks that article.
async fn assert_each_gives(app: &TestApp, files: &[&str], expected: [u64; 2]) {
    for (number, file) in files.iter().enumerate() {
        import(app, &file.replace("ID", &number.to_string())).await.succeeds().says("of 1 article");
        assert_eq!(totals(app, &format!("p/{number}")).await, expected, "{file}");
    }
}

#[tokio::test]
async fn waline_and_leancloud_keep_the_views_in_time() {
    let app = TestApp::start().await;
    let counter = json!({"objectId": "5f", "url": "/p/ID/", "time": 120, "title": "A", "ACL": {"*": {"read": true}}});
    let twin = json!({"url": "/p/ID/", "time": 119});
    let waline = json!({"type": "waline", "version": 1, "time": 1_750_000_000_000_u64, "data": {
        "Comment": [{"url": "/p/other/", "like": 3, "comment": "long ".repeat(300_000)}],
        "Counter": [twin, counter, {"url": "/p/liked/", "time": null, "reaction0": 2}],
    }});
    let files = [
        "id,time,reaction0,url,createdAt\n1,120,NULL,/p/ID/,2025-01-02 10:00:00\n2,NULL,4,/p/liked/,2025-01-02\n",
        "objectId,url,time\na,/p/ID/,100\nb,/p/ID/,1\nc,/p/ID/index.html,20\n",
        &waline.to_string(),
        &format!("\u{feff}{waline:#}"),
        &format!("#filetype:JSON-streaming {{\"type\":\"Class\",\"class\":\"Counter\"}}\n{counter}\n{twin}\n"),
        &json!({"results": [counter]}).to_string(),
        &format!("{:#}", json!([counter])),
    ];
    assert_each_gives(&app, &files, [120, 120]).await;
}

#[tokio::test]
async fn plausible_and_google_analytics_give_readers_and_page_views() {
    let app = TestApp::start().await;
    let files = [
        "name,visitors,pageviews,bounce_rate,time_on_page\n/p/ID,40,55,60,12\n",
        "date,hostname,page,visits,visitors,pageviews\n2025-01-01,a.example,/p/ID,31,30,35\n\
         2025-01-02,a.example,/p/ID,9,9,19\n2025-01-02,www.a.example,/p/ID,1,1,1\n",
        "# -----\n# Pages and screens\n# Start date: 20250101\n\
         Page path and screen class,Views,Active users,Views per active user,Event count\n\
         /p/ID/,55,40,1.375,90\n(not set),3,1,3,4\n\n# The end\n",
        "# -----\n\nPage path + query string,Views,Total users,Bounce rate\n,55,40,0.5,Grand total\n\
         /p/ID/,50,36,0.5\n/p/ID/?fbclid=x,5,4,0.5\n",
        "Page path and screen class,Date,Views,Active users\n/p/ID/,20250101,50,36\n/p/ID/,20250102,5,4\n",
    ];
    assert_each_gives(&app, &files, [40, 55]).await;
}

#[tokio::test]
async fn a_file_that_only_looks_like_an_export_of_totals_is_refused() {
    let app = TestApp::start().await;
    for (file, cause) in [
        ("name,visitors,pageviews\nFirefox,4,5\n", "import pages.csv"),
        ("url,time\n/a,1750154400\n", "looks like a Unix time"),
        ("url,time\n/a,2025-06-17\n", "time: \"2025-06-17\" is not a whole number"),
        ("url,date,views\n/a,2025-01-01,10\n/a,2025-02-01,12\n", "is also on line 2"),
        ("{\"url\": \"/a\", \"nick\": \"Ann\"}\n", "no field for views; they have url, nick"),
        ("[{\"url\": \"/a\", \"time\": 1}, {\"url\": \"/b\", \"time\": -1}]", "record 2: time"),
        ("{\"url\": \"/a\", \"time\": 1}\n{\"url\": \"/b\", \"ti", "line 2"),
        ("{\"results\": []}", "no records"),
    ] {
        import(&app, file).await.fails().says(cause);
    }
    assert_eq!(totals(&app, "a").await, [0, 0]);
}
