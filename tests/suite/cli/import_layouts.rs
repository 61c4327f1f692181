//! The same requests give the same figures in every layout of log.

use serde_json::json;

use super::command::{Hitmeter, Outcome};
use super::logs::{DAY, import, top, total, view, views};
use crate::api::answers::{busy, totals};
use crate::harness::{BROWSER, TestApp};

/// Each is a client, a path, a query, a status and a user agent. Two are people's page views.
const REQUESTS: [[&str; 5]; 5] = [
    ["203.0.113.7", "/caf%C3%A9", "utm_source=mail", "200", BROWSER],
    ["2001:db8::7", "/b", "", "304", BROWSER],
    ["203.0.113.7", "/a.css", "", "200", BROWSER],
    ["203.0.113.7", "/gone", "", "404", BROWSER],
    ["203.0.113.9", "/b", "", "200", "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"],
];

const IIS_HEADER: &str = "#Software: Microsoft Internet Information Services 10.0\r\n#Version: 1.0\r\n\
    #Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) sc-status sc-substatus time-taken\r\n";
const IIS: &str =
    "2025-06-17 10:05:03 10.0.0.4 GET PATH QUERY 443 - CLIENT PLUS_AGENT https://news.example/ STATUS 0 125\r";
const CLOUDFRONT_HEADER: &str = "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem \
    sc-status cs(Referer) cs(User-Agent) cs-uri-query x-host-header x-forwarded-for\n";
const CLOUDFRONT: &str = "2025-06-17\t10:05:03\tFRA2\t182\tCLIENT\tGET\td1.cloudfront.example\tTWICE_ESCAPED\tSTATUS\t\
    https://news.example/\tESCAPED_AGENT\tQUERY\texample.com\t-";
const APPLICATION_BALANCER: &str = r#"h2 2025-06-17T10:05:03.186641Z app/lb/50dc SOCKET 10.0.0.1:80 0.000 0.001 0.000 STATUS STATUS 34 366 "GET https://example.com:443TARGET HTTP/2.0" "AGENT" - - arn:a "Root=1-5" "-""#;
const CLASSIC_BALANCER: &str = r#"2025-06-17T10:05:03.945958Z lb SOCKET 10.0.0.1:80 0.00007 0.001 0.00005 STATUS STATUS 0 29 "GET http://example.com:80TARGET HTTP/1.1" "AGENT" - -"#;
const NGINX_JSON: &str = r#"{"time_local":"17/Jun/2025:12:05:03 +0200","remote_addr":"CLIENT","request":"GET TARGET HTTP/1.1","status":"STATUS","request_time":"0.1","http_referrer":"https://news.example/","http_user_agent":"AGENT"}"#;
const NGINX_JSON_IN_PARTS: &str = r#"{"@timestamp":1750154703.1,"ip":"CLIENT","method":"GET","uri":"PATH","args":"QUERY","status":STATUS,"referer":"https://news.example/","userAgent":"AGENT","host":"example.com"}"#;
const TRAEFIK: &str = r#"{"ClientAddr":"10.0.0.2:5000","ClientHost":"CLIENT","DownstreamStatus":STATUS,"OriginStatus":0,"RequestHost":"example.com","RequestMethod":"GET","RequestPath":"TARGET","StartUTC":"2025-06-17T10:05:03.123456789Z","level":"info","request_Referer":"https://news.example/","request_User-Agent":"AGENT","time":"2025-06-17T11:00:00Z"}"#;
const CLOUDFLARE: &str = r#"{"ClientIP":"CLIENT","ClientRequestHost":"example.com","ClientRequestMethod":"GET","ClientRequestURI":"TARGET","ClientRequestReferer":"https://news.example/","ClientRequestUserAgent":"AGENT","EdgeResponseStatus":STATUS,"EdgeStartTimestamp":1750154703000000000}"#;
const CLOUDFRONT_JSON: &str = r#"{"date":"2025-06-17","time":"10:05:03","x-edge-location":"FRA2","c-ip":"CLIENT","cs-method":"GET","cs(Host)":"d1.cloudfront.example","cs-uri-stem":"TWICE_ESCAPED","sc-status":"STATUS","cs(Referer)":"https://news.example/","cs(User-Agent)":"ESCAPED_AGENT","cs-uri-query":"QUERY","x-host-header":"example.com","x-forwarded-for":"-"}"#;
const BUNNY: &str =
    "MISS|STATUS|1750154703125|512|77|CLIENT|https://news.example/|https://example.comTARGET|DE|AGENT|0a1b2c|DE";
const CADDY_WALL: &str = r#"{"ts":"2025/06/17 10:05:03","status":STATUS,"request":{"remote_ip":"CLIENT","method":"GET","uri":"TARGET","headers":{"User-Agent":["AGENT"],"Referer":["https://news.example/"]}}}"#;

