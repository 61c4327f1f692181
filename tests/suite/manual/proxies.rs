//! Every Caddy and nginx block of the manual, in front of a real hitmeter.

use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use super::blocks::{Block, all_blocks};
use super::front::{Front, is_caddy_2_6, upstreams};
use crate::faults::rig::Replica;
use crate::harness::stores::{Postgres, Proxy, Redis, Step};
use crate::harness::{ADMIN_KEY, TestApp};

fn proxy_blocks() -> Vec<Block> {
    let mut blocks = all_blocks();
    blocks.retain(|block| ["caddyfile", "nginx"].contains(&block.language.as_str()));
    assert!(blocks.len() >= 5, "{blocks:?}");
    blocks
}

/// Every upstream of the block is `wire`, so it does not matter which one the proxy picks.
fn front_of(wire: &Proxy, block: &Block) -> Front {
    Front::start(block, &vec![wire.port(); upstreams(block).len()])
}

async fn answer(request: RequestBuilder, block: &Block) -> Value {
    let reply = request.send().await.unwrap();
    assert_eq!(reply.status(), 200, "{block:?}");
    reply.json().await.unwrap()
}

async fn page_views(app: &TestApp) -> u64 {
    app.read("/stats/daily").await["total"]["pv"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn ids_large_batches_and_the_clients_address_arrive_as_they_were_sent() {
    let app = TestApp::start().await;
    let wire = Proxy::to(app.address().port()).await;
    for block in proxy_blocks() {
        let front = front_of(&wire, &block);
        for (path, id) in [
            ("/view/posts//a/", "posts//a"),
            ("/view/%2F", "/"),
            ("/view/https%3A%2F%2Fblog.example%2F%3Fp%3D1%23top", "https://blog.example/?p=1#top"),
            ("/view/a%2F..%2Fb", "a/../b"),
            ("/view/100%25%20c++%20%E4%BD%A0?site=default", "100% c++ 你"),
        ] {
            assert_eq!(answer(front.call(Method::POST, path), &block).await["article_id"], id, "{block:?}");
        }

        let batch = format!("[{}{{}}, {{}}]", " ".repeat(2 << 20));
        let sent = front.call(Method::POST, "/hits").bearer_auth(ADMIN_KEY).body(batch);
        assert_eq!(answer(sent, &block).await["counted"], 2, "{block:?}");

        // With nobody to hand it to, the wire only notes the request.
        drop(wire.hold_at(Step::before(1).containing("X-Forwarded-For: 127.0.0.1\r\n")));
        answer(front.call(Method::POST, "/hit").header("X-Forwarded-For", "203.0.113.7"), &block).await;
        assert!(!wire.is_armed(), "the client's own word was passed on by {block:?}");

        // Under a prefix, this is the address without its slash.
        let dashboard = front.call(Method::GET, "").send().await.unwrap();
        assert!(dashboard.url().path().ends_with('/'), "{block:?}");
        assert_eq!(dashboard.text().await.unwrap(), app.get("/").await.text(), "{block:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hit_whose_reply_is_lost_counts_once_on_a_new_connection_and_on_a_reused_one() {
    let app = TestApp::start().await;
    let wire = Proxy::to(app.address().port()).await;
    for block in proxy_blocks() {
        for earlier_hits in [0, 4] {
            let front = front_of(&wire, &block);
            let before = page_views(&app).await;
            for _ in 0..earlier_hits {
                assert_eq!(front.call(Method::GET, "/hit?url=/earlier").send().await.unwrap().status(), 200);
            }
            wire.close_at(Step::after(1).containing("GET /hit?url=/lost"));
            let reply = front.call(Method::GET, "/hit?url=/lost").send().await.unwrap();
            assert!(!wire.is_armed());
            assert_eq!(page_views(&app).await - before, earlier_hits + 1, "{block:?}");
            assert_eq!(reply.status(), 502, "{block:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_replica_is_passed_over() {
    let app = TestApp::start().await;
    // It gets no hit, so it needs none of the other's data.
    let redis = Redis::start();
    let dying = Replica::start(&Postgres::shared().create_database().await, &redis.url(), &[]);
    let dying_port = Url::parse(&dying.api.url).unwrap().port().unwrap();
    let mut blocks = proxy_blocks();
    blocks.retain(|block| upstreams(block).len() > 1);
    assert_eq!(blocks.iter().map(|block| &block.language).collect::<Vec<_>>(), ["caddyfile", "nginx"]);
    for block in blocks {
        for method in [Method::GET, Method::POST] {
            let mut block = block.clone();
            if method == Method::POST && block.language == "caddyfile" && is_caddy_2_6() {
                // As the manual says to.
                block = block.with("lb_try_duration 5s\n", "lb_try_duration 5s\nbuffer_requests\n");
            }
            dying.restart();
            let front = Front::start(&block, &[dying_port, app.address().port()]);
            // Only now, or the proxy's first health check would find it out before any hit does.
            front.call(Method::GET, "/healthz").send().await.unwrap();
            dying.kill();
            let before = page_views(&app).await;
            for _ in 0..8 {
                let hit = match method {
                    Method::GET => front.call(Method::GET, "/hit?url=/a"),
                    _ => front.call(Method::POST, "/hit").json(&json!({"url": "/a"})),
                };
                assert_eq!(hit.send().await.unwrap().status(), 200, "{block:?}");
            }
            assert_eq!(page_views(&app).await - before, 8, "{block:?}");
        }
    }
    // The bodies came through too, or some hits would be of another page.
    assert_eq!(app.get("/stats/top/page?format=csv").admin().await.text().lines().count(), 2);
}
