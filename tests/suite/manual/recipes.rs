//! The recipes, as they are printed. A browser test has the blog's page.

use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use super::blocks::shell_setup;
use super::{block, run_script};
use crate::api::answers::view_by;
use crate::faults::rig::sql;
use crate::harness::stores::Postgres;
use crate::harness::{ADMIN_KEY, NOW, TestApp};

pub const BLOG: &str = "A blog with view counts of its own";

/// Runs the commands under `heading` with the manual's shell variables, and returns what they printed.
pub async fn follow(app: &TestApp, heading: &str, real_urls: &[(&str, &str)]) -> String {
    let start = shell_setup().with("http://127.0.0.1:8080", &app.url()).with("hm_...", ADMIN_KEY);
    let commands =
        real_urls.iter().fold(block("recipes.md", heading, "sh"), |block, (shown, real)| block.with(shown, real));
    run_script(&(start.text + &commands.text), app.data_dir(), &[]).await
}

async fn assert_prints_as_shown(app: &TestApp, heading: &str, real_urls: &[(&str, &str)]) {
    assert_eq!(follow(app, heading, real_urls).await, block("recipes.md", heading, "text").text, "{heading}");
}

#[tokio::test]
async fn a_blog_keeps_its_own_copy_of_the_view_counts() {
    let (app, blog_url) = (TestApp::start().await, Postgres::shared().create_database().await);
    let tables = "CREATE TABLE posts (path text PRIMARY KEY, views bigint NOT NULL DEFAULT 0);
                  INSERT INTO posts SELECT 'old/' || generate_series(1, 1500) UNION VALUES ('posts/hello'), ('it''s `:x`')";
    sql(&blog_url, tables).await;
    let copied = async |condition: &str| {
        follow(&app, "From cron", &[("postgres://blog@localhost/blog", &blog_url)]).await;
        sql(&blog_url, &format!("SELECT FROM posts WHERE {condition}")).await
    };
    follow(&app, BLOG, &[]).await;
    let paths = (1..=1500).map(|n| format!("old/{n}")).chain(["posts/hello", "it's `:x`"].map(String::from));
    app.send("/views?site=blog", paths.map(|path| view_by("ann", &path, NOW))).await;
    app.run_job("checkpoint").await;
    app.set_time("2025-06-18T13:00:00Z");
    assert_eq!(copied("views = 1").await, 1502);

    // A later run leaves alone what has not changed, and so the row of a post that still has its old path.
    sql(&blog_url, "UPDATE posts SET views = 9; INSERT INTO posts VALUES ('posts/hello-world')").await;
    follow(&app, "When a post is renamed", &[]).await;
    app.send("/views?site=blog", [view_by("bob", "posts/hello", NOW)]).await;
    app.run_job("checkpoint").await;
    assert_eq!(copied("views <> 9").await, 1);
    assert_eq!(copied("views = 2 AND path = 'posts/hello-world'").await, 1);
}

async fn with_februarys_usage() -> TestApp {
    let app = TestApp::builder().at("2026-03-02T08:00:00Z").start().await;
    // The second time is a retry.
    for _ in 0..2 {
        follow(&app, "A monthly invoice", &[]).await;
    }
    app
}

#[tokio::test]
async fn an_invoice_has_its_correction_and_a_customer_sees_only_their_own() {
    let app = with_februarys_usage().await;
    assert_prints_as_shown(&app, "Closing the month", &[]).await;
    assert_prints_as_shown(&app, "A customer's own page", &[]).await;
}

#[tokio::test]
async fn the_read_only_role_runs_the_reports_and_reaches_no_table() {
    let app = with_februarys_usage().await;
    app.put_site("blog", json!({})).await;
    app.send("/hits?site=blog", ["ann", "ann", "bob"].map(|visitor| json!({"visitor": visitor}))).await;
    app.run_job("checkpoint").await;
    sql(app.database_url(), &block("sql.md", "Make a read-only role", "sql").text).await;
    let reader_url = app.database_url().replace("postgres@", "hitmeter_reader:choose-one@");
    let heading = "A report in psql or Grafana";
    assert_prints_as_shown(&app, heading, &[("postgres://hitmeter_reader:choose-one@localhost/hitmeter", &reader_url)])
        .await;

    let mut reader = PgConnection::connect(&reader_url).await.unwrap();
    let range = "start BETWEEN '2026-02-01T00:00:00Z' AND '2026-03-03T00:00:00Z'";
    let panel = block("recipes.md", "A panel", "sql").with("$__timeFilter(start)", range).text;
    let figures = sqlx::AssertSqlSafe(format!("SELECT to_jsonb(point) - 'time' FROM ({panel}) point"));
    let points: Vec<Value> = sqlx::query_scalar(figures).fetch_all(&mut reader).await.unwrap();
    assert_eq!(points, [json!({"Page views": 3, "Visitors": 2})]);

    let rights =
        "SELECT relname || ' ' || privilege FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
                  WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
                        AND has_table_privilege(oid, privilege) ORDER BY 1";
    let rights: Vec<String> = sqlx::query_scalar(rights).fetch_all(&mut reader).await.unwrap();
    let views = ["article_totals", "counter_counts", "traffic_daily", "traffic_hourly"];
    assert_eq!(rights, views.map(|view| format!("{view} SELECT")));
}
