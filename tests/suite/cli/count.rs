//! `hitmeter count`

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::command::{Hitmeter, Outcome, save};
use crate::harness::stores::{Port, Proxy, Step};
use crate::harness::{TestApp, eventually};

const CLEAN: &str = "user,action,n,at\nann,read,1200,2025-06-17T10:00:00Z\nbo,\"a,b\",2,2025-06-16T10:00:00Z\n";
const CLEAN_ROWS: [&str; 2] = ["2025-06-16 bo a,b 2", "2025-06-17 ann read 1200"];

async fn command(app: &TestApp, words: &str) -> Hitmeter {
    let key = app.create_key("default", "write").await;
    Hitmeter::beside(app, &format!("count {words}")).env("HITMETER_URL", &app.url()).env("HITMETER_KEY", &key)
}

pub async fn count(app: &TestApp, options: &str, file: impl AsRef<[u8]>) -> Outcome {
    save(app, "counts", file);
    command(app, &format!("usage counts {options}")).await.run().await
}

async fn usage(app: &TestApp) -> Value {
    app.read("/stats/counters/usage?from=2025-06-12&to=2025-06-18&step=day&by=user,action").await
}

/// Each as `date user action count`.
pub async fn rows(app: &TestApp) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let row = |row: &Value| {
        let [start, user, action] = [&row["start"], &row["labels"]["user"], &row["labels"]["action"]].map(text);
        format!("{start:.10} {user} {action} {}", row["count"])
    };
    usage(app).await["rows"].as_array().unwrap().iter().map(row).collect()
}

#[tokio::test]
async fn a_file_gives_the_same_counts_however_it_was_saved() {
    let app = TestApp::start().await;
    for file in [
        CLEAN,
        "\u{feff}Usage in June\r\n\r\nDate;Action;User;Count;Note\r\n17.06.2025 10:00;read;ann;1.200;\r\n;;;;\r\n16.06.2025;a,b;bo;2,0;late",
        "\tUSER\tACTION\tN\tTimestamp\n0\t ann\tread\t1,200\t6/17/2025 10:00 AM\n1\tbo\ta,b\t2\t1750068000\n",
        r#"{"labels": {"user": "ann", "action": "read"}, "n": 1200, "at": "2025-06-17 10:00"}

           {"user": "bo", "action": "a,b", "n": 2, "at": 1750068000}"#,
        r#"{"User": "ann", "Action": "read", "Count": 1200, "timestamp": "2025-06-17T10:00:00Z", "status": 200}
           {"labels": {"user": "bo", "action": "a,b"}, "quantity": 2, "ts": 1750068000}"#,
    ] {
        assert_eq!(count(&app, "", file).await.succeeds().stdout, "2 counted\n");
        assert_eq!(rows(&app).await, CLEAN_ROWS, "{file}");
        app.delete("/admin/sites/default/data").admin().await.assert_status(204);
    }
}

#[tokio::test]
async fn refused_rows_are_named_by_line_and_spoil_no_other() {
    let app = TestApp::start().await;
    let file = "src_ip,n,at\n203.0.113.7,1,\n\nnobody,1,\n203.0.113.7,1.5,\n203.0.113.7,1,2025-06-01\n\
                203.0.113.7,1,2025-06-19\n203.0.113.7,1,noon\n,1,\n203.0.113.7,4,\n";
    command(&app, "sources -")
        .await
        .input(file)
        .run()
        .await
        .fails()
        .says("2 counted, 6 refused")
        .says("line 4: ")
        .says("line 5: n: \"1.5\"")
        .says("line 6: late")
        .says("line 7: future")
        .says("line 8: at: \"noon\"")
        .says("line 9: src_ip")
        .says("line 2 and 2 more, an empty time was taken as now");
    assert_eq!(app.read("/stats/counters/sources").await["total"], 5);

    let file = "{\"user\": \"ann\", \"action\": \"read\"}\n{\"user\": \n{\"user\": \"bo\"}\n";
    count(&app, "", file).await.fails().says("1 counted, 2 refused").says("line 2: not a JSON").says("line 3: ");
}

