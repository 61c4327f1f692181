//! A merge of detail that is killed at any step changes no answer, and the next run finishes it.

use serde_json::{Value, json};

use super::jobs::assert_same;
use super::rig::{Api, Rig};
use crate::harness::stores::Step;

const VICTIM: usize = 0;
const WITNESS: usize = 1;
const DAY: &str = "date=2025-06-17";

/// Three saves of one day. Long page names make the day large enough to be split, and every visit has rows in each.
async fn start() -> Rig {
    let rig = Rig::start(2).await;
    let api = rig.api(WITNESS);
    api.put("/admin/sites/default", &json!({"detail_days": null})).await;
    for save in 0..3 {
        let hit = |n| json!({"url": format!("/{save}/{n:0>1000}"), "visitor": n % 300, "at": "2025-06-17T12:00:00Z"});
        let hits: Value = (0..900).map(hit).collect();
        assert_eq!(api.post("/hits", &hits.to_string()).await.into_result().unwrap()["counted"], 900);
        // This only saves the hits. A job would also merge them.
        api.put("/admin/articles/a", &json!({"base": {"views": save}})).await;
    }
    assert_eq!(rig.sql("CREATE TABLE unmerged AS SELECT * FROM detail").await, 3);
    rig
}

async fn answers(api: &Api) -> Vec<(String, Value)> {
    let mut answers = Vec::new();
    for path in [
        format!("/stats/query?{DAY}&metrics=pv,uv,visits&by=entry_page,exit_page&limit=10"),
        format!("/stats/funnel?{DAY}&stage=page:/0/*&stage=page:/1/*&stage=page:/2/*"),
    ] {
        answers.push((path.clone(), api.read(&path).await));
    }
    answers
}

async fn walk(stride: usize) {
    let rig = start().await;
    let (victim, proxy, witness) = (&rig.replicas[VICTIM], &rig.proxies[VICTIM].postgres, rig.api(WITNESS));
    let before = answers(witness).await;
    assert_eq!(before[0].1["total"], json!({"pv": 2700, "uv": 300, "visits": 300}));
    assert_eq!(before[1].1["stages"][2]["uv"], 300);

    let mut kills_before_the_end = 0;
    for step in (1..).step_by(stride).map(Step::after) {
        rig.sql("DELETE FROM detail; INSERT INTO detail SELECT * FROM unmerged").await;
        let context = format!("killed at {step:?}");
        let held = proxy.hold_at(step);
        let run = victim.api.try_job("persist");
        tokio::pin!(run);
        let held = tokio::select! {
            held = held => held.unwrap(),
            outcome = &mut run => { outcome.unwrap(); break; }
        };
        victim.kill();
        drop(held);
        _ = run.await;
        assert_same(&before, &answers(witness).await, &context);
        kills_before_the_end += rig.sql("SELECT FROM detail WHERE cell_bits = 0 LIMIT 1").await;

        witness.run_job("persist").await;
        assert_same(&before, &answers(witness).await, &context);
        assert_eq!(rig.sql("SELECT FROM detail WHERE cell_bits = 2").await, 4, "{context}");
        victim.restart();
    }
    println!("{kills_before_the_end} kills came before the merge was committed");
    assert!(kills_before_the_end > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_inside_a_merge_changes_no_answer() {
    walk(9).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn a_kill_at_every_step_of_a_merge_changes_no_answer() {
    walk(1).await;
}
