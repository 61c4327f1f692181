//! How people misspell a question, and what they are told.

use serde_json::json;

use super::answers::usage;
use crate::harness::{NOW, TestApp};

/// Each of the names, which have spaces between them, must be refused with this advice.
async fn assert_refused(app: &TestApp, path: &str, names: &str, advice: &str) {
    for name in names.split_whitespace() {
        let reply = app.get(&format!("{path}?{name}=7d")).admin().await;
        reply.error(400, &format!("`{name}` is not applied: {advice}"));
    }
}

#[tokio::test]
async fn a_misspelt_label_filter_never_gives_everybodys_counts() {
    let app = TestApp::start().await;
    let path = "/stats/counters/usage";
    let users = "user User USER users usr user_id userName user[] labels.user labels[user] label[user] label_user \
                 label-user label:user labelUser Label.user lable.user filter[user] filter.user tags.user not.user \
                 not.label.user like.user amp;label.user";
    assert_refused(&app, path, users, "filter by that label with `label.user=VALUE`").await;
    let others = "label labels filter filters where q customer account tenant org client email uid endpoint country labels.plan lables.plan";
    assert_refused(&app, path, others, "this counter's filters are `label.user=VALUE`, `label.action=VALUE`").await;
    assert_refused(&app, "/stats/counters/sources", "src_ip srcIp src-ip", "filter by that label with `label.src_ip")
        .await;
    for query in ["user=", "labels.user=", "label.user%3Dalice", "user:alice"] {
        app.get(&format!("{path}?{query}")).admin().await.error(400, "user");
    }
    app.get("/stats/counters/clicks?user=alice").admin().await.error(404, "unknown_counter");
}

#[tokio::test]
async fn a_label_is_known_by_any_name_and_at_once_on_every_replica() {
    let app = TestApp::start().await;
    let replica = app.replica().await;
    let definition = json!({"labels": ["brand", "month", "v", "format"], "keep": [{"step": "day", "days": null}]});
    app.put("/admin/counters/sales").admin().json(definition).await.ok();
    for label in ["brand", "month", "v"] {
        let advice = format!("filter by that label with `label.{label}=VALUE`");
        assert_refused(&replica, "/stats/counters/sales", label, &advice).await;
    }
    assert_eq!(replica.read("/stats/counters/sales?rand=1&format=json").await["total"], 0);
}

#[tokio::test]
async fn another_name_for_a_parameter_is_refused_with_the_right_one() {
    let app = TestApp::start().await;
    let counter = "/stats/counters/usage";
    let ranges =
        "month year day days week hours period range date_range timeRange last last_days time dt d at Date dat";
    for (path, names, advice) in [
        ("/stats/daily", ranges, "write `from` and `to`, or `date` for one day"),
        (counter, "month period", "write `from` and `to`"),
        ("/stats/daily", "From FROM form frm start since after start_date startAt startdate date_from", "write `from`"),
        ("/stats/hourly", "fromDate from_ts date[gte] created_after amp;from ?from from[]", "write `from`"),
        ("/stats/intake", "To ot end until before end_date endAt date_to to_time", "write `to`"),
        ("/stats/minutely", "Step setp interval granularity unit resolution", "write `step`"),
        ("/stats/daily", "Site stie site_id siteId idSite domain website website_id", "write `site`"),
        ("/stats/top/page", "Limit limt top per_page pageSize max", "write `limit`"),
        ("/stats/top/page", "Offset skip cursor", "write `offset`"),
        ("/stats/daily", "Country country_code", "write `country`"),
        ("/stats/top/page", "Format fromat", "write `format`"),
        (counter, "group_by groupBy group breakdown", "write `by`"),
        (counter, "order order_by sortBy srot", "write `sort`"),
        (counter, "skip next page_token", "write `cursor`"),
        ("/admin/jobs/runs", "Job jobs job_name", "write `job`"),
        ("/views", "ids id[] article_id", "write `id`"),
    ] {
        assert_refused(&app, path, names, advice).await;
    }
    for name in ["yesterday", "last7days"] {
        app.get(&format!("/stats/daily?{name}")).admin().await.error(400, "write `from` and `to`");
    }
    app.get("/admin/jobs/runs?task=archive").admin().await.error(400, "`job`");
}

