//! Saves that are sorted first, and whose rows are partly new.

use serde_json::{Value, json};

use super::answers::{listed, view_by};
use crate::faults::rig::{Rig, sql};
use crate::harness::{NOW, TestApp};

/// With labels this long, so many counts do not fit in one run of the sort.
const USERS: usize = 16_000;
const LABEL_BYTES: usize = 250;

type Picks = fn(usize) -> bool;

#[tokio::test(flavor = "multi_thread")]
async fn new_and_saved_counts_add_up_whether_or_not_the_sort_has_a_temporary_folder() {
    let rig = Rig::start(1).await;
    let (replica, api) = (&rig.replicas[0], rig.api(0));
    // Each round adds its own bit to the users that it picks.
    let rounds: [(i64, Picks); 4] =
        [(1, |user| user % 3 == 0), (2, |user| user % 50 != 1), (4, |user| user % 25 == 1), (8, |_| true)];
    for (n, picks) in rounds {
        if n == 8 {
            replica.stop();
            replica.set("TMPDIR", replica.folder().join("absent").to_str().unwrap());
            replica.restart();
        }
        let count = |user: usize| json!({"labels": {"user": format!("{user:0LABEL_BYTES$}"), "action": "a".repeat(LABEL_BYTES)}, "n": n});
        let counts: Vec<Value> = (0..USERS).filter(|user| picks(*user)).map(count).collect();
        for batch in counts.chunks(4000) {
            assert_eq!(api.post("/count/usage", json!(batch)).await.into_result().unwrap()["counted"], batch.len());
        }
        api.run_job("checkpoint").await;
        assert_eq!(replica.log().contains("cannot sort"), n == 8);
    }
    let sum = |user: usize| rounds.iter().filter(|(_, picks)| picks(user)).map(|(n, _)| n).sum::<i64>();
    let sums: Vec<i64> = (0..USERS).map(sum).collect();
    let are_equal = format!(
        "SELECT WHERE ARRAY{sums:?}::numeric[] = ARRAY(SELECT sum(count) FROM tallies WHERE series = 100 GROUP BY key ORDER BY key)"
    );
    assert_eq!(sql(&rig.database_url, &are_equal).await, 1);
}

#[tokio::test]
async fn many_articles_keep_their_totals_through_saves_of_new_late_and_renamed_views() {
    let app = TestApp::start().await;
    let view_all = async |articles: std::ops::Range<u32>, reader: &str, times: &[&str]| {
        let of_article = |article: u32| times.iter().map(move |at| view_by(reader, &format!("{article:03}"), at));
        app.send("/views", articles.flat_map(of_article)).await;
    };
    view_all(0..300, "ann", &["2025-06-17T12:00:00Z", NOW]).await;
    app.run_job("checkpoint").await;
    app.merge_articles("000", "499").await;
    view_all(0..500, "ann", &["2025-06-16T12:00:00Z", "2025-06-17T13:00:00Z"]).await;
    view_all(250..500, "bo", &[NOW]).await;
    app.run_job("checkpoint").await;

    let totals = |article: u32| match article {
        ..250 => (3, 4),
        250..300 => (4, 5),
        499 => (4, 7),
        _ => (3, 3),
    };
    let expected: Value = (1..500).map(|id| json!([format!("{id:03}"), totals(id).0, totals(id).1])).collect();
    assert_eq!(listed(&app, "limit=1000").await, expected);
    let in_step = "SELECT FROM articles JOIN tallies USING (site)
                   WHERE series = 5 AND bucket = 0 AND key = article AND count = saved_pv";
    assert_eq!(sql(app.database_url(), in_step).await, 499);
}
