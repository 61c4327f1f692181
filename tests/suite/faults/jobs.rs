//! A job that is stopped at any step changes no answer.
//!
//! A step is one request to a store. The walk holds back the reply to the job's first request, then in
//! a new run to its second, and so on until a run gets through.

use serde_json::Value;

use super::rig::Rig;
use crate::harness::stores::{Proxy, Step};

pub const JOBS: [&str; 4] = ["checkpoint", "persist", "reconcile", "archive"];

const VICTIM: usize = 0;
const WITNESS: usize = 1;
/// The whole walk uses one cohort: each new article would add steps to `reconcile`, and the walk would not end.
const COHORT: u32 = 0;

#[derive(Clone, Copy, Debug)]
enum Failure {
    Kill,
    LostReply,
}

async fn start() -> Rig {
    let rig = Rig::start(2).await;
    assert_eq!(rig.oracle.open_cohort(false), COHORT);
    rig
}

/// Visits every `stride`th step of `job` on each store.
async fn walk(rig: &Rig, job: &str, failure: Failure, stride: usize) {
    for (store, proxy) in [("Redis", rig.redis_proxy(VICTIM)), ("Postgres", &rig.proxies[VICTIM].postgres)] {
        let mut visited = 0;
        while interrupt(rig, job, proxy, Step::after(1 + visited * stride), failure).await {
            visited += 1;
        }
        println!("{job}: {failure:?} at {visited} steps on {store}");
        assert!(visited > 0);
    }
}

/// Causes `failure` when the job reaches `step`. Returns false if the job ended before that step.
async fn interrupt(rig: &Rig, job: &str, proxy: &Proxy, step: Step, failure: Failure) -> bool {
    let (victim, witness) = (&rig.replicas[VICTIM], rig.api(WITNESS));
    // Work for every job: some events that are saved, and some that are not.
    rig.send_in(COHORT, WITNESS).await;
    witness.run_job("checkpoint").await;
    rig.send_in(COHORT, WITNESS).await;
    let before = rig.answers(witness).await;
    let context = format!("{job}, {failure:?} at {step:?}");

    let held = proxy.hold_at(step);
    let run = victim.api.try_job(job);
    tokio::pin!(run);
    let held = tokio::select! {
        held = held => held.unwrap(),
        outcome = &mut run => {
            outcome.unwrap();
            proxy.restore();
            return false;
        }
    };
    match failure {
        Failure::Kill => victim.kill(),
        Failure::LostReply => {}
    }
    drop(held);
    _ = run.await;
    assert_same(&before, &rig.answers(witness).await, &context);

    witness.run_job(job).await;
    assert_same(&before, &rig.answers(witness).await, &context);
    rig.audit_through(witness).await;
    if let Failure::Kill = failure {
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
        walk(&rig, job, Failure::Kill, 17).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_save_whose_commit_is_never_acknowledged_is_not_merged_again() {
    let rig = start().await;
    for failure in [Failure::Kill, Failure::LostReply] {
        let commit = Step::after(1).containing("COMMIT");
        assert!(interrupt(&rig, "checkpoint", &rig.proxies[VICTIM].postgres, commit, failure).await);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn a_kill_or_a_lost_reply_at_every_step_of_every_job_changes_no_answer() {
    for job in JOBS {
        for failure in [Failure::Kill, Failure::LostReply] {
            walk(&start().await, job, failure, 1).await;
        }
    }
}
