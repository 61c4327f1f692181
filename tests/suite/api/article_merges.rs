//! `POST /admin/article-merges`, and what an article's other names then mean.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::answers::{fields, listed, stable_answers, table, view_by, views};
use crate::faults::rig::sql;
use crate::harness::{NOW, TestApp};
use crate::released::sample::mark_as_not_upgraded;

const YESTERDAY: &str = "2025-06-17T12:00:00Z";

async fn view(app: &TestApp, article: &str, reader: &str) -> Value {
    let answer = app.post(&format!("/view/{article}?visitor={reader}")).admin().await.outcome("counted");
    fields(&answer, &["article_id", "views", "pv"])
}

#[tokio::test]
async fn a_merge_adds_bases_unites_readers_and_keeps_the_old_name_counting() {
    let app = TestApp::start().await;
    let replica = app.replica().await;
    app.set_base("old", 100, 200).await;
    app.set_base("new", 10, 20).await;
    app.send("/views", [view_by("ann", "old", YESTERDAY), view_by("ann", "new", YESTERDAY)]).await;
    app.run_job("reconcile").await;
    view(&replica, "old", "bo").await;
    view(&replica, "new", "cy").await;

    for _ in 0..2 {
        assert_eq!(app.merge_articles("/old/", "new").await, json!({"article_id": "new", "views": 113, "pv": 224}));
    }
    assert_eq!(view(&replica, "old", "cy").await, json!(["old", 113, 225]));
    assert_eq!(view(&app, "new", "di").await, json!(["new", 114, 226]));
    let range = "from=2025-06-01";
    let [both, top, curve, all] = stable_answers(
        &app,
        [
            "/views?id=old&id=new",
            &format!("/stats/top/article?{range}"),
            &format!("/stats/daily?{range}&article=old"),
            "/stats/articles",
        ],
    )
    .await;
    assert_eq!(table(&both["articles"], &["article_id", "views"]), json!([["old", 114], ["new", 114]]));
    assert_eq!(top["rows"], json!([{"value": "new", "pv": 6, "views": 4}]));
    assert_eq!(fields(&curve["total"], &["views", "pv"]), json!([4, 6]));
    assert_eq!(all["rows"], json!([{"article_id": "new", "views": 114, "pv": 226}]));
}

#[tokio::test]
async fn both_names_are_served_from_redis_alone() {
    let app = TestApp::builder().proxied().start().await;
    view(&app, "old", "ann").await;
    app.merge_articles("old", "new").await;
    app.postgres_proxy().cut();
    assert_eq!(view(&app, "old", "bo").await, json!(["old", 2, 2]));
    app.send("/views", [view_by("cy", "old", NOW), view_by("cy", "new", NOW)]).await;
    assert_eq!([views(&app, "old").await, views(&app, "new").await], [json!([3, 4]), json!([3, 4])]);
}

#[tokio::test]
async fn names_follow_a_second_rename_and_a_rename_back() {
    let app = TestApp::start().await;
    view(&app, "a", "ann").await;
    app.merge_articles("a", "b").await;
    app.merge_articles("b", "c").await;
    assert_eq!(app.merge_articles("a", "b").await["article_id"], "c");
    view(&app, "d", "ann").await;
    assert_eq!(app.merge_articles("d", "a").await["article_id"], "c");
    assert_eq!(app.merge_articles("c", "a").await["article_id"], "a");
    for name in ["a", "b", "c", "d"] {
        view(&app, name, name).await;
    }
    assert_eq!(listed(&app, "").await, json!([["a", 5, 6]]));
}

#[tokio::test]
async fn an_invalid_merge_is_refused_and_changes_nothing() {
    let app = TestApp::start().await;
    let merge = |body| app.post("/admin/article-merges").admin().json(body);
    for article in ["large", "huge"] {
        let base = json!({"base": {"views": 600_000_000_000_000_i64}});
        app.put(&format!("/admin/articles/{article}")).admin().json(base).await.ok();
    }
    merge(json!({"from": 1, "into": 2})).await.error(404, "has no views and no base");
    merge(json!({"from": "lagre", "into": "huge"})).await.error(404, "not_found");
    app.set_base("1", 1, 1).await;
    merge(json!({"from": 1, "into": 2})).await.ok();
    merge(json!({"from": "1", "into": "3"})).await.error(409, "already another name of \"2\"");
    merge(json!({"from": "a", "into": "/a/"})).await.error(400, "the same article");
    merge(json!({"from": "", "into": "a"})).await.error(400, "`from` is empty");
    merge(json!({"from": "a", "to": "b"})).await.error(400, "`to`");
    merge(json!({"from": "a", "into": "b", "site": "none"})).await.error(404, "unknown_site");
    merge(json!({"from": "large", "into": "huge"})).await.error(409, "overflow");
    assert_eq!(table(&app.read("/stats/articles").await["rows"], &["article_id"]), json!([["2"], ["huge"], ["large"]]));
}

#[tokio::test]
async fn a_base_set_by_an_alias_goes_to_the_article_and_a_deletion_removes_the_alias_or_the_article() {
    let app = TestApp::start().await;
    for old in ["old", "older"] {
        view(&app, old, old).await;
        app.merge_articles(old, "new").await;
    }
    app.set_base("old", 10, 10).await;
    app.delete("/admin/articles/older").admin().await.assert_status(204);
    assert_eq!(view(&app, "older", "ann").await, json!(["older", 1, 1]));
    assert_eq!(views(&app, "new").await, json!([12, 12]));

    app.delete("/admin/articles/new").admin().await.assert_status(204);
    assert_eq!(view(&app, "old", "ann").await, json!(["old", 1, 1]));
    assert_eq!(listed(&app, "").await, json!([["old", 1, 1], ["older", 1, 1]]));
}

