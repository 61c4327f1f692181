//! A command that fails inside a script leaves nothing that passes for finished.

use std::collections::BTreeSet;
use std::fs;

use futures_util::future::join_all;
use redis::Value;
use regex::Regex;
use serde_json::json;
use tokio::process::Command;

use super::outages::{hit, lifetime_pv};
use super::rig::{Api, Live, Rig};
use crate::harness::eventually;
use crate::harness::stores::Redis;

const COHORT: u32 = 0;
/// A denied command mostly costs waiting, so this many rigs share the commands.
const RIGS: usize = 6;

/// Every Redis command that the scripts' source names, so that a new one cannot be forgotten.
async fn commands_of_scripts(redis: &Redis) -> BTreeSet<String> {
    let folders = ["ledger/redis", "articles/cache", "traffic/lifetime"];
    let files =
        folders.iter().flat_map(|folder| fs::read_dir(format!("{}/src/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap());
    let scripts = files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "lua");
    let source: String = scripts.map(|path| fs::read_to_string(path).unwrap()).collect();
    let mut commands = BTreeSet::new();
    for word in Regex::new("'([A-Z]+)'").unwrap().captures_iter(&source) {
        if redis.command(&["COMMAND", "INFO", &word[1]]).await != Value::Array(vec![Value::Nil]) {
            commands.insert(word[1].to_owned());
        }
    }
    assert!(commands.len() > 15 && commands.contains("PFADD"), "{commands:?}");
    commands
}

/// Runs `test` on several rigs at once, each with its share of the scripts' commands.
async fn for_all_commands(test: impl AsyncFn(Rig, &[String])) {
    let commands = Vec::from_iter(commands_of_scripts(&Redis::start()).await);
    let mut tests = Vec::new();
    for share in commands.chunks(commands.len().div_ceil(RIGS)) {
        tests.push(test(start().await, share));
    }
    join_all(tests).await;
}

async fn allow(redis: &Redis, rule: &str) {
    redis.command(&["ACL", "SETUSER", "default", rule]).await;
}

async fn start() -> Rig {
    let rig = Rig::start(1).await;
    assert_eq!(rig.oracle.open_cohort(false), COHORT);
    rig
}

/// Events of every kind, one of them sent twice with an id, and the reads and jobs that follow them.
async fn use_every_script(rig: &Rig, id: &str) {
    let api = rig.api(0);
    rig.send_in(COHORT, 0).await;
    for _ in 0..2 {
        api.post("/count/sources", json!({"id": id, "labels": {"src_ip": "::1"}})).await.into_result().unwrap();
    }
    rig.spot_check(api).await;
    _ = api.try_job("reconcile").await;
    rig.spot_check(api).await;
}

async fn settle(rig: &Rig, ids: u64) {
    let api = rig.api(0);
    eventually("the writers have found Redis", async || api.get("/readyz").await.body["redis"] == "up").await;
    rig.audit().await;
    let yesterday = rig.oracle.opened_at.date_naive().pred_opt().unwrap();
    assert_eq!(api.read(&format!("/stats/counters/sources?from={yesterday}")).await["total"], ids);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_each_command_denied_in_turn_every_event_counts_once() {
    for_all_commands(async |rig, commands| {
        for (ids, command) in (1..).zip(commands) {
            println!("denying {command} at {}", rig.api(0).url);
            allow(rig.redis(), &format!("-{command}")).await;
            use_every_script(&rig, command).await;
            allow(rig.redis(), "+@all").await;
            settle(&rig, ids).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_and_a_start_name_each_command_that_is_denied() {
    for_all_commands(async |rig, commands| {
        let replica = &rig.replicas[0];
        for command in commands {
            rig.redis().command(&["FLUSHALL"]).await;
            allow(rig.redis(), &format!("-{command}")).await;
            let doctor = Command::from(replica.beside(&["doctor"])).output().await.unwrap();
            let findings = String::from_utf8_lossy(&doctor.stdout);
            assert!(!doctor.status.success() && findings.contains(&format!("`{command} ")), "{command}: {doctor:?}");
            let error = replica.refused_start().await;
            assert!(error.contains(&format!("`{command} ")), "{command}: {error}");
            allow(rig.redis(), "+@all").await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rights_that_the_manual_lists_are_enough_and_a_rehearsal_leaves_nothing() {
    let manual = include_str!("../../../docs/reference/configuration.md");
    let rights = manual.split('`').find(|code| code.starts_with("~hm:*")).unwrap();
    let rig = start().await;
    let mut set_user = vec!["ACL", "SETUSER", "hitmeter", "on", ">secret"];
    set_user.extend(rights.split(' '));
    rig.redis().command(&set_user).await;
    rig.redis().command(&["FLUSHALL"]).await;
    rig.replicas[0].set("REDIS_URL", &rig.redis().url().replace("//", "//hitmeter:secret@"));
    rig.replicas[0].restart();
    assert_eq!(rig.redis().ask::<Vec<String>>(&["KEYS", "hm:{*.0}:*"]).await, [""; 0]);

    use_every_script(&rig, "a").await;
    assert_eq!(rig.oracle.queued.load(std::sync::atomic::Ordering::SeqCst), 0);
    rig.api(0).run_job("archive").await;
    settle(&rig, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_each_key_of_the_wrong_type_in_turn_every_event_counts_once() {
    let rig = start().await;
    let redis = rig.redis();
    let keys = async || {
        rig.send_in(COHORT, 0).await;
        rig.audit().await;
        redis.ask::<BTreeSet<String>>(&["KEYS", "hm:{*.1}:*"]).await
    };
    // Generations, days and writers come and go, so a kind of key is its name without them.
    let changing = Regex::new("[0-9a-f]{32}(:[0-9]+)?|[0-9]{9,}").unwrap();
    let kind_of = |key: &String| changing.replace_all(key, "").into_owned();
    let kinds: BTreeSet<String> = keys().await.iter().map(kind_of).collect();
    assert!(kinds.len() > 15, "{kinds:?}");
    for kind in kinds {
        println!("spoiling {kind}");
        let spoilt: Vec<String> = keys().await.into_iter().filter(|key| kind_of(key) == kind).collect();
        for key in &spoilt {
            // No script uses a sorted set.
            redis.command(&["RENAME", key, &format!("aside:{key}")]).await;
            redis.command(&["ZADD", key, "0", "stranger"]).await;
        }
        rig.send_in(COHORT, 0).await;
        for key in &spoilt {
            redis.command(&["RENAME", &format!("aside:{key}"), key]).await;
        }
        settle(&rig, 0).await;
    }
    rig.api(0).run_job("persist").await;
    rig.audit().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_event_is_lost_with_the_list_of_generations() {
    let rig = start().await;
    rig.send_in(COHORT, 0).await;
    let list = rig.redis().ask::<Vec<String>>(&["KEYS", "hm:{*.1}:generations"]).await.remove(0);
    for spoil in [&["SET", &list, "stranger"][..], &["DEL", &list]] {
        rig.redis().command(spoil).await;
        rig.send_in(COHORT, 0).await;
    }
    rig.audit().await;
    rig.api(0).run_job("checkpoint").await;
    assert!(!String::from_utf8(rig.replicas[0].doctor(&[]).stdout).unwrap().contains("ahead"));
    rig.redis().command(&["FLUSHALL"]).await;
    rig.audit().await;
}

async fn count(api: &Api, users: impl IntoIterator<Item = String>) -> serde_json::Value {
    let counts = users.into_iter().map(|user| json!({"labels": {"user": user, "action": "call"}, "n": 5}));
    api.post("/count/usage", json!(counts.collect::<Vec<_>>())).await.into_result().unwrap()
}

/// Leaves a batch of 20 counts half written, and gives the hash and the field that overflow.
async fn overflow(rig: &Rig) -> (String, String) {
    let (api, redis) = (rig.api(0), rig.redis());
    assert_eq!(count(api, ["u7".to_owned()]).await["counted"], 1);
    let hash = redis.ask::<Vec<String>>(&["KEYS", "*:100.5"]).await.remove(0);
    let field = redis.ask::<Vec<String>>(&["HKEYS", &hash]).await.remove(0);
    redis.command(&["HSET", &hash, &field, &i64::MAX.to_string()]).await;
    assert_eq!(count(api, (0..20).map(|user| format!("u{user}"))).await["queued"], 20);
    (hash, field)
}

#[tokio::test(flavor = "multi_thread")]
async fn half_a_batch_is_never_read_or_saved_and_is_finished_once() {
    let rig = Rig::start(2).await;
    let (hash, field) = overflow(&rig).await;
    // The rest of the batch is in Redis, so any replica can finish it.
    rig.replicas[0].kill();
    let other = rig.api(1);
    assert_eq!(other.get("/stats/counters/usage").await.status, Some(503));
    assert!(other.try_job("checkpoint").await.unwrap_err().contains("HINCRBY"));
    assert_eq!(other.post("/hit?site=second", "").await.body["status"], "counted");
    let findings = String::from_utf8(rig.replicas[1].doctor(&[]).stdout).unwrap();
    assert!(findings.contains("site default is held up") && findings.contains(&hash), "{findings}");

    rig.redis().command(&["HSET", &hash, &field, "5"]).await;
    // A full Redis must let it finish too, or no save could make room.
    rig.redis().command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    other.run_job("checkpoint").await;
    rig.redis().command(&["CONFIG", "SET", "maxmemory", "0"]).await;
    assert_eq!(rig.sql("SELECT FROM tallies WHERE series = 100 AND step = 5").await, 20);
    rig.replicas[0].restart();
    rig.replicas[0].replayed().await;
    assert_eq!(other.read("/stats/counters/usage").await["total"], 105);
}

#[tokio::test(flavor = "multi_thread")]
async fn half_a_batch_that_redis_loses_is_replayed_whole() {
    let rig = Rig::start(1).await;
    overflow(&rig).await;
    rig.redis().command(&["FLUSHALL"]).await;
    rig.replicas[0].replayed().await;
    assert_eq!(rig.api(0).read("/stats/counters/usage").await["total"], 105);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redis_that_has_no_info_for_scripts_is_refused_with_the_cause() {
    let rig = Rig::start_with(Live::Single(Redis::start()), 1, &[]).await;
    assert_eq!(hit(rig.api(0), "/a").await, "counted");
    assert_eq!(lifetime_pv(rig.api(0)).await, 1);
    let without = Redis::start_with(&["--rename-command", "INFO", ""]);
    rig.replicas[0].set("REDIS_URL", &without.url());
    let error = rig.replicas[0].refused_start().await;
    assert!(error.contains("`INFO ") && error.contains("REDIS_URL"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_command_has_more_than_3999_arguments() {
    let rig = Rig::start(1).await;
    let (api, redis) = (rig.api(0), rig.redis());
    redis.command(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]).await;
    redis.command(&["CONFIG", "SET", "slowlog-max-len", "1000000"]).await;
    let counts = (0..6000).map(|id| json!({"id": id, "labels": {"user": id, "action": "call"}}));
    assert_eq!(api.post("/count/usage", json!(counts.collect::<Vec<_>>())).await.body["counted"], 6000);
    assert_eq!(count(api, (0..6000).map(|user| user.to_string())).await["counted"], 6000);
    let views = (0..6000).map(|id| json!({"id": id, "article_id": format!("a{id}"), "visitor": id}));
    assert_eq!(api.post("/views", json!(views.collect::<Vec<_>>())).await.body["counted"], 6000);
    api.run_job("checkpoint").await;

    // The log keeps 31 words of a long command, and says how many more it had.
    let log = format!("{:?}", redis.command(&["SLOWLOG", "GET", "1000000"]).await);
    let more = Regex::new(r"\((\d+) more arguments\)").unwrap();
    let longest = more.captures_iter(&log).map(|found| 31 + found[1].parse::<usize>().unwrap()).max().unwrap();
    assert!(longest <= 3999, "{longest}");
}
