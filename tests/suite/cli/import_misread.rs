//! A log that cannot be read rightly is refused, and can still be counted afterwards.

use serde_json::json;

use super::logs::{DAY, import, line, total, view};
use crate::harness::{BROWSER, TestApp};

const CRAWLER: &str = "Larkbot/2.1";

/// Three visitors, each on a page of their own. `VISITOR` in `start` is their address.
fn three_visitors(start: &str, user_agent: &str) -> String {
    let visit = |number| {
        let start = start.replace("VISITOR", &format!("203.0.113.{number}"));
        line(&start, &format!("GET /page-{number}"), 200, user_agent)
    };
    [1, 2, 3].map(visit).concat()
}

#[tokio::test]
async fn a_log_without_user_agents_is_refused_until_they_are_waived() {
    let app = TestApp::start().await;
    let traefik = line("203.0.113.9", "GET /", 200, "-").replace('\n', " 7 \"web@docker\" \"http://10.0.0.3\" 3ms\n");
    let stripped = three_visitors("VISITOR", "-") + &line("203.0.113.1", "GET /a.css", 200, "-");
    for log in [traefik, stripped] {
        import(&app, "", &*log).await.fails().says("no line has a user agent").says("nothing was saved");
        import(&app, "--allow-no-agent", log).await.succeeds();
    }
    assert_eq!(total(&app).await, json!({"pv": 4, "uv": 4, "ip": 4}));
    assert_eq!(app.read(&format!("/stats/intake?{DAY}")).await["hits"]["bot"], 0);
}

#[tokio::test]
async fn a_log_whose_user_agent_is_in_another_field_or_whose_times_are_all_ahead_is_refused() {
    let app = TestApp::start().await;
    let log = three_visitors("VISITOR", &format!("https://news.example/\" \"{BROWSER}"));
    let log = log.replacen("https://news.example/", "android-app://mail", 1);
    import(&app, "", &*log).await.fails().says("line 2 the user agent is not in its usual place").says("--format");
    import(&app, "--all", log).await.succeeds().says("3 counted");
    import(&app, "", view("/a").replace("2025", "2999")).await.fails().says("clock");
}

#[tokio::test]
async fn a_log_for_none_of_the_sites_hosts_is_refused_and_counts_once_they_are_right() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["blog.example"]})).await;
    let log =
        line("blog.example 203.0.113.1", "GET /", 301, BROWSER) + &three_visitors("www.blog.example VISITOR", BROWSER);
    import(&app, "", &*log).await.fails().says("[\"www.blog.example\"]").says("`hosts`");
    app.put_site("default", json!({"hosts": ["www.blog.example"]})).await;
    import(&app, "", log).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 3, "uv": 3, "ip": 3}));
}

#[tokio::test]
async fn refused_lines_are_in_the_intake_only_if_their_log_is_taken() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["blog.example"]})).await;
    let foreign = line("shop.example ::1", "GET /", 200, "Lynx/2.9").repeat(3);
    import(&app, "", &*foreign).await.fails().says("shop.example");
    import(&app, "", foreign + &line("blog.example ::1", "GET /", 200, BROWSER)).await.succeeds().says("1 counted");
    let intake = app.read(&format!("/stats/intake?{DAY}")).await;
    assert_eq!([&intake["hits"]["counted"], &intake["hits"]["foreign_host"]], [1, 3]);
}

#[tokio::test]
async fn a_valid_log_with_nothing_to_count_is_no_failure() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["blog.example"]})).await;
    let own_file = line("blog.example 203.0.113.1", "GET /a.css", 200, BROWSER);
    for log in [
        three_visitors("VISITOR", CRAWLER) + &three_visitors("VISITOR", "-"),
        view("/a.css") + &view("/b.png"),
        line("10.0.0.2", "GET /health", 200, "-").repeat(5),
        view("http://proxy-test.example/"),
        line("198.51.100.1:443 203.0.113.1", "GET /", 200, BROWSER),
        own_file.clone() + &three_visitors("shop.example VISITOR", BROWSER),
        own_file + &three_visitors("198.51.100.1 VISITOR", BROWSER),
    ] {
        for _ in 0..2 {
            import(&app, "", &*log).await.succeeds().says("0 counted");
        }
    }
    assert_eq!(app.read(&format!("/stats/intake?{DAY}")).await["hits"]["bot"], 11);
}

#[tokio::test]
async fn a_log_in_which_most_lines_cannot_be_read_is_refused_wherever_they_are() {
    let app = TestApp::start().await;
    let readable = three_visitors("VISITOR", BROWSER);
    for unreadable in ["10:05:03|203.0.113.7|GET|/a|200\n".to_owned(), view("/a").replace("Jun", "Juin"), view("a")] {
        for log in [readable.clone() + &unreadable.repeat(4), unreadable.repeat(4) + &readable] {
            import(&app, "", log).await.fails().says("nothing was saved: 4 of its 7 lines cannot be read");
        }
    }
    assert_eq!(total(&app).await["pv"], 0);
    let scanned = view("/a").replace("GET /a HTTP/1.1", r"\x16\x03").repeat(4);
    import(&app, "", scanned + &readable).await.succeeds().says("3 counted");
}

