//! Error messages of Postgres, Redis and the disk go to the log and to commands, never to an HTTP client.

use std::fs;

use serde_json::json;
use sqlx::{Connection, PgConnection};

use crate::faults::rig::Replica;
use crate::harness::retrying;
use crate::harness::stores::{Postgres, Redis};

struct Fixture {
    replica: Replica,
    database: PgConnection,
    redis: Redis,
}

async fn start() -> Fixture {
    let (url, redis) = (Postgres::shared().create_migrated_database().await, Redis::start());
    let replica = Replica::start(&url, &redis.url(), &[]);
    Fixture { replica, database: PgConnection::connect(&url).await.unwrap(), redis }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_of_postgres_is_logged_and_hidden_from_the_client() {
    let Fixture { replica, mut database, redis: _redis } = start().await;
    let refuse_keys = "
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN RAISE disk_full USING MESSAGE = 'no room in /srv/tablespace'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON keys EXECUTE FUNCTION refuse()";
    sqlx::raw_sql(refuse_keys).execute(&mut database).await.unwrap();
    for _ in 0..20 {
        let answer = replica.api.post("/admin/keys", json!({"scope": "read"})).await;
        let plain = json!({"code": "postgres_unavailable", "message": "Postgres is unavailable; try again"});
        assert_eq!((answer.status, &answer.body["error"]), (Some(503), &plain));
    }
    let lines = replica.log().matches("no room in /srv/tablespace").count();
    assert!((1..20).contains(&lines), "{}", replica.log());

    sqlx::raw_sql("ALTER TABLE job_runs RENAME TO elsewhere").execute(&mut database).await.unwrap();
    let answer = replica.api.get("/admin/jobs/runs").await;
    let plain = json!({"code": "internal", "message": "internal error; the server's log has the cause"});
    assert_eq!((answer.status, &answer.body["error"]), (Some(500), &plain));
    assert!(replica.log().contains("job_runs"), "{}", replica.log());
    assert!(String::from_utf8(replica.doctor(&[]).stdout).unwrap().contains("\"job_runs\" does not exist"));
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_of_redis_and_the_disk_are_logged_and_hidden_from_the_client_even_in_a_batch() {
    let Fixture { replica, mut database, redis } = start().await;
    replica.api.put("/admin/sites/denied", &json!({})).await;
    let id = sqlx::query_scalar("SELECT id FROM sites WHERE name = 'default'").fetch_one(&mut database).await;
    let allowed_site: i32 = id.unwrap();
    redis.command(&["ACL", "SETUSER", "default", "resetkeys", &format!("~hm:{{*.{allowed_site}}}:*")]).await;

    let answer = replica.api.get("/view/a?site=denied").await;
    let plain = json!({"code": "redis_unavailable", "message": "Redis is unavailable; try again"});
    assert_eq!((answer.status, &answer.body["error"]), (Some(503), &plain));
    assert!(replica.log().to_lowercase().contains("permission"), "{}", replica.log());

    fs::remove_dir_all(replica.spool_folder()).unwrap();
    fs::write(replica.spool_folder(), "").unwrap();
    let batch = retrying(async || replica.api.post("/hits", json!([{}, {"site": "denied"}])).await.into_result()).await;
    let rejection = &batch["rejected"][0];
    assert_eq!([&batch["counted"], &rejection["index"]], [1, 1]);
    assert_eq!(rejection["code"], "spool_full");
    assert!(!batch.to_string().contains('/') && !batch.to_string().contains("os error"), "{batch}");
    assert!(replica.log().contains(replica.spool_folder().to_str().unwrap()), "{}", replica.log());
}
