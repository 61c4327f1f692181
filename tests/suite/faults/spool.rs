//! Events that wait on disk while Redis is away.

use std::fs;

use serde_json::json;

use super::outages::{hit, lifetime_pv};
use super::rig::{Live, Replica, Rig};
use crate::harness::eventually;
use crate::harness::stores::Redis;

async fn pv_after_replay(replica: &Replica) -> u64 {
    replica.replayed().await;
    lifetime_pv(&replica.api).await
}

#[tokio::test(flavor = "multi_thread")]
async fn queued_events_survive_a_kill() {
    let rig = Rig::start(1).await;
    rig.redis().kill();
    rig.send_some(0).await;
    rig.replicas[0].kill();
    assert!(!rig.replicas[0].spooled().is_empty());
    rig.redis().restart();
    rig.replicas[0].restart();
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queued_event_that_was_sent_twice_counts_once() {
    let rig = Rig::start(2).await;
    rig.redis().kill();
    for replica in [0, 0, 1] {
        let answer = rig.api(replica).post("/hit", json!({"id": "once"})).await;
        assert_eq!((answer.status, &answer.body["status"]), (Some(202), &json!("queued")));
    }
    rig.redis().restart();
    pv_after_replay(&rig.replicas[0]).await;
    assert_eq!(pv_after_replay(&rig.replicas[1]).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_torn_last_record_spoils_none_before_it() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    let tears: [fn(&mut Vec<u8>, usize); 4] = [
        |file, last_record| file.truncate(last_record + 2),
        |file, _| file.truncate(file.len() - 1),
        |file, _| *file.last_mut().unwrap() ^= 0xff,
        |file, last_record| file[last_record..].fill(0),
    ];
    for (tear, expected) in tears.into_iter().zip([2, 4, 6, 8]) {
        rig.redis().kill();
        for _ in 0..2 {
            assert_eq!(hit(&replica.api, "/whole").await, "queued");
        }
        let segment = replica.spooled().pop().unwrap();
        let last_record = fs::read(&segment).unwrap().len();
        // Stands for a record that was being written when the power failed.
        assert_eq!(hit(&replica.api, "/torn").await, "queued");
        replica.kill();
        let mut file = fs::read(&segment).unwrap();
        assert!(file.len() > last_record);
        tear(&mut file, last_record);
        fs::write(&segment, file).unwrap();

        rig.redis().restart();
        replica.restart();
        assert_eq!(pv_after_replay(replica).await, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_segment_is_padded_with_zeros_and_a_frame_that_is_torn_there_is_no_damage() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    rig.redis().kill();
    let batch = json!(vec![json!({"url": format!("/{}", "long".repeat(100))}); 20]);
    for _ in 0..12 {
        assert_eq!(replica.api.post("/hits", &batch).await.body["queued"], 20);
    }
    let segment = replica.spooled().pop().unwrap();
    let mut file = fs::read(&segment).unwrap();
    assert_eq!(replica.api.metric("hitmeter_spool_used_bytes").await as usize, file.len());
    replica.kill();
    let end = file.iter().rposition(|byte| *byte != 0).unwrap();
    assert!(file.len() - end > 100_000, "{end} of {}", file.len());
    file[end / 4096 * 4096 - 4096..].fill(0);
    fs::write(&segment, file).unwrap();

    rig.redis().restart();
    replica.restart();
    assert_eq!(pv_after_replay(replica).await, 220);
    replica.api.run_job("checkpoint").await;
    eventually("the spool is cut", async || replica.api.metric("hitmeter_spool_used_bytes").await == 0).await;
    assert!(!replica.log().contains("damaged"), "{}", replica.log());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_spool_refuses_events_and_keeps_those_it_took() {
    let rig = Rig::start_with(Live::Single(Redis::start()), 1, &[("HITMETER_SPOOL_MIB", "1")]).await;
    let replica = &rig.replicas[0];
    rig.redis().kill();
    let batch = json!(vec![json!({"url": format!("/{}", "long".repeat(100))}); 200]);
    let mut queued = 0;
    let refusal = loop {
        let answer = replica.api.post("/hits", &batch).await;
        if answer.status != Some(202) {
            break answer;
        }
        queued += answer.body["queued"].as_u64().unwrap();
        let bytes: u64 = replica.spooled().iter().map(|file| file.metadata().unwrap().len()).sum();
        assert!(bytes <= 1 << 20, "the spool has grown to {bytes} bytes");
    };
    assert_eq!(refusal.status, Some(503), "{refusal:?}");
    assert!(refusal.body["error"]["message"].to_string().contains("HITMETER_SPOOL_MIB"), "{refusal:?}");
    assert!(queued > 0);

    rig.redis().restart();
    assert_eq!(pv_after_replay(replica).await, queued);
    // The refusal closed the segment, so the replay can find Redis before the writer does.
    eventually("the writer has found Redis", async || replica.api.get("/readyz").await.body["redis"] == "up").await;
    assert_eq!(hit(&replica.api, "/later").await, "counted");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spool_that_cannot_be_written_refuses_events() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    rig.redis().kill();
    fs::remove_dir_all(replica.spool_folder()).unwrap();
    fs::write(replica.spool_folder(), "a file where the folder was").unwrap();
    assert_eq!(replica.api.post("/hit", "").await.status, Some(503));

    fs::remove_file(replica.spool_folder()).unwrap();
    fs::create_dir(replica.spool_folder()).unwrap();
    assert_eq!(hit(&replica.api, "/a").await, "queued");
    rig.redis().restart();
    assert_eq!(pv_after_replay(replica).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_the_spool_nor_the_log_names_a_visitor() {
    let rig = Rig::start(1).await;
    let replica = &rig.replicas[0];
    rig.redis().kill();
    let agent = "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0";
    let event = json!({"ip": "203.0.113.77", "user_agent": agent, "visitor": "alice@example.com"});
    for path in ["/hit?url=/a-page", "/view/an-article"] {
        assert_eq!(replica.api.post(path, &event).await.status, Some(202));
    }

    let mut written = replica.log().into_bytes();
    written.extend(replica.spooled().iter().flat_map(|file| fs::read(file).unwrap()));
    let holds = |text: &[u8]| memchr::memmem::find(&written, text).is_some();
    assert!(holds(b"an-article"), "the spool is not in a form that this test can search");
    for secret in [&b"203.0.113"[..], &[203, 0, 113, 77], &[77, 113, 0, 203], b"alice", b"Gecko"] {
        assert!(!holds(secret), "{}", secret.escape_ascii());
    }
}
