//! Days and hours in the site's time zone.

use serde_json::json;

use super::answers::{busy, items, stable_answers, totals};
use crate::harness::TestApp;

async fn app_with_hits(zone: &str, times: &[&str]) -> TestApp {
    let app = TestApp::builder().at("2025-11-10T12:00:00Z");
    let app = app.flag("--timezone", zone).start().await;
    let hits = times.iter().map(|at| json!({"at": at}));
    app.send("/hits", hits).await;
    app
}

/// Asserts how many hours the day has, and that each of the named hours holds one hit.
async fn assert_hours(app: &TestApp, date: &str, hours: usize, busy_hours: &[&str]) {
    let [hourly] = stable_answers(app, [&format!("/stats/hourly?date={date}")]).await;
    assert_eq!(items(&hourly["points"]).len(), hours, "{hourly}");
    let expected = busy_hours.iter().map(|hour| (format!("{date}T{hour}"), 1));
    let expected = json!(expected.collect::<Vec<_>>());
    assert_eq!(busy(&hourly, &["start", "pv"]), expected);
    let day = totals(app, &format!("date={date}")).await;
    assert_eq!(day[0], busy_hours.len());
}

#[tokio::test]
async fn the_day_when_clocks_go_back_has_25_hours() {
    let times = ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"];
    let app = app_with_hits("Europe/Stockholm", &times).await;
    let hours = ["02:00:00+02:00", "02:00:00+01:00"];
    assert_hours(&app, "2025-10-26", 25, &hours).await;
    let minutely = app.read("/stats/minutely?date=2025-10-26&step=30m").await;
    assert_eq!(items(&minutely["points"]).len(), 50);
}

#[tokio::test]
async fn a_repeated_hour_without_an_offset_means_the_first() {
    let app = app_with_hits("Europe/Stockholm", &["2025-10-26T02:30:00"]).await;
    assert_hours(&app, "2025-10-26", 25, &["02:00:00+02:00"]).await;
}

#[tokio::test]
async fn the_day_when_clocks_go_forward_has_23_hours() {
    let times = ["2025-03-09T06:30:00Z", "2025-03-09T07:30:00Z", "2025-03-10T03:30:00Z"];
    let app = app_with_hits("America/Detroit", &times).await;
    let hours = ["01:00:00-05:00", "03:00:00-04:00", "23:00:00-04:00"];
    assert_hours(&app, "2025-03-09", 23, &hours).await;
}

#[tokio::test]
async fn a_day_without_a_midnight_starts_at_one() {
    let times = ["2025-09-07T03:59:59Z", "2025-09-07T04:00:00Z"];
    let app = app_with_hits("America/Santiago", &times).await;
    assert_hours(&app, "2025-09-07", 23, &["01:00:00-03:00"]).await;
    assert_hours(&app, "2025-09-06", 24, &["23:00:00-04:00"]).await;
}

#[tokio::test]
async fn hours_start_on_the_half_hour_under_both_names_of_indias_zone() {
    for zone in ["Asia/Kolkata", "Asia/Calcutta"] {
        let times = ["2025-01-14T18:30:00Z", "2025-01-14T19:30:00Z"];
        let app = app_with_hits(zone, &times).await;
        let hours = ["00:00:00+05:30", "01:00:00+05:30"];
        assert_hours(&app, "2025-01-15", 24, &hours).await;
    }
}

#[tokio::test]
async fn days_are_cut_at_local_midnight() {
    let times = ["2025-01-15T15:59:59Z", "2025-01-15T16:00:00Z", "2025-01-16T00:30:00Z"];
    let app = app_with_hits("Asia/Shanghai", &times).await;
    let [daily] = stable_answers(&app, ["/stats/daily?from=2025-01-15&to=2025-01-16"]).await;
    assert_eq!(busy(&daily, &["date", "pv", "uv"]), json!([["2025-01-15", 1, 1], ["2025-01-16", 2, 1]]));
    assert_eq!(daily["total"]["uv"], 1);
}

#[tokio::test]
async fn today_is_the_sites_today() {
    let app = TestApp::start().await;
    for (site, zone, today) in
        [("east", "Pacific/Kiritimati", "2025-06-19"), ("west", "Pacific/Honolulu", "2025-06-18")]
    {
        app.put_site(site, json!({"timezone": zone})).await;
        app.send(&format!("/hits?site={site}"), [json!({})]).await;
        let daily = app.read(&format!("/stats/daily?site={site}")).await;
        assert_eq!(busy(&daily, &["date", "pv"]), json!([[today, 1]]));
        assert_eq!(daily["timezone"], zone);
    }
}

#[tokio::test]
async fn vancouver_keeps_its_summer_time_from_2026() {
    let app = TestApp::builder().at("2026-12-02T12:00:00Z").flag("--timezone", "America/Vancouver").start().await;
    app.send("/hits", [json!({"at": "2026-12-01T07:30:00Z"})]).await;
    assert_hours(&app, "2026-12-01", 24, &["00:00:00-07:00"]).await;
    assert_hours(&app, "2026-11-30", 24, &[]).await;
    assert_hours(&app, "2026-11-01", 24, &[]).await;
    assert_hours(&app, "2025-11-02", 25, &[]).await;
}