fn log_of(header: &str, layout: &str) -> String {
    let mut log = header.to_owned();
    for [client, path, query, status, agent] in REQUESTS {
        let mark = if query.is_empty() { "" } else { "?" };
        let line = layout
            .replace("SOCKET", &format!("{client}:2817").replace("2001:db8::7", "[2001:db8::7]"))
            .replace("CLIENT", client)
            .replace("TWICE_ESCAPED", &path.replace('%', "%25"))
            .replace("TARGET", &format!("{path}{mark}{query}"))
            .replace("PATH", path)
            .replace("QUERY", if query.is_empty() { "-" } else { query })
            .replace("STATUS", status)
            .replace("PLUS_AGENT", &agent.replace(' ', "+"))
            .replace("ESCAPED_AGENT", &agent.replace(' ', "%20"))
            .replace("AGENT", agent);
        log.extend([&line, "\n"]);
    }
    log
}

async fn import_as(app: &TestApp, site: &str, format: &str, log: &str) -> Outcome {
    Hitmeter::beside(app, &format!("import --site {site} -")).arg("--format").arg(format).input(log).run().await
}

async fn assert_counted(app: &TestApp, site: &str, has_referrers: bool) {
    let query = format!("site={site}&{DAY}");
    let hours = busy(&app.read(&format!("/stats/hourly?{query}")).await, &["start", "pv", "uv"]);
    assert_eq!(hours, json!([["2025-06-17T12:00:00+02:00", 2, 2]]), "{site}");
    let values = async |dimension: &str| {
        let rows = app.read(&format!("/stats/top/{dimension}?{query}")).await["rows"].take();
        rows.as_array().unwrap().iter().map(|row| row["value"].clone()).collect::<serde_json::Value>()
    };
    assert_eq!(values("page").await, json!(["/b", "/café"]), "{site}");
    assert_eq!(values("utm_source").await, json!(["mail"]), "{site}");
    assert_eq!(values("referrer").await, if has_referrers { json!(["news.example"]) } else { json!([]) }, "{site}");
    // The same person is one visitor in the log and live.
    let live = json!({"ip": "203.0.113.7", "user_agent": BROWSER, "at": "2025-06-17T10:06:00Z"});
    app.send(&format!("/hits?site={site}"), [live]).await;
    assert_eq!(totals(app, &query).await, json!([3, 2, 2]), "{site}");
}

