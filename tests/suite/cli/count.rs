//! `hitmeter count`

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::command::{Hitmeter, Outcome, save};
use crate::faults::rig::sql;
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
        "\u{feff}Usage in June\r\n\r\nDate;Action;User;Count;\r\n17.06.2025 10:00;read;ann;1.200;\r\n;;;;\r\n16.06.2025;a,b;bo;2,0;\r\n16.06.2025;idle;cy;0;",
        "\tUSER\tACTION\tN\tTimestamp\n0\t ann\tread\t1,200\t6/17/2025 10:00 AM\n1\tbo\ta,b\t2\t1750068000\n",
        r#"{"labels": {"user": "ann", "action": "read"}, "n": 1200, "at": "2025-06-17 10:00"}

           {"user": "bo", "action": "a,b", "n": 2, "at": 1750068000}"#,
        r#"{"User": "ann", "Action": "read", "Count": 1200, "timestamp": "2025-06-17T10:00:00Z"}
           {"labels": {"user": "bo", "action": "a,b"}, "quantity": 2, "ts": 1750068000}"#,
    ] {
        assert_eq!(count(&app, "", file).await.succeeds().stdout, "2 counted\n");
        assert_eq!(rows(&app).await, CLEAN_ROWS, "{file}");
        app.delete("/admin/sites/default/data").admin().await.assert_status(204);
    }
}

#[tokio::test]
async fn every_refused_row_is_named_by_line_and_the_mended_file_counts_once() {
    let app = TestApp::start().await;
    let good = format!("src_ip,n,at\n{}\n", "203.0.113.7,1,2025-06-18 11:00\n".repeat(6000));
    let bad = [
        ("nobody,1,2025-06-18", "`src_ip`"),
        ("203.0.113.7,1.5,2025-06-18", "n: \"1.5\""),
        ("203.0.113.7,1,2025-06-01", "late"),
        ("203.0.113.7,1,2025-06-19", "future"),
        ("203.0.113.7,1,noon", "at: \"noon\""),
        (",1,2025-06-18", "src_ip: the cell is empty"),
        ("203.0.113.7,,2025-06-18", "n: the cell is empty"),
        ("203.0.113.7,1,", "at: the cell is empty"),
    ];
    let send = async |rows: &str| command(&app, "sources -").await.input(format!("{good}{rows}")).run().await;
    let mut outcome = send(&bad.map(|(row, _)| row).join("\n")).await.fails().says("8 rows refused");
    for ((_, cause), line) in bad.iter().zip(6003..) {
        outcome = outcome.says(&format!("line {line}: {cause}"));
    }
    for (row, cause) in [bad[1], bad[2]] {
        send(row).await.fails().says(cause).says("nothing was counted");
    }
    assert_eq!(app.read("/stats/counters/sources").await["total"], 0);
    assert!(!app.everything_stored().await.contains(&hex_of("203.0.113.7")));

    send("203.0.113.7,4,2025-06-18").await.succeeds().says("6,001 counted");
    app.set_time("2025-06-20T12:00:00Z");
    send("203.0.113.7,4,2025-06-18").await.succeeds().says("0 counted, 6,001 already counted");
    assert_eq!(app.read("/stats/counters/sources?date=2025-06-18").await["total"], 6004);
}

