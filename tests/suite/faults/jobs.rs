//! Promise 2: a job that is stopped at any step changes no answer.
//!
//! A step is one request to a store. The walk holds back the reply to the job's first request, then in
//! a new run to its second, and so on until a run gets through.

use serde_json::Value;

use super::rig::Rig;
use crate::harness::stores::{Proxy, Step};

pub const JOBS: [&str; 4] = ["checkpoint", "persist", "reconcile", "archive"];

const VICTIM: usize = 0;
const WITNESS: usize = 1;
/// One for the whole walk: each new article would add steps to `reconcile`, and the walk would not end.
const COHORT: u32 = 0;

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Kill,
    LostReply,
}

async fn start() -> Rig {
    let rig = Rig::start(2).await;
    assert_eq!(rig.oracle.open_cohort(false), COHORT);
    rig
}

/// Visits every `stride`th step of `job` on each store.
async fn walk(rig: &Rig, job: &str, mishap: Mishap, stride: usize) {
    for (store, wire) in [("Redis", rig.redis_proxy(VICTIM)), ("Postgres", &rig.proxies[VICTIM].postgres)] {
        let mut visited = 0;
        while interrupt(rig, job, wire, Step::after(1 + visited * stride), mishap).await {
            visited += 1;
        }
        println!("{job}: {mishap:?} at {visited} steps on {store}");
        assert!(visited > 0);
    }
}

/// Says whether the job got as far as `step`.
async fn interrupt(rig: &Rig, job: &str, wire: &Proxy, step: Step, mishap: Mishap) -> bool {
    let (victim, witness) = (&rig.replicas[VICTIM], rig.api(WITNESS));
    // Work for every job: some events that are saved, and some that are not.
    rig.send_in(COHORT, WITNESS).await;
    witness.run_job("checkpoint").await;
    rig.send_in(COHORT, WITNESS).await;
    let before = rig.answers(witness).await;
    let context = format!("{job}, {mishap:?} at {step:?}");

    let held = wire.hold_at(step);
    let run = victim.api.try_job(job);
    tokio::pin!(run);
    let held = tokio::select! {
        held = held => held.unwrap(),
        outcome = &mut run => {
            outcome.unwrap();
            wire.restore();
            return false;
        }
    };
    match mishap {
        Mishap::Kill => victim.kill(),
        Mishap::LostReply => {}
    }
    drop(held);
    _ = run.await;
    assert_same(&before, &rig.answers(witness).await, &context);

    witness.run_job(job).await;
    assert_same(&before, &rig.answers(witness).await, &context);
    rig.audit_through(witness).await;
    if let Mishap::Kill = mishap {
        victim.restart();
    }
    true
}

pub fn assert_same(before: &[(String, Value)], after: &[(String, Value)], context: &str) {
    for ((path, before), (_, after)) in before.iter().zip(after) {
        assert!(before == after, "changed: {path} ({context})\nfrom {before}\n  to {after}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_inside_a_job_changes_no_answer() {
    let rig = start().await;
    for job in JOBS {
        walk(&rig, job, Mishap::Kill, 17).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_save_that_commits_and_never_hears_of_it_is_not_merged_again() {
    let rig = start().await;
    for mishap in [Mishap::Kill, Mishap::LostReply] {
        let commit = Step::after(1).containing("COMMIT");
        assert!(interrupt(&rig, "checkpoint", &rig.proxies[VICTIM].postgres, commit, mishap).await);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn a_kill_or_a_lost_reply_at_every_step_of_every_job_changes_no_answer() {
    for job in JOBS {
        for mishap in [Mishap::Kill, Mishap::LostReply] {
            walk(&start().await, job, mishap, 1).await;
        }
    }
}
