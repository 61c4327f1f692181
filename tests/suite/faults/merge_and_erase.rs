//! A merge of articles and an erasure are whole or absent after a kill at any step, and hold against
//! events that are on their way.

use std::sync::LazyLock;

use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::rig::{Answer, Api, Rig};
use crate::harness::stores::{Proxy, Step};
use crate::harness::{PATIENCE, eventually};

const VICTIM: usize = 0;
const WITNESS: usize = 1;
/// A view of over a week ago would be late.
static DAYS: LazyLock<[String; 2]> =
    LazyLock::new(|| [3, 1].map(|ago| (Utc::now() - TimeDelta::days(ago)).to_rfc3339()));

/// Each round has names of its own.
#[derive(Clone, Copy, Debug)]
enum Revision {
    Merge { round: usize },
    Erasure { round: usize },
}

impl Revision {
    /// Sends one view or count for each day to both names. A reader of both is the same `visitor`.
    async fn send(self, api: &Api, visitor: &str) -> Value {
        let (path, round) = match self {
            Self::Merge { round } => ("/views", round),
            Self::Erasure { round } => ("/count/usage", round),
        };
        let event = |name: &str, at: &str| match self {
            Self::Merge { .. } => json!({"article_id": format!("{name}{round}"), "visitor": visitor, "at": at}),
            Self::Erasure { .. } => json!({"user": format!("{name}{round}"), "action": "call", "at": at}),
        };
        let events = DAYS.each_ref().map(|at| [event("gone", at), event("kept", at)]).concat();
        api.post(path, json!(events)).await.into_result().unwrap()
    }

    async fn make(self, api: &Api) -> Answer {
        match self {
            Self::Merge { round } => {
                let names = json!({"from": format!("gone{round}"), "into": format!("kept{round}")});
                api.post("/admin/article-merges", names).await
            }
            Self::Erasure { round } => {
                let path = format!("/admin/counters/usage/data?label.user=gone{round}");
                api.request(Method::DELETE, &path, String::new()).await
            }
        }
    }

    /// A merge is made too, but the totals with which it answers would be too low.
    async fn make_while_a_replica_is_awaited(self, api: &Api) {
        let expected = if matches!(self, Self::Merge { .. }) { 503 } else { 204 };
        assert_eq!(self.make(api).await.status, Some(expected), "{self:?}");
    }

    /// What each of the two names shows.
    async fn seen(self, api: &Api) -> [Value; 2] {
        let of = async |name: &str| match self {
            Self::Merge { round } => {
                let totals = api.read(&format!("/view/{name}{round}")).await;
                json!([totals["views"], totals["pv"]])
            }
            Self::Erasure { round } => {
                let path = format!("/stats/counters/usage?from=2020-01-01&label.user={name}{round}");
                api.read(&path).await["total"].clone()
            }
        };
        [of("gone").await, of("kept").await]
    }

    /// What they show once each of so many visitors has been sent.
    fn before(self, visitors: u64) -> [Value; 2] {
        let each = visitors * DAYS.len() as u64;
        match self {
            Self::Merge { .. } => [json!([each, each]), json!([each, each])],
            Self::Erasure { .. } => [json!(each), json!(each)],
        }
    }

    fn after(self, visitors: u64) -> [Value; 2] {
        let each = visitors * DAYS.len() as u64;
        match self {
            Self::Merge { .. } => [json!([each, 2 * each]), json!([each, 2 * each])],
            Self::Erasure { .. } => [json!(0), json!(each)],
        }
    }
}

const KINDS: [fn(usize) -> Revision; 2] = [|round| Revision::Merge { round }, |round| Revision::Erasure { round }];