#[tokio::test]
async fn each_name_keeps_its_own_base_through_merges_and_they_add_up() {
    let app = TestApp::start().await;
    for (name, base) in [("a", 1), ("b", 10), ("c", 100)] {
        app.set_base(name, base, 2 * base).await;
    }
    for (from, into) in [("a", "b"), ("a", "b"), ("b", "c"), ("c", "a")] {
        app.merge_articles(from, into).await;
    }
    for (name, base, expected) in [
        ("a", json!({"views": 1, "pv": 2}), [111, 222]),
        ("b", json!({"views": 30}), [131, 222]),
        ("c", json!({"pv": 500}), [131, 522]),
        ("a", json!({"views": 0, "pv": 0}), [130, 520]),
    ] {
        let answer = app.put(&format!("/admin/articles/{name}")).admin().json(json!({"base": base})).await.ok();
        assert_eq!(fields(&answer, &["views", "pv"]), json!(expected), "{name}");
    }
}

#[tokio::test]
async fn a_base_that_an_earlier_release_merged_is_neither_doubled_nor_overwritten_by_the_old_name() {
    let app = TestApp::start().await;
    app.set_base("old", 100, 100).await;
    app.set_base("new", 10, 10).await;
    app.merge_articles("old", "new").await;
    sql(app.database_url(), "UPDATE aliases SET base_views = NULL, base_pv = NULL").await;
    let again = app.put("/admin/articles/old").admin().json(json!({"base": {"views": 100}}));
    again.await.error(409, "did not keep their bases apart");
    app.set_base("new", 10, 10).await;
    app.set_base("old", 100, 100).await;
    assert_eq!(views(&app, "new").await, json!([110, 110]));
}

#[tokio::test]
async fn what_an_earlier_release_saved_under_the_old_name_is_merged_by_the_upgrade() {
    let mut app = TestApp::start().await;
    view(&app, "old", "ann").await;
    app.run_job("persist").await;
    sql(app.database_url(), "INSERT INTO aliases VALUES (1, 'old', 'new')").await;
    app.stop().await;
    mark_as_not_upgraded(&app).await;
    app.restart().await;
    assert_eq!(listed(&app, "").await, json!([["new", 1, 1]]));
}

/// Articles as sets of views, each a day and a reader with its number of page views.
#[derive(Default)]
struct Model {
    owners: BTreeMap<&'static str, &'static str>,
    views: BTreeMap<&'static str, Vec<(&'static str, u8)>>,
}

impl Model {
    fn article(&self, name: &'static str) -> &'static str {
        self.owners.get(name).copied().unwrap_or(name)
    }

    fn merge(&mut self, from: &'static str, into: &'static str) {
        let article = if self.article(into) == from { into } else { self.article(into) };
        self.owners.remove(article);
        self.owners.values_mut().filter(|owner| **owner == from).for_each(|owner| *owner = article);
        self.owners.insert(from, article);
        let moved = self.views.remove(from).unwrap_or_default();
        self.views.entry(article).or_default().extend(moved);
    }

    fn totals(&self, name: &'static str) -> Value {
        let views = self.views.get(self.article(name)).map_or(&[][..], Vec::as_slice);
        json!([views.iter().collect::<BTreeSet<_>>().len(), views.len()])
    }
}

#[tokio::test]
async fn any_order_of_views_merges_deletions_and_jobs_gives_the_totals_of_a_model() {
    const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
    let first = TestApp::start().await;
    let apps = [first.replica().await, first];
    let (mut random, mut model) = (fastrand::Rng::with_seed(13), Model::default());
    for step in 0..250 {
        let app = &apps[random.usize(..2)];
        let [name, other, checked] = [(); 3].map(|()| NAMES[random.usize(..NAMES.len())]);
        match random.u8(..14) {
            0 | 1 if name != other && model.article(name) == name => {
                let exists = model.views.contains_key(name) || model.owners.values().any(|owner| *owner == name);
                let merge = app.post("/admin/article-merges").admin().json(json!({"from": name, "into": other}));
                merge.await.assert_status(if exists { 200 } else { 404 });
                if exists {
                    model.merge(name, other);
                }
            }
            2 => {
                app.delete(&format!("/admin/articles/{name}")).admin().await.assert_status(204);
                model.views.remove(name);
                model.owners.retain(|alias, owner| *alias != name && *owner != name);
            }
            3 => _ = app.run_job(["checkpoint", "reconcile"][random.usize(..2)]).await,
            _ => {
                let (day, reader) = ([NOW, NOW, NOW, YESTERDAY][random.usize(..4)], random.u8(..2));
                app.send("/views", [view_by(&reader.to_string(), name, day)]).await;
                model.views.entry(model.article(name)).or_default().push((day, reader));
            }
        }
        assert_eq!(views(&apps[random.usize(..2)], checked).await, model.totals(checked), "{checked} at step {step}");
    }
}

#[tokio::test]
async fn a_merge_with_an_unknown_parameter_is_refused_and_a_successful_one_shows_in_the_csv_of_changes() {
    let app = TestApp::start().await;
    app.set_base("old", 1, 2).await;
    let trial = app.post("/admin/article-merges?dry_run=true").admin().json(json!({"from": "old", "into": "new"}));
    trial.await.error(400, "`dry_run`");
    let changes = async || app.get("/stats/articles?changed_since=2025-01-01&format=csv").admin().await.text();
    assert_eq!(changes().await, "article_id,views,pv,merged_into\nold,1,2,\n");
    app.merge_articles("old", "new").await;
    assert_eq!(changes().await, "article_id,views,pv,merged_into\nnew,1,2,\nold,0,0,new\n");
}