#[tokio::test]
async fn every_known_layout_is_recognised_and_counts_once() {
    let app = TestApp::start().await;
    for (site, header, layout) in [
        ("iis", IIS_HEADER, IIS),
        ("cloudfront", CLOUDFRONT_HEADER, CLOUDFRONT),
        ("application-balancer", "", APPLICATION_BALANCER),
        ("classic-balancer", "", CLASSIC_BALANCER),
        ("nginx", "", NGINX_JSON),
        ("nginx-in-parts", "", NGINX_JSON_IN_PARTS),
        ("traefik", "{\"level\":\"info\",\"msg\":\"Starting\"}\n", TRAEFIK),
        ("cloudflare", "", CLOUDFLARE),
        ("cloudfront-json", "", CLOUDFRONT_JSON),
        (
            "cloudfront-stamp",
            "",
            &CLOUDFRONT_JSON.replace(r#""date":"2025-06-17","time":"10:05:03""#, r#""timestamp(ms)":"1750154703125""#),
        ),
        ("bunny", "", BUNNY),
        ("caddy-wall", "", CADDY_WALL),
        ("caddy-wall-milli", "", &CADDY_WALL.replace(":03", ":03.125")),
    ] {
        app.put_site(site, json!({"timezone": "Europe/Berlin"})).await;
        let (log, options) = (log_of(header, layout), format!("--site {site}"));
        // The server is in the middle of its last line, and then the log is whole.
        import(&app, &options, &log[..log.len() - 4]).await.succeeds().says("2 counted");
        import(&app, &options, log).await.succeeds().says("0 counted");
        assert_counted(&app, site, !site.ends_with("balancer")).await;
    }
}

#[tokio::test]
async fn a_format_of_nginx_or_apache_reads_any_other() {
    let app = TestApp::start().await;
    let pasted = "log_format timed '$remote_addr - $remote_user [$time_local] '\n  '$upstream_addr \"$request\" $status $http_referer $http_user_agent';";
    for (number, (format, layout)) in [
        (pasted, "CLIENT - ann lee [17/Jun/2025:10:05:03 +0000] 10.0.0.1:80, 10.0.0.2:80 \"GET TARGET HTTP/1.1\" STATUS https://news.example/ AGENT"),
        ("$msec|$request_method|$scheme://$host$uri$is_args$args|$status|$http_referer|$http_user_agent|${remote_addr}", "1750154703.5|GET|https://example.comTARGET|STATUS|https://news.example/|AGENT|CLIENT"),
        (r#"{"a":"$http_x_forwarded_for","b":"$time_iso8601","c":"$request","d":$status,"e":"$http_referer","f":"$http_user_agent"}"#, r#"{"a":"CLIENT, 10.0.0.1","b":"2025-06-17T10:05:03+00:00","c":"GET TARGET HTTP/2.0","d":STATUS,"e":"https://news.example/","f":"AGENT"}"#),
        (r#"LogFormat "%t %h \"%{User-agent}i\" \"%r\" %>s %{Referer}i %D" mine"#, "[17/Jun/2025:10:05:03 +0000] CLIENT \"AGENT\" \"GET TARGET HTTP/1.1\" STATUS https://news.example/ 512"),
        (r"%{%Y-%m-%d %H:%M:%S}t\t%a\t%m\t%U%q\t%s\t%{Referer}i\t%{User-Agent}i", "2025-06-17 12:05:03\tCLIENT\tGET\tTARGET\tSTATUS\thttps://news.example/\tAGENT"),
        (r#"%h [%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] "%r" %>s "%{Referer}i" "%{User-Agent}i""#, "CLIENT [17/Jun/2025 06:05:03.120 -0400] \"GET TARGET HTTP/1.1\" STATUS \"https://news.example/\" \"AGENT\""),
    ]
    .into_iter()
    .enumerate()
    {
        let site = format!("format-{number}");
        app.put_site(&site, json!({"timezone": "Europe/Berlin"})).await;
        import_as(&app, &site, format, &log_of("", layout)).await.succeeds().says("2 counted, 3 skipped");
        assert_counted(&app, &site, true).await;
    }
}

#[tokio::test]
async fn an_ipv6_client_is_one_visitor_whatever_port_follows_it() {
    let app = TestApp::start().await;
    let request = |socket: &str| {
        let line = APPLICATION_BALANCER.replace("STATUS", "200").replace("TARGET", "/").replace("AGENT", BROWSER);
        line.replace("SOCKET", socket) + "\n"
    };
    let sockets = ["2001:db8::7:50412", "2001:db8::7:2817", "[2001:db8::7]:443", "2001:db8:0:0:0:0:0:7:1025"];
    let combined = view("/").replace("203.0.113.7", "2001:db8::7:50977");
    import(&app, "", sockets.map(request).concat() + &combined).await.succeeds();
    assert_eq!(total(&app).await, json!({"pv": 5, "uv": 1, "ip": 1}));
}

#[tokio::test]
async fn a_path_that_the_server_has_decoded_may_have_spaces_and_lines_may_differ_only_in_their_last_field() {
    let app = TestApp::start().await;
    let log =
        "::1 GET /my notes?a=1 200 1750154703\n::1 GET /my notes?a=1 200 1750154704\n::1 GET /tags/C# 200 1750154704\n";
    for counted in ["3 counted", "0 counted"] {
        import_as(&app, "default", "%h %m %U%q %>s %{sec}t", log).await.succeeds().says(counted);
    }
    assert_eq!(top(&app, "page").await, ["/my notes=2", "/tags/C%23=1"]);
}

#[tokio::test]
async fn iis_may_change_its_columns_within_a_log() {
    let app = TestApp::start().await;
    let first = log_of(IIS_HEADER, IIS).lines().take(4).map(|line| format!("{line}\n")).collect::<String>();
    let second = "#Fields: date time c-ip cs-method cs-uri-stem sc-status\n2025-06-17 11:00:00 192.0.2.1 GET /c 200\n";
    import(&app, "", first + second).await.succeeds().says("2 counted");
    assert_eq!(top(&app, "page").await, ["/c=1", "/café=1"]);
}

#[tokio::test]
async fn a_forwarded_address_with_a_port_is_not_overlooked() {
    let app = TestApp::start().await;
    let header = "#Fields: date time c-ip cs-method cs-uri-stem sc-status X-Forwarded-For\n";
    let log = log_of(header, "2025-06-17 10:05:03 10.0.0.9 GET PATH STATUS SOCKET,+10.0.0.3");
    import(&app, "", log.clone()).await.fails().says("--client last");
    import(&app, "--client last", log).await.succeeds();
    assert_eq!(totals(&app, DAY).await, json!([3, 3, 3]));
}

#[tokio::test]
async fn cloudflares_own_requests_are_no_views_and_nginxs_own_escapes_are_read() {
    let app = TestApp::start().await;
    let subrequests = log_of("", &CLOUDFLARE.replace('}', r#","ClientRequestSource":"edgeWorkerFetch"}"#));
    let escaped = log_of("", &NGINX_JSON.replace("TARGET", r"/caf\xC3\xA9").replace("AGENT", r"AGENT \x22a\x22"));
    import(&app, "", subrequests + &escaped).await.succeeds();
    assert_eq!(top(&app, "page").await, ["/café=3"]);
}

#[tokio::test]
async fn a_log_is_known_again_under_a_format() {
    let app = TestApp::start().await;
    let log = views(0..3).replace('\n', " 0.005 HIT\n");
    import(&app, "", log.clone()).await.succeeds();
    let format = r#""%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" %T %X""#;
    import_as(&app, "default", format, &log).await.succeeds().says("3 already imported");
    assert_eq!(total(&app).await["pv"], 3);
}

#[tokio::test]
async fn a_log_is_known_again_under_another_format() {
    let app = TestApp::start().await;
    // So the last format below reads its times in another zone.
    app.put_site("default", json!({"timezone": "Europe/Berlin"})).await;
    let format = "$msec|$remote_addr|$request|$status|$http_user_agent";
    let longer = format!("{format}|$request_time");
    let log = log_of("", "1750154703|CLIENT|GET TARGET HTTP/1.1|STATUS|AGENT|0.125");
    import_as(&app, "default", &longer, &log[..log.len() - 3]).await.succeeds().says("2 counted");
    for format in [format, &longer] {
        import_as(&app, "default", format, &log).await.succeeds().says("2 already imported");
    }

    let header = "#Fields: date time c-ip cs-method cs-uri-stem sc-status\n";
    let log = log_of(header, "2025-06-17 10:05:03 CLIENT GET PATH STATUS");
    import(&app, "", log.clone()).await.succeeds().says("3 counted");
    import_as(&app, "default", "%{%F %T}t %h %m %U %s", &log).await.succeeds().says("3 already imported");
    assert_eq!(total(&app).await["pv"], 5);
}

#[tokio::test]
async fn a_format_that_leaves_out_most_requests_counts_nothing() {
    let app = TestApp::start().await;
    let timed = r#"%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %T"#;
    let with_times = |log: String| log.replace('\n', " 0.012\n");
    let gains_a_field = views(0..3) + &with_times(views(3..9));
    import(&app, "", gains_a_field.clone()).await.succeeds().says("9 counted");
    import_as(&app, "default", timed, &gains_a_field).await.succeeds().says("6 already imported");

    // A size of three digits passes for a status.
    let swapped = r#"%h %l %u %t "%r" %b %>s "%{Referer}i" "%{User-Agent}i""#;
    let log = views(20..22).replace(" 200 512 ", " 404 204 ") + &views(22..25).replace(" 512 ", " 5120 ");
    import_as(&app, "default", swapped, &log).await.fails().says("3 of its 5 lines do not fit --format");
    assert_eq!(total(&app).await["pv"], 9);

    let few_are_odd = format!("Started\n{}{}", with_times(views(30..33)), views(33..34));
    import_as(&app, "default", timed, &few_are_odd).await.succeeds().says("3 counted, 2 skipped");
    import_as(&app, "default", timed, "no log\n").await.fails().says("its first lines do not fit");
}

#[tokio::test]
async fn a_refusal_names_the_cause_and_the_fix() {
    let app = TestApp::start().await;
    let other = "10:05:03|203.0.113.7|GET|/a|200\n";
    import(&app, "", other).await.fails().says("its first line is: 10:05:03|").says("--format '$remote_addr");
    import(&app, "", r#"{"who":"203.0.113.7","what":"/a"}"#).await.fails().says("--format");
    import(&app, "", log_of("", &NGINX_JSON.replace("http_user_agent", "browser"))).await.fails().says("--format");
    import(&app, "", "PK\x03\x04\x14\0").await.fails().says("ZIP").says("--from plausible");
    import(&app, "", "PAR1\x15\0").await.fails().says("a Parquet file");
    import(&app, "", "date,visitors,pageviews\n").await.fails().says("--from plausible");
    import(&app, "", "website_id,session_id,url_path\n").await.fails().says("--from umami");
    for (format, cause) in [
        ("combined", "not its name"),
        ("$remote_addr $request $status", "no variable for the time"),
        ("%h %t %>s", "the request's method and path"),
        ("$remote_addr|$msec|$request|$status", "first lines do not fit --format"),
    ] {
        import_as(&app, "default", format, &view("/a")).await.fails().says(cause);
    }
    assert_eq!(total(&app).await["pv"], 0);
}
