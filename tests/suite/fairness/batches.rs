//! Large and stalled batch uploads.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::api::answers::totals;
use crate::api::connections::{open, patient};
use crate::harness::stores::Step;
use crate::harness::{ADMIN_KEY, TestApp};

fn hits(count: usize) -> Vec<Value> {
    (0..count).map(|page| json!({"url": format!("/{page}?utm_source=a&utm_medium=b&utm_campaign=c")})).collect()
}

#[tokio::test]
async fn stalled_uploads_delay_no_other_batch() {
    let app = patient().start().await;
    app.put_site("other", json!({})).await;
    let mut greedy = Vec::new();
    for sent in [10, 70_000] {
        for _ in 0..12 {
            let head =
                format!("POST /hits HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: 1000000\r\n\r\n");
            greedy.push(open(&app, &(head + &" ".repeat(sent))).await);
        }
    }
    app.send("/hits", hits(10)).await;
    app.send("/hits?site=other", hits(3000)).await;
    app.post("/hit").await.outcome("counted");
    assert_eq!(totals(&app, "site=other").await[0], 3000);
}

#[tokio::test(flavor = "multi_thread")]
async fn full_batches_wait_their_turn_and_a_beacon_goes_before_them() {
    let app = TestApp::builder().proxied().flag("--read-timeout-seconds", "600").start().await;
    let held = app.redis_proxy().hold_at(Step::before(1).containing(":counted"));
    let batch = || tokio::spawn(app.post("/hits").admin().json(json!(hits(10_000))).into_future());
    let batches: Vec<_> = (0..6).map(|_| batch()).collect();
    let held = held.await.unwrap();
    let beacon = tokio::spawn(app.post("/hit").into_future());
    held.release();

    beacon.await.unwrap().outcome("counted");
    assert!(!batches.iter().all(|batch| batch.is_finished()));
    for batch in join_all(batches).await {
        assert_eq!(batch.unwrap().ok()["counted"], 10_000);
    }
    assert_eq!(totals(&app, "").await[0], 60_001);
}