#[tokio::test]
async fn a_log_of_several_hosts_is_refused_until_the_site_says_which_are_its_own() {
    let app = TestApp::start().await;
    let of = |host: &str| three_visitors(&format!("{host}:443 VISITOR"), BROWSER);
    let in_urls = view("https://blog.example/") + &view("https://shop.example/");
    for log in [of("blog.example") + &of("shop.example"), in_urls.clone()] {
        let outcome = import(&app, "", log).await.fails();
        outcome.says(r#"["blog.example", "shop.example"]"#).says("hitmeter site set default --hosts");
    }
    assert_eq!(total(&app).await["pv"], 0);
    import(&app, "", of("blog.example") + &of("www.blog.example") + &of("198.51.100.1")).await.succeeds();
    import(&app, "", in_urls + &three_visitors("VISITOR", BROWSER)).await.succeeds();
    app.put_site("shop", json!({"hosts": ["shop.example"]})).await;
    import(&app, "--site shop", of("blog.example") + &of("shop.example")).await.succeeds().says("3 counted");
}

#[tokio::test]
async fn a_json_log_behind_a_cdn_needs_an_option_unless_its_server_has_found_the_client() {
    let app = TestApp::start().await;
    let caddy = |client: &str, name: &str, value: &str| {
        let headers = json!({"User-Agent": [BROWSER], name: [value]});
        let request =
            json!({"remote_ip": "198.51.100.1", "client_ip": client, "method": "GET", "uri": "/", "headers": headers});
        json!({"ts": 1_750_154_703, "status": 200, "request": request})
    };
    let traefik = |name: &str| {
        json!({"ClientHost": "198.51.100.1", "StartUTC": "2025-06-17T10:05:03Z", "RequestMethod": "GET",
            "RequestPath": "/", "DownstreamStatus": 200, "request_User-Agent": BROWSER, name: "VISITOR"})
    };
    let log = |line: serde_json::Value| {
        ["203.0.113.1", "203.0.113.2"].map(|visitor| format!("{line}\n").replace("VISITOR", visitor)).concat()
    };
    for line in [
        caddy("198.51.100.1", "Cf-Connecting-Ip", "VISITOR"),
        caddy("198.51.100.1", "X-Forwarded-For", "VISITOR, 198.51.100.2"),
        caddy("198.51.100.1", "Forwarded", "for=\"VISITOR:4711\";proto=https"),
        traefik("request_Cf-Connecting-Ip"),
        traefik("request_X-Forwarded-For"),
    ] {
        import(&app, "", log(line.clone())).await.fails().says("--client last");
        import(&app, "--client last", log(line)).await.succeeds();
    }
    import(&app, "", log(caddy("VISITOR", "X-Forwarded-For", "192.0.2.9, VISITOR"))).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 12, "uv": 2, "ip": 2}));
}

#[tokio::test]
async fn visitors_stay_apart_with_a_host_a_proxy_or_a_time_stamp_beside_them() {
    let app = TestApp::start().await;
    app.put_site("default", json!({"hosts": ["blog.example"]})).await;
    let starts = ["VISITOR blog.example", "10.0.0.5 (VISITOR)", "2025-06-17T10:05:03.5Z VISITOR", "nginx[8]: VISITOR"];
    let log = starts.map(|start| three_visitors(start, BROWSER)).concat();
    import(&app, "", log).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 12, "uv": 3, "ip": 3}));
}

#[tokio::test]
async fn two_addresses_that_could_each_be_the_visitor_need_an_option() {
    let app = TestApp::start().await;
    for (start, option) in [("198.51.100.1 VISITOR", "--client last"), ("VISITOR (198.51.100.1)", "--client first")] {
        let log = three_visitors(start, BROWSER);
        import(&app, "", &*log).await.fails().says("line 1").says(option);
        import(&app, option, log).await.succeeds().says("3 counted");
    }
    assert_eq!(total(&app).await, json!({"pv": 6, "uv": 3, "ip": 3}));

    let clear = three_visitors("VISITOR", BROWSER);
    import(&app, "", &*clear).await.succeeds();
    let odd = line("198.51.100.1 (203.0.113.1)", "GET /", 200, BROWSER);
    import(&app, "", clear + &odd).await.succeeds().says("1 with no clear client");
}

#[tokio::test]
async fn a_log_whose_visitors_follow_the_user_agent_needs_an_option() {
    let app = TestApp::start().await;
    let bypassing =
        line("10.0.0.9", "GET /", 200, "kube-probe/1.31") + &line("198.51.100.7", "GET /.env", 404, BROWSER);
    let bypassing = bypassing.replace('\n', " \"-\"\n").repeat(6);
    for (proxy, field) in [
        ("198.51.100.1", "\"VISITOR\""),
        ("10.0.0.5", "\"-\" xff=VISITOR"),
        ("127.0.0.1", "\"VISITOR:51234\""),
        ("unix:", "\"VISITOR\""),
        ("-", "\"VISITOR\""),
    ] {
        let visit = |number| {
            let field = field.replace("VISITOR", &format!("203.0.113.{number}"));
            line(proxy, "GET /", 200, BROWSER).replace('\n', &format!(" {field}\n"))
        };
        let log = [1, 2, 3].map(visit).concat() + &bypassing;
        import(&app, "", &*log).await.fails().says("second address, such as").says("--client last");
        import(&app, "--client last", log).await.succeeds().says("3 counted");
    }
    assert_eq!(total(&app).await, json!({"pv": 15, "uv": 3, "ip": 3}));
}

#[tokio::test]
async fn a_log_in_which_traefik_starts_to_keep_user_agents_loses_none_of_its_earlier_views() {
    let app = TestApp::start().await;
    let traefiks = |log: String| log.replace('\n', " 7 \"web@docker\" \"http://10.0.0.3\" 3ms\n");
    let log = traefiks(three_visitors("VISITOR", "-") + &view("/a").repeat(5));
    import(&app, "", &*log).await.fails().says("first 3 page views").says("--allow-no-agent");
    import(&app, "--allow-no-agent", log).await.succeeds().says("8 counted");

    let scanned = traefiks(three_visitors("198.51.100.1", "-") + &view("/b"));
    import(&app, "", scanned).await.succeeds().says("1 counted");
}