#[tokio::test]
async fn a_longer_name_is_known_by_its_words_and_any_name_by_a_date() {
    let app = TestApp::start().await;
    let counter = "/stats/counters/usage";
    let filters = "country_iso geo_country referrer_domain operating_system landing_page browserFamily device_category";
    for (path, names, advice) in [
        (counter, "user_email useremail user__exact endUser", "filter by that label with `label.user=VALUE`"),
        (counter, "action__contains", "filter by that label with `label.action=VALUE`"),
        ("/stats/counters/sources", "src_ip__startswith", "filter by that label with `label.src_ip=VALUE`"),
        (counter, "customer_email login operation subscription_id", "this counter's filters are"),
        (counter, "period_start start_month from_month date_range_start timestamp_gte", "write `from`"),
        (counter, "period_end end_month", "write `to`"),
        (counter, "billing_month usage_date request_month", "write `from` and `to`"),
        ("/stats/daily", "num_days days_back last_n_days date_preset all_time", "write `from` and `to`"),
        ("/stats/top/device", filters, "this route has no such filter"),
    ] {
        assert_refused(&app, path, names, advice).await;
    }
    for query in ["ts=2025-06-01", "monat=2025-06", "invoice=2025-06-01"] {
        app.get(&format!("{counter}?{query}")).admin().await.error(400, "write `from` and `to`");
    }
    let harmless = "ts=2025-06-01T10:00:00Z&v=2025-06-01&api_version=2025-06-01&client_version=3&cache_date=1\
                    &session_id=1&redirect_to=a&max_age=5&access_token=a&trace_parent=a&z=1-2&tz=Etc/UTC\
                    &user_token=a&subscription-key=a&client_secret=a&X-Goog-Date=1&ngrok-skip-browser-warning=1\
                    &__amp_source_origin=a&refresh_interval=5&dashboardUid=a&rev=2025-06-01";
    assert_eq!(app.read(&format!("{counter}?{harmless}")).await, app.read(counter).await);
    app.get("/views?id=a&pk_campaign=a&current_page=2").await.ok();
    app.get("/badge/a?utm_source=github&service=github&left_color=red&count_bg=blue").await.assert_status(200);
}

#[tokio::test]
async fn what_a_route_cannot_do_is_refused_with_what_it_takes() {
    let app = TestApp::start().await;
    let filters = "page referrer utm_source utm_medium utm_campaign browser os device country article Country \
                   country_code contry referer path url pagePath hostname utm_term not.country like.page did.event \
                   prop.plan visit:country filters filter[os] label.user user";
    let no_filter = "this route has no such filter. It takes `site`, `from`, `to`, `date`, `sort`, `limit`, `offset`";
    for (path, names, advice) in [
        ("/stats/top/device", filters, no_filter),
        ("/stats/daily", "offset", "this route has no paging"),
        ("/stats/daily", "sort order", "this route has no choice of order"),
        ("/stats/hourly", "step interval", "this route has no choice of step"),
        ("/stats/daily", "timezone tz time_zone", "this route has no choice of time zone"),
        ("/stats/realtime", "from minutes form", "this route has no range. It takes `site`, `format`"),
        ("/view/a", "from days since", "this route has no range. It takes `site`"),
        ("/badge/a", "period", "this route has no range"),
        ("/admin/jobs/runs", "status", "this route has no such filter. It takes `job`, `limit`"),
        ("/admin/keys", "scope", "this route has no such filter. It takes `site`"),
        ("/admin/sites", "host", "this route has no such filter. It takes no parameters"),
        ("/admin/sites/default", "site", "this route has no such filter"),
    ] {
        assert_refused(&app, path, names, advice).await;
    }
    app.get("/stats/daily?from%3D2025-06-01").admin().await.error(400, "write `from`");
    app.call("HEAD", "/stats/daily?period=7d").admin().await.assert_status(400);
}

