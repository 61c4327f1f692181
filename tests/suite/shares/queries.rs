use serde_json::json;
use tokio::net::TcpStream;

use super::{Blockade, GREEDY, client};
use crate::api::answers::{table, top};
use crate::api::connections::open;
use crate::harness::TestApp;

const QUERIES_ARE_SLOW: &str = "LOCK TABLE detail";

async fn public_site() -> TestApp {
    let app = TestApp::start().await;
    app.put_site("default", json!({"public": true})).await;
    app.post("/hit").await.outcome("counted");
    app.run_job("checkpoint").await;
    app
}

async fn ask_as_strangers(app: &TestApp) -> Vec<TcpStream> {
    let mut streams = Vec::new();
    for address in (0..16).map(client) {
        streams.push(open(app, &format!("GET /stats/query HTTP/1.1\r\nX-Forwarded-For: {address}\r\n\r\n")).await);
    }
    streams
}

#[tokio::test]
async fn slow_queries_of_strangers_leave_turns_for_the_owner_for_other_reads_and_for_beacons() {
    let app = public_site().await;
    let mut blockade = Blockade::by(&app, QUERIES_ARE_SLOW).await;
    let _greedy = ask_as_strangers(&app).await;
    blockade.until_waiting(1).await;
    app.post("/hit").await.outcome("counted");
    assert_eq!(app.get("/stats/top/page").await.ok()["rows"][0]["pv"], 2);

    // The owner's query gets as far as Postgres, where fifteen strangers who asked first do not.
    let owners = tokio::spawn(app.get("/stats/query").admin().into_future());
    blockade.until_waiting(2).await;
    drop(blockade);
    assert_eq!(owners.await.unwrap().ok()["total"]["pv"], 2);
}

#[tokio::test]
async fn hanging_up_cancels_a_query_and_frees_its_turn() {
    let app = public_site().await;
    let mut blockade = Blockade::by(&app, QUERIES_ARE_SLOW).await;
    let greedy = ask_as_strangers(&app).await;
    blockade.until_waiting(1).await;
    drop(greedy);
    blockade.until_waiting(0).await;
    drop(blockade);
    assert_eq!(app.get("/stats/query").await.ok()["total"]["pv"], 1);
}

#[tokio::test]
async fn a_stranger_adds_only_so_much_new_text_to_detail_and_costs_the_others_nothing() {
    let app = public_site().await;
    let order = |text: String| json!({"name": "Order", "props": {"note": text}});
    for number in 0..200 {
        app.post("/event").client(GREEDY).json(order(format!("{number:0>2000}"))).await.outcome("counted");
    }
    app.post("/hit?url=/still-listed").client(GREEDY).await.outcome("counted");
    app.post("/event").client(&client(1)).json(order("of a reader".into())).await.outcome("counted");
    app.post("/event").client(GREEDY).json(order("of a reader".into())).await.outcome("counted");
    app.send("/events", (200..400).map(|number| order(format!("{number:0>2000}")))).await;

    let notes = app.read("/stats/query?metrics=events&by=prop.note&event=Order&limit=2").await;
    // 256 KiB pay for 131 notes of 2,016 bytes.
    assert_eq!(table(&notes["rows"], &["prop.note", "events"]), json!([["(other)", 69], ["of a reader", 2]]));
    assert_eq!(top(&app, "page").await["/still-listed"], 1);
}
