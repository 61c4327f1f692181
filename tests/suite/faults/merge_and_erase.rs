//! A merge of articles and an erasure are atomic under a kill at any step, and also apply to events
//! that are in flight.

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

/// The change under test. Each round uses its own two names, `goneN` and `keptN`.
#[derive(Clone, Copy, Debug)]
enum Change {
    Merge { round: usize },
    Erasure { round: usize },
}

impl Change {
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

    /// The change is applied either way. A merge answers 503, because the totals in its answer would be too low.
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

    /// What the two names show before the change, when this many visitors have been sent.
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

const KINDS: [fn(usize) -> Change; 2] = [|round| Change::Merge { round }, |round| Change::Erasure { round }];

/// Kills the victim when the change reaches `step`. Returns false if the change ended before that step.
async fn interrupt(rig: &Rig, change: Change, proxy: &Proxy, step: Step) -> bool {
    let (victim, witness, context) = (&rig.replicas[VICTIM], rig.api(WITNESS), format!("{change:?} at {step:?}"));
    change.send(witness, "saved").await;
    witness.run_job("checkpoint").await;
    change.send(witness, "unsaved").await;
    assert_eq!(change.seen(witness).await, change.before(2));

    let (held, made) = (proxy.hold_at(step), change.make(&victim.api));
    tokio::pin!(made);
    let held = tokio::select! {
        held = held => held.unwrap(),
        answer = &mut made => {
            answer.into_result().unwrap();
            proxy.restore();
            return false;
        }
    };
    victim.kill();
    drop(held);
    made.await;
    let seen = change.seen(witness).await;
    assert!([change.before(2), change.after(2)].contains(&seen), "{seen:?} after a kill in {context}");

    change.send(witness, "later").await;
    change.make(witness).await.into_result().unwrap();
    assert_eq!(change.seen(witness).await, change.after(3), "{context}");
    witness.run_job("reconcile").await;
    assert_eq!(change.seen(witness).await, change.after(3), "{context}");
    victim.restart();
    true
}

async fn walk(stride: usize) {
    let (rig, mut rounds) = (Rig::start(2).await, 0..);
    for kind in KINDS {
        for (store, proxy) in [("Redis", rig.redis_proxy(VICTIM)), ("Postgres", &rig.proxies[VICTIM].postgres)] {
            let mut kills = 0;
            while interrupt(&rig, kind(rounds.next().unwrap()), proxy, Step::after(1 + kills * stride)).await {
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
    for change in KINDS.map(|kind| kind(0)) {
        change.send(witness, "live").await;
        rig.redis_proxy(VICTIM).cut();
        assert_eq!(change.send(&victim.api, "spooled").await["queued"], 4);
        victim.kill();
        change.make_while_a_replica_is_awaited(witness).await;

        rig.redis_proxy(VICTIM).restore();
        victim.restart();
        victim.replayed().await;
        for api in [witness, &victim.api] {
            assert_eq!(change.seen(api).await, change.after(2), "{change:?}");
        }
    }
}

/// The network holds a batch back until its replica has given up on it, and the change is over.
#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_reaches_redis_late_undoes_no_merge_or_erasure() {
    let rig = Rig::start(2).await;
    let (victim, witness, proxy) = (&rig.replicas[VICTIM], rig.api(WITNESS), rig.redis_proxy(VICTIM));
    for change in KINDS.map(|kind| kind(0)) {
        eventually("the writer has found Redis", async || victim.api.get("/readyz").await.body["redis"] == "up").await;
        change.send(&victim.api, "live").await;
        let held = proxy.hold_at(Step::before(1).containing("gone0"));
        let hold_up = async {
            let held = timeout(PATIENCE, held).await.unwrap().unwrap();
            proxy.refuse_new_connections();
            held
        };
        let (answer, held) = tokio::join!(change.send(&victim.api, "late"), hold_up);
        assert_eq!(answer["queued"], 4);
        change.make_while_a_replica_is_awaited(witness).await;

        held.release();
        proxy.restore();
        victim.replayed().await;
        assert_eq!(change.seen(witness).await, change.after(2), "{change:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn views_that_arrive_on_both_replicas_during_a_merge_all_count_once() {
    const READERS: u64 = 40;
    let rig = Rig::start(2).await;
    for change in (0..3).map(KINDS[0]) {
        let read = async |replica: u64| {
            for reader in (replica..READERS).step_by(2) {
                change.send(rig.api(replica as usize), &reader.to_string()).await;
                if reader == READERS / 2 {
                    change.make(rig.api(VICTIM)).await.into_result().unwrap();
                }
                change.seen(rig.api(replica as usize)).await;
            }
        };
        tokio::join!(read(0), read(1));
        let live = change.seen(rig.api(WITNESS)).await;
        assert_eq!(live[0][1], change.after(READERS)[0][1]);
        rig.api(WITNESS).run_job("reconcile").await;
        assert_eq!(change.seen(rig.api(WITNESS)).await, live);
    }
}