fn hex_of(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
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
        (calls, "--ignore \"calls\""),
        ("{\"user\": \"ann\", \"action\": \"read\"}\n{\"user\": \n", "line 2: not a JSON"),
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
async fn a_dry_run_counts_nothing_and_leaves_the_file_to_be_counted() {
    let app = TestApp::start().await;
    assert_eq!(count(&app, "--dry-run", CLEAN).await.succeeds().stdout, "2 would be counted\n");
    assert!(rows(&app).await.is_empty());
    count(&app, "", CLEAN).await.succeeds();
    assert_eq!(rows(&app).await, CLEAN_ROWS);
}

#[tokio::test]
async fn a_row_of_totals_is_left_out_with_a_notice() {
    let app = TestApp::start().await;
    let outcome = count(&app, "", "user,action,n\nann,read,3\nann,read,1\nTotal,,4\n").await;
    outcome.succeeds().says("line 4, a row of totals was left out");
    assert_eq!(usage(&app).await["total"], 4);
}

#[tokio::test]
async fn the_same_rows_count_once_in_any_spelling_when_ids_have_expired_and_redis_is_empty() {
    let app = TestApp::start().await;
    let with_ids = "user,action,id\ncy,read,order-7\n";
    for file in [CLEAN, with_ids] {
        count(&app, "", file).await.succeeds();
    }
    app.set_time("2025-07-30T12:00:00Z");
    app.run_job("archive").await;
    app.redis().command(&["FLUSHALL"]).await;
    let saved_anew = "At;Qty;User;Action\r\n16.06.2025 10:00;2;bo;a,b\r\n17.06.2025 10:00;1.200;ann;read\r\n";
    for (options, file) in [("", CLEAN), ("--again", CLEAN), ("", saved_anew), ("", with_ids), ("--again", with_ids)] {
        count(&app, options, file).await.succeeds().says("0 counted, ");
    }
    command(&app, "usage -").await.input(CLEAN).run().await.succeeds().says("0 counted, 2 already counted");
    assert_eq!(app.read("/stats/counters/usage?from=2025-06-01").await["total"], 1203);
}

#[tokio::test]
async fn a_repeat_of_rows_without_a_time_or_an_id_is_refused_until_it_is_meant() {
    let app = TestApp::start().await;
    let file = "user,action,id\nann,read,\nann,read,\nann,read,order-7\n";
    count(&app, "", file).await.succeeds().says("3 counted");
    count(&app, "", file).await.fails().says("repeats 2 rows").says("--again");
    assert_eq!(usage(&app).await["total"], 3);
    count(&app, "--again", file).await.succeeds().says("2 counted, 1 already counted");
    assert_eq!(usage(&app).await["total"], 5);
}

#[tokio::test]
async fn a_file_that_has_grown_or_whose_day_was_purged_counts_what_it_is_told_to() {
    let app = TestApp::start().await;
    count(&app, "", CLEAN).await.succeeds();
    let grown = format!("{CLEAN}ann,read,5,2025-06-17T11:00:00Z\ncy,read,7,2025-06-18\n");
    count(&app, "", &grown).await.fails().says("repeats 2 rows").says("--only-new");
    assert_eq!(rows(&app).await, CLEAN_ROWS);
    count(&app, "--only-new", &grown).await.succeeds().says("2 counted, 2 already counted");

    app.delete("/admin/sites/default/data?date=2025-06-17").admin().await.assert_status(204);
    count(&app, "--only-new", &grown).await.succeeds().says("2 counted, 2 already counted");
    assert_eq!(rows(&app).await, ["2025-06-16 bo a,b 2", "2025-06-17 ann read 1205", "2025-06-18 cy read 7"]);
}

#[tokio::test]
async fn a_counted_file_that_has_been_edited_does_not_count_its_other_rows_twice() {
    let app = TestApp::start().await;
    let file = |first: u32| {
        let rows = (1..=20).map(|row| format!("u{row},read,{},2025-06-17\n", if row == 1 { first } else { 1 }));
        format!("user,action,n,at\n{}", rows.collect::<String>())
    };
    count(&app, "", file(1)).await.succeeds();
    for options in ["", "--only-new"] {
        count(&app, options, file(9)).await.fails().says("has been counted before");
    }
    count(&app, "", "user,action,n,at\nu1,read,-1,2025-06-17\nu1,read,9,2025-06-17\n").await.succeeds();
    assert_eq!(usage(&app).await["total"], 28);
    count(&app, "--again", file(9)).await.succeeds().says("20 counted");
}

#[tokio::test]
async fn the_ids_of_a_file_and_of_the_api_are_the_same_ids() {
    let app = TestApp::start().await;
    let post = |id: &str, n: u32| app.post(&format!("/count/usage?user=ann&action=read&id={id}&n={n}")).admin();
    post("a", 1).await.outcome("counted");
    let file = |rows: &str| format!("user,action,id,n\nann,read,b,10\n{rows}");
    count(&app, "", file("ann,read,a,2\n")).await.fails().says("line 3: conflict");
    count(&app, "", file("ann,read,b,20\n")).await.fails().says("line 3: conflict");
    app.replayed().await;
    assert_eq!(usage(&app).await["total"], 1);

    let outcome = count(&app, "", file("ann,read,a,1\nann,read,b,10\n")).await;
    outcome.succeeds().says("1 counted, 2 already counted");
    post("b", 10).await.outcome("duplicate");
    post("b", 11).await.error(409, "conflict");
    assert_eq!(usage(&app).await["total"], 11);
}

#[tokio::test]
async fn a_command_that_is_killed_halfway_has_counted_nothing() {
    let app = TestApp::start().await;
    let proxy = Proxy::to(app.address().port()).await;
    let file = format!("user,action\n{}", "ann,read\n".repeat(5001));
    save(&app, "counts", &file);
    let reached = proxy.hold_at(Step::before(1).containing("part=1"));
    let mut child = command(&app, &format!("usage counts --url http://127.0.0.1:{}", proxy.port())).await.spawn();
    let _held = reached.await;
    child.kill().await.unwrap();
    assert_eq!(usage(&app).await["total"], 0);
    count(&app, "", &file).await.succeeds();
    assert_eq!(usage(&app).await["total"], 5001);

    for (age, parts_left) in [("23 hours", 1), ("25 hours", 0)] {
        sql(app.database_url(), &format!("UPDATE upload_parts SET stored_at = now() - interval '{age}'")).await;
        app.run_job("archive").await;
        assert_eq!(sql(app.database_url(), "SELECT FROM upload_parts").await, parts_left);
    }
}

#[tokio::test]
async fn a_server_that_loses_postgres_with_all_rows_added_has_counted_none_and_keeps_no_id() {
    let app = TestApp::builder().proxied().start().await;
    let file = "user,action,id\nann,read,a\nbo,read,b\n";
    app.postgres_proxy().close_at(Step::before(1).containing("INSERT INTO upload_answers"));
    count(&app, "--retry-seconds 0", file).await.fails().says("run the command again");
    assert!(!app.postgres_proxy().is_armed());
    assert_eq!(usage(&app).await["total"], 0);
    app.post("/count/usage?user=ann&action=read&id=a").admin().await.outcome("counted");
    count(&app, "", file).await.succeeds().says("1 counted, 1 already counted");
}

#[tokio::test]
async fn a_request_whose_reply_is_lost_is_sent_again_and_counts_once() {
    let app = TestApp::start().await;
    let proxy = Proxy::to(app.address().port()).await;
    for (options, request) in [("", "PUT /count"), ("--again", "POST /count"), ("--stream", "POST /count")] {
        proxy.close_at(Step::after(1).containing(request));
        let words = format!("usage - {options} --url http://127.0.0.1:{}", proxy.port());
        command(&app, &words).await.input("user,action\nann,read\nann,read\n").run().await.succeeds();
        assert!(!proxy.is_armed());
    }
    assert_eq!(usage(&app).await["total"], 6);
}

#[tokio::test]
async fn a_file_that_several_commands_send_at_once_counts_once() {
    let app = TestApp::start().await;
    save(&app, "counts", CLEAN);
    let runs = (0..4).map(|_| async { command(&app, "usage counts").await.run().await.succeeds().stdout });
    let said = futures_util::future::join_all(runs).await;
    assert_eq!(said.iter().filter(|said| *said == "2 counted\n").count(), 1, "{said:?}");
    assert_eq!(rows(&app).await, CLEAN_ROWS);
}

#[tokio::test]
async fn a_stream_is_sent_as_it_comes_and_a_bad_row_spoils_no_other() {
    let app = TestApp::start().await;
    let mut child = command(&app, "usage - --stream").await.spawn();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"user,action\nann,\nann,read\n").await.unwrap();
    eventually("the row is counted", async || usage(&app).await["total"] == 1).await;
    drop(pipe);
    Outcome::of(child).await.fails().says("line 2: action").says("1 counted, 1 refused");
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