/// Says whether the revision got as far as `step`.
async fn interrupt(rig: &Rig, revision: Revision, wire: &Proxy, step: Step) -> bool {
    let (victim, witness, context) = (&rig.replicas[VICTIM], rig.api(WITNESS), format!("{revision:?} at {step:?}"));
    revision.send(witness, "saved").await;
    witness.run_job("checkpoint").await;
    revision.send(witness, "unsaved").await;
    assert_eq!(revision.seen(witness).await, revision.before(2));

    let (held, made) = (wire.hold_at(step), revision.make(&victim.api));
    tokio::pin!(made);
    let held = tokio::select! {
        held = held => held.unwrap(),
        answer = &mut made => {
            answer.into_result().unwrap();
            wire.restore();
            return false;
        }
    };
    victim.kill();
    drop(held);
    made.await;
    let seen = revision.seen(witness).await;
    assert!([revision.before(2), revision.after(2)].contains(&seen), "{seen:?} after a kill in {context}");

    revision.send(witness, "later").await;
    revision.make(witness).await.into_result().unwrap();
    assert_eq!(revision.seen(witness).await, revision.after(3), "{context}");
    witness.run_job("reconcile").await;
    assert_eq!(revision.seen(witness).await, revision.after(3), "{context}");
    victim.restart();
    true
}

async fn walk(stride: usize) {
    let (rig, mut rounds) = (Rig::start(2).await, 0..);
    for kind in KINDS {
        for (store, wire) in [("Redis", rig.redis_wire(VICTIM)), ("Postgres", &rig.wires[VICTIM].postgres)] {
            let mut kills = 0;
            while interrupt(&rig, kind(rounds.next().unwrap()), wire, Step::after(1 + kills * stride)).await {
                kills += 1;
            }
            println!("{:?}: killed at {kills} steps on {store}", kind(0));
            assert!(kills > 0);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_inside_a_merge_or_an_erasure_leaves_all_of_it_or_none() {
    walk(11).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes: run scripts/faults"]
async fn a_kill_at_every_step_of_a_merge_or_an_erasure_leaves_all_of_it_or_none() {
    walk(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_waits_in_the_spool_of_a_dead_replica_is_merged_or_erased_too() {
    let rig = Rig::start(2).await;
    let (victim, witness) = (&rig.replicas[VICTIM], rig.api(WITNESS));
    for revision in KINDS.map(|kind| kind(0)) {
        revision.send(witness, "live").await;
        rig.redis_wire(VICTIM).cut();
        assert_eq!(revision.send(&victim.api, "spooled").await["queued"], 4);
        victim.kill();
        revision.make_while_a_replica_is_awaited(witness).await;

        rig.redis_wire(VICTIM).restore();
        victim.restart();
        victim.replayed().await;
        for api in [witness, &victim.api] {
            assert_eq!(revision.seen(api).await, revision.after(2), "{revision:?}");
        }
    }
}

/// The network holds a batch back until its replica has given up on it, and the revision is over.
#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_reaches_redis_late_does_not_undo_it() {
    let rig = Rig::start(2).await;
    let (victim, witness, wire) = (&rig.replicas[VICTIM], rig.api(WITNESS), rig.redis_wire(VICTIM));
    for revision in KINDS.map(|kind| kind(0)) {
        eventually("the writer has found Redis", async || victim.api.get("/readyz").await.body["redis"] == "up").await;
        revision.send(&victim.api, "live").await;
        let held = wire.hold_at(Step::before(1).containing("gone0"));
        let hold_up = async {
            let held = timeout(PATIENCE, held).await.unwrap().unwrap();
            wire.refuse_new_connections();
            held
        };
        let (answer, held) = tokio::join!(revision.send(&victim.api, "late"), hold_up);
        assert_eq!(answer["queued"], 4);
        revision.make_while_a_replica_is_awaited(witness).await;

        held.release();
        wire.restore();
        victim.replayed().await;
        assert_eq!(revision.seen(witness).await, revision.after(2), "{revision:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn views_that_arrive_on_both_replicas_during_a_merge_all_count_once() {
    const READERS: u64 = 40;
    let rig = Rig::start(2).await;
    for revision in (0..3).map(KINDS[0]) {
        let read = async |replica: u64| {
            for reader in (replica..READERS).step_by(2) {
                revision.send(rig.api(replica as usize), &reader.to_string()).await;
                if reader == READERS / 2 {
                    revision.make(rig.api(VICTIM)).await.into_result().unwrap();
                }
                revision.seen(rig.api(replica as usize)).await;
            }
        };
        tokio::join!(read(0), read(1));
        let live = revision.seen(rig.api(WITNESS)).await;
        assert_eq!(live[0][1], revision.after(READERS)[0][1]);
        rig.api(WITNESS).run_job("reconcile").await;
        assert_eq!(revision.seen(rig.api(WITNESS)).await, live);
    }
}