#[tokio::test]
async fn a_stray_that_asks_for_what_is_done_anyway_is_ignored() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"timezone": "Europe/Berlin", "hosts": ["blog.example"]})).await;
    app.send("/hits", [json!({"url": "/a"})]).await;
    app.send("/count/usage", [usage("alice", "search", 3, NOW)]).await;
    for (url, restating, differing) in [
        ("/stats/daily?", "step=day&interval=1d&group_by=day", "interval=week"),
        ("/stats/hourly?", "step=hour", "step=day"),
        ("/stats/minutely?step=5m", "interval=5m", "interval=1m"),
        ("/stats/daily?", "timezone=Europe/Berlin", "timezone=UTC"),
        ("/stats/daily?", "site_id=default&domain=blog.example", "domain=shop.example"),
        ("/stats/daily?", "period=today", "period=yesterday"),
        ("/stats/hourly?date=2025-06-17", "period=day", "period=today"),
        ("/stats/hourly?from=2025-06-17", "period=custom&start=2025-06-17", "start=2025-06-16"),
        ("/stats/top/page?", "sort=pv&order=desc&by=page", "order=uv"),
        ("/stats/top/page?", "offset=0&page=1", "page=2"),
        ("/stats/counters/usage?by=user&sort=count", "order=desc&counter=usage", "order=asc"),
        ("/view/posts/a?", "format=json&url=/posts/a/", "format=csv"),
        ("/badge/a?", "style=flat&color=blue&label=Reads&labelColor=555&logo=x&cacheSeconds=60", "label.user=alice"),
    ] {
        let plain = app.get(url).admin().await;
        let reply = app.get(&format!("{url}&{restating}")).admin().await;
        assert_eq!(reply.assert_status(200).text(), plain.text());
        app.get(&format!("{url}&{differing}")).admin().await.error(400, "is not applied");
    }
}

#[tokio::test]
async fn a_second_value_is_refused_where_only_one_is_read() {
    let app = TestApp::start().await;
    for (url, name) in [
        ("/stats/daily?date=2025-06-17&date=2025-06-18", "date"),
        ("/stats/daily?from=&from=2025-06-01", "from"),
        ("/view/a?site=default&site=blog", "site"),
        ("/admin/jobs/runs?job=persist&job=archive", "job"),
    ] {
        app.get(url).admin().await.error(400, &format!("`{name}` is given twice"));
    }
    let same_twice = app.read("/stats/daily?date=2025-06-17&date=2025-06-17&date=").await;
    assert_eq!(same_twice["points"][0]["date"], "2025-06-17");
}

#[tokio::test]
async fn a_question_in_the_body_is_refused() {
    let app = TestApp::start().await;
    let ask = |body: &'static str| app.get("/stats/counters/usage").admin().body("text/plain", body);
    ask("from=2025-06-01").await.error(400, "`from` is in the body");
    ask("label.user=alice").await.error(400, "`label.user` is in the body");
    ask(r#"{"labels": {"user": "alice"}}"#).await.error(400, "`labels` is in the body");
    for harmless in ["{}", "null", r#"{"site": "default", "from": null}"#] {
        assert_eq!(ask(harmless).await.ok()["total"], 0);
    }
}

#[tokio::test]
async fn a_read_bears_a_hundred_strays() {
    let app = TestApp::start().await;
    app.get(&format!("/view/a?{}", "x=1&".repeat(100))).await.ok();
    app.get(&format!("/view/a?{}", "x=1&".repeat(101))).await.error(400, "more than 100 parameters");
}
