//! A question that outgrows its memory is read in several passes over people, and must give the same answer.

use fastrand::Rng;
use serde_json::json;

use crate::harness::TestApp;

/// The pages of 2,000 visits take about twice the least memory that a query can be given.
fn long_page(number: usize) -> String {
    format!("/{number:x<900}")
}

#[tokio::test]
async fn several_passes_give_the_answers_of_one() {
    let roomy = TestApp::start().await;
    let (mut random, mut hits, mut payments) = (Rng::with_seed(7), Vec::new(), Vec::new());
    for number in 0..2000 {
        let (visitor, start) = (random.u32(1..1500), 1_750_000_000 + random.u32(..200_000));
        let referrer = random.choice(["", "https://duckduckgo.com/", "https://t.co/"]).unwrap();
        hits.push(json!({"visitor": visitor, "url": long_page(number), "referrer": referrer, "at": start}));
        // Most visits have two users, who then seldom share a pass.
        for (minutes, page) in [(1, "/in"), (20, "/out")] {
            let user = random.u32(1..3000);
            hits.push(json!({"visitor": visitor, "user": user, "url": page, "at": start + minutes * 60}));
        }
        payments.push(json!({"name": "Paid", "user": random.u32(1..3000), "value": number, "at": start + 3000}));
    }
    for batch in hits.chunks(1000) {
        roomy.send("/hits", batch.to_vec()).await;
    }
    for batch in payments.chunks(1000) {
        roomy.send("/events", batch.to_vec()).await;
    }
    roomy.run_job("persist").await;
    let tight = roomy.replica_with("--query-mib", "1").await;
    let diskless = roomy.replica_with("--query-disk-mib", "0").await;
    let small_disk = roomy.replica_with("--query-disk-mib", "1").await;

    let metrics = "metrics=pv,uv,visits,bounce_rate,visit_duration,views_per_visit,value";
    for (question, figure) in [
        (format!("query?{metrics}"), "/total/visits"),
        (format!("query?{metrics}&by=last.source,returning&step=day"), "/rows/9/uv"),
        (format!("query?{metrics},conversion_rate&by=source&who.event=Paid"), "/total/value"),
        ("funnel?stage=page:/out&stage=event:Paid&by=first.source".to_owned(), "/stages/1/uv"),
        ("retention?step=day".to_owned(), "/cohorts/0/returned/1"),
        ("journeys?start=page:/in".to_owned(), "/rows/0/visits"),
        ("people?sort=value".to_owned(), "/rows/0/value"),
    ] {
        let path = format!("/stats/{question}&from=2025-06-15&not.like.last.entry_page=/1*");
        let answer = roomy.read(&path).await;
        assert!(answer.pointer(figure).is_some_and(|count| count.as_u64() > Some(0)), "{question}: {answer}");
        for replica in [&tight, &diskless, &small_disk, &roomy] {
            assert_eq!(replica.read(&path).await, answer, "{question}");
        }
    }

    // No number of passes helps with one person, which shows that the same pages did not fit above.
    let own = |number: usize| json!({"visitor": "one", "url": format!("{}?utm_source={number}", long_page(number))});
    for first in [0, 1000] {
        roomy.send("/hits", (first..first + 1000).map(own)).await;
    }
    let path = "/stats/query?not.like.last.entry_page=/1*";
    tight.get(path).admin().await.error(400, "of one person");
    roomy.read(path).await;
}
