//! What a start refuses, and the admin key that it prints.

use nix::sys::signal::Signal;

use super::command::Hitmeter;
use super::private_stores::Serving;
use crate::harness::stores::Port;
use crate::harness::{ADMIN_KEY, TestApp};

#[tokio::test]
async fn a_wrong_setting_or_an_absent_store_is_named_in_one_line_without_its_password() {
    let app = TestApp::start().await;
    let closed = Port::reserve();
    let away = |scheme: &str| format!("{scheme}://user:sesame@127.0.0.1:{}/0", closed.number());
    for (variable, value) in [
        ("DATABASE_URL", away("postgres").as_str()),
        ("DATABASE_URL", "mysql://user:sesame@127.0.0.1"),
        ("DATABASE_URL", ""),
        ("REDIS_URL", &away("redis")),
        ("REDIS_URL", "127.0.0.1"),
        ("REDIS_URL", ""),
        ("HITMETER_LISTEN", &app.address().to_string()),
        ("HITMETER_LISTEN", "8080"),
        ("HITMETER_ADMIN_KEY", "sesame"),
        ("HITMETER_TIMEZONE", "Berlin"),
        ("HITMETER_TRUSTED_PROXIES", "10.0.0.0/33"),
        ("HITMETER_CLIENT_IP_HEADER", "X Real IP"),
        ("HITMETER_RATE_LIMIT", "-1"),
        ("HITMETER_CHECKPOINT_SECONDS", "1m"),
        ("HITMETER_GEOIP_DB", "absent.mmdb"),
        ("HITMETER_DATA_DIR", "/dev/null/data"),
    ] {
        let outcome = Hitmeter::beside(&app, "serve").env(variable, value).run().await.fails().says(variable);
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:#?}");
        assert!(!outcome.stderr.contains("sesame"), "{outcome:#?}");
    }
}

#[tokio::test]
async fn choosing_an_admin_key_revokes_the_printed_one_unless_that_has_been_used() {
    let mut app = TestApp::builder().at(&chrono::Utc::now().to_rfc3339()).start().await;
    app.stop().await;
    for is_used in [false, true] {
        let first = Serving::of(Hitmeter::beside(&app, "serve")).await;
        let printed = first.after("shown only this once: ").unwrap().to_owned();
        if is_used {
            assert!(first.call("GET", "/admin/sites", &printed).await["sites"].is_array());
        }
        assert!(first.end(Signal::SIGTERM).await);
        let second = Serving::of(Hitmeter::beside(&app, "serve").env("HITMETER_ADMIN_KEY", ADMIN_KEY)).await;
        let answer = second.call("GET", "/admin/sites", &printed).await;
        assert_eq!(answer["error"]["code"].as_str(), (!is_used).then_some("invalid_key"), "{answer}");
        assert!(second.end(Signal::SIGTERM).await);
    }
}
