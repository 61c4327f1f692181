//! A start that cannot work ends in one line, which says what to change.

use super::command::Hitmeter;
use crate::harness::TestApp;
use crate::harness::stores::Port;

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