#[tokio::test]
async fn an_ambiguous_file_is_not_sent_until_an_option_settles_it() {
    let app = TestApp::start().await;
    app.set_time("2025-06-05T12:00:00Z");
    let dates = "user,action,at\nann,read,2025-06-04\nann,read,04/06/2025\n";
    let calls = "user,action,calls\nann,read,7\n";
    for (file, cause) in [
        (dates, "line 3: \"04/06/2025\" may have the day or the month first"),
        ("user,action,at\na,b,13/05/2025\na,b,05/14/2025\n", "lines 2 and 3"),
        (calls, "rename it to n"),
        ("user,action,when\nann,read,2025-06-04\n", "rename it to at"),
        ("user,n\nann,1\n", "a column for action"),
        ("user,action\nann,read\n\"bo,read\n", "line 3: a quote"),
        ("\n", "the file is empty"),
        ("[\n{\"user\": \"ann\"}\n]", "not JSON Lines"),
    ] {
        assert_eq!(count(&app, "", file).await.fails().says(cause).stdout, "");
    }
    count(&app, "--date-order dmy", dates).await.succeeds();
    count(&app, "--ignore calls", calls).await.succeeds();
    count(&app, "", "user,action,at\na,b,06/04/2025\na,b,05/31/2025\n").await.succeeds();
    assert_eq!(app.read("/stats/counters/usage?date=2025-06-04").await["total"], 3);
    assert_eq!(app.read("/stats/counters/usage?date=2025-06-05").await["total"], 1);
}

#[tokio::test]
async fn a_json_field_that_looks_like_the_amount_or_the_time_is_not_dropped_unasked() {
    let app = TestApp::start().await;
    let file = r#"{"user": "ann", "action": "read", "calls": 7}
                  {"user": "ann", "action": "read", "when": "2025-06-17T10:00:00Z"}"#;
    count(&app, "", file).await.fails().says("line 1: \"calls\"").says("rename it to n").says("rename it to at");
    assert_eq!(usage(&app).await["total"], 0);
    count(&app, "--ignore calls --ignore when", file).await.succeeds();
    assert_eq!(rows(&app).await, ["2025-06-18 ann read 2"]);
}

#[tokio::test]
async fn what_is_assumed_of_a_row_is_said() {
    let app = TestApp::start().await;
    let outcome = count(&app, "", "user,action,n\nann,read,3\nann,read\nTotal,,4\n").await;
    outcome.succeeds().says("line 3, an empty n was taken as 1").says("line 4, a row of totals was left out");
    assert_eq!(usage(&app).await["total"], 4);
}

#[tokio::test]
async fn a_file_sent_again_counts_once_and_a_pipe_only_by_its_own_ids() {
    let app = TestApp::start().await;
    let file = "user,action,id\nann,read,\nann,read,\nann,read,order-7\n";
    count(&app, "", file).await.succeeds().says("3 counted");
    count(&app, "", file).await.succeeds().says("0 counted, 3 already counted");
    let outcome = command(&app, "usage -").await.input(file).run().await;
    outcome.succeeds().says("2 counted, 1 already counted");
    assert_eq!(usage(&app).await["total"], 5);
}

#[tokio::test]
async fn a_batch_whose_reply_is_lost_is_sent_again_and_counts_once() {
    let app = TestApp::start().await;
    let proxy = Proxy::to(app.address().port()).await;
    proxy.close_at(Step::after(1).containing("POST /count"));
    let file = format!("user,action\n{}", "ann,read\n".repeat(2500));
    let words = format!("usage - --url http://127.0.0.1:{}", proxy.port());
    command(&app, &words).await.input(file).run().await.succeeds();
    assert!(!proxy.is_armed());
    assert_eq!(usage(&app).await["total"], 2500);
}

#[tokio::test]
async fn rows_from_an_open_pipe_are_sent_as_they_come() {
    let app = TestApp::start().await;
    let mut child = command(&app, "usage -").await.spawn();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"user,action\nann,read\n").await.unwrap();
    eventually("the row is counted", async || usage(&app).await["total"] == 1).await;
    drop(pipe);
    Outcome::of(child).await.succeeds();
}

#[tokio::test]
async fn a_wrong_address_key_counter_or_file_is_named() {
    let app = TestApp::start().await;
    let closed = Port::reserve();
    for (words, cause) in [
        (format!("usage - --url http://127.0.0.1:{}", closed.number()), "check --url"),
        ("usage - --url localhost:8080".into(), "must start with http://"),
        ("usage - --url 127.0.0.1:8080".into(), "must start with http://"),
        ("usage - --key wrong".into(), "401"),
        ("nothing -".into(), "nothing"),
        ("usage missing.csv".into(), "missing.csv"),
    ] {
        command(&app, &words).await.input(CLEAN).run().await.fails().says(cause);
    }
    assert_eq!(usage(&app).await["total"], 0);
}
