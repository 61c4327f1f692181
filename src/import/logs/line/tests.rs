//! Tests of parsing the common and combined formats, and Caddy's JSON.

use super::{Entry, FetchKind, ParseError, parse};

const REST: &str = r#"[08/Mar/2026:14:05:09 +0530] "GET /a?b=1 HTTP/1.1" 200 512"#;
const CADDY: &str = r#"{"level":"info","ts":1772958909.52,"logger":"http.log.access.log0","msg":"handled request","request":{"remote_ip":"10.0.0.1","client_ip":"203.0.113.7","method":"GET","host":"example.com:8443","uri":"/a?b=1\u0026c","headers":{"User-Agent":["Lynx/2.9"],"Referer":["https://example.org/"]}},"status":200}"#;

#[test]
fn a_combined_line_gives_every_field_and_ignores_extra_ones() {
    let text = format!(r#"203.0.113.7 - - {REST} "https://example.org/" "Lynx/2.9""#);
    let line = format!(r#"{text} "198.51.100.9" rt=0.004"#);
    let expected = Entry {
        host: None,
        client: "203.0.113.7".into(),
        alternative_client: None,
        forwarded_client: Some("198.51.100.9".into()),
        at: "2026-03-08T08:35:09Z".parse().unwrap(),
        method: "GET".into(),
        target: "/a?b=1".into(),
        status: 200,
        referrer: Some("https://example.org/".into()),
        user_agent: Some("Lynx/2.9".into()),
        fetch_kind: FetchKind::Unknown,
        text: text.as_bytes(),
        rest: br#" "198.51.100.9" rt=0.004"#,
        server_text: text.as_bytes(),
    };
    assert_eq!(parse(line.as_bytes()), Ok(expected));
}

#[test]
fn the_client_is_found_whatever_stands_around_it() {
    let (host, v4, v6) = (Some("example.com"), "203.0.113.7", "2001:db8::7");
    for (start, expected) in [
        ("example.com:443 203.0.113.7:42000 - -", (host, v4)),
        ("example.com 203.0.113.7 - ann lee", (host, v4)),
        ("example.com:443 [2001:db8::7]:42000 - -", (host, v6)),
        ("2001:db8::7 - -", (None, v6)),
        ("::1 - -", (None, "::1")),
        ("203.0.113.7 - ann lee", (None, v4)),
        ("203.0.113.7 ident -", (None, v4)),
        ("203.0.113.7, 10.0.0.1, 10.0.0.2 - -", (None, v4)),
        ("Mar  8 14:05:09 web nginx: 203.0.113.7 - -", (None, v4)),
        ("dsl-7.isp.example - -", (None, "dsl-7.isp.example")),
        ("example.com dsl-7.isp.example - -", (host, "dsl-7.isp.example")),
        ("dsl-7.isp.example 2026-03-08T08:35:09Z - -", (None, "dsl-7.isp.example")),
        ("localhost 203.0.113.7 - -", (Some("localhost"), v4)),
        ("198.51.100.1:443 203.0.113.7 - -", (Some("198.51.100.1"), v4)),
        ("203.0.113.7 example.com - -", (host, v4)),
        ("203.0.113.7 example.com:443 - ann.lee", (host, v4)),
        ("203.0.113.7 - ann.lee", (None, v4)),
        ("example.com 203.0.113.7 -", (host, v4)),
        ("10.0.0.5 (203.0.113.7) - -", (None, v4)),
        ("10.0.0.5 (203.0.113.7, 198.51.100.9) - -", (None, v4)),
        ("10.0.0.5 \"2001:db8::7\" example.com - -", (host, v6)),
        ("203.0.113.7 (-) - -", (None, v4)),
        ("203.0.113.7,198.51.100.9 172.18.0.1 - -", (None, v4)),
        ("unknown, 203.0.113.7 - -", (None, v4)),
        ("- 203.0.113.7 - -", (None, v4)),
        ("10.0.0.5 - [203.0.113.7] - -", (None, v4)),
        ("2026-03-08T08:35:09.123456789Z 203.0.113.7 - -", (None, v4)),
        ("2026-03-08T08:35:09Z example.com 203.0.113.7 - -", (host, v4)),
        ("2026-03-08 08:35:09,123 203.0.113.7 - -", (None, v4)),
        ("1772958909.520 203.0.113.7 - -", (None, v4)),
        ("203.0.113.7 2026-03-08T08:35:09+00:00 - -", (None, v4)),
        ("2026-03-08T08:35:09Z stdout F 203.0.113.7 - -", (None, v4)),
        ("Mar 08 14:05:09 198.51.100.1 nginx[81]: example.com:443 203.0.113.7 - -", (host, v4)),
        ("<190>1 2026-03-08T08:35:09Z web.lan nginx - - - 203.0.113.7 - -", (None, v4)),
        ("nginx: 203.0.113.7 - -", (None, v4)),
        ("web-1  | 203.0.113.7 - -", (None, v4)),
        ("[pod/web-1/nginx] 203.0.113.7 - -", (None, v4)),
        ("access.log.1:203.0.113.7 - -", (None, v4)),
        ("access.log:12:203.0.113.7 - -", (None, v4)),
    ] {
        let line = format!("{start} {REST}");
        let entry = parse(line.as_bytes()).unwrap();
        assert_eq!((entry.host.as_deref(), &*entry.client), expected, "{start}");
        assert_eq!(entry.alternative_client, None, "{start}");
    }
}

#[test]
fn of_two_addresses_that_could_each_be_the_client_both_are_given() {
    for (first, last) in [("198.51.100.9", "203.0.113.7"), ("10.0.0.5", "192.168.1.7")] {
        let line = format!("{first} ({last}) - - {REST}");
        let entry = parse(line.as_bytes()).unwrap();
        assert_eq!((&*entry.client, entry.alternative_client), (first, Some(last)));
    }
}

#[test]
fn an_address_after_the_user_agent_is_given_if_it_could_be_the_visitors() {
    for (client, after, forwarded) in [
        ("10.0.0.5", r#""203.0.113.7, 10.0.0.2""#, Some("203.0.113.7")),
        ("10.0.0.5", r#""-" rt=0.1 xff="192.168.1.7""#, Some("192.168.1.7")),
        ("198.51.100.9", "2001:db8::7", Some("2001:db8::7")),
        ("198.51.100.9", r#""198.51.100.9""#, None),
        ("198.51.100.9", r#""10.0.0.3""#, None),
        ("10.0.0.5", r#""-" 10.0.0.3:8080 "http://10.0.0.3""#, None),
        ("10.0.0.5", r#""-" "198.51.100.3:443""#, None),
        ("10.0.0.5", r#""-" upstream=198.51.100.3:3000"#, None),
        ("10.0.0.5", r#""203.0.113.7:51234""#, Some("203.0.113.7")),
        ("10.0.0.5", r#""[2001:db8::7]:51234""#, Some("2001:db8::7")),
        ("localhost", r#""192.168.1.7""#, Some("192.168.1.7")),
        ("proxy.example", r#""203.0.113.7""#, Some("203.0.113.7")),
        ("dsl-7.isp.example", r#""192.168.1.7""#, None),
    ] {
        let line = format!(r#"{client} - - {REST} "-" "Lynx/2.9" {after}"#);
        let entry = parse(line.as_bytes()).unwrap();
        assert_eq!((&*entry.client, entry.forwarded_client.as_deref()), (client, forwarded), "{after}");
    }
}

#[test]
fn escapes_are_undone_and_stray_bytes_are_percent_encoded() {
    let line = b"::1 - - [08/Mar/2026:14:05:09 -0100] \"GET /\\xE4\\xBD\\xA0 a/caf\xE9 HTTP/2.0\" 200 - \"-\" \"a \\\"b\\x22 \\\\\"";
    let entry = parse(line).unwrap();
    assert_eq!(entry.target, "/你 a/caf%E9");
    assert_eq!(entry.user_agent.unwrap(), r#"a "b" \"#);
    assert_eq!(entry.referrer, None);
    assert_eq!(entry.at.to_string(), "2026-03-08 15:05:09 UTC");
}

#[test]
fn a_missing_user_agent_differs_from_a_format_without_one() {
    let (common, combined) = (format!("::1 - - {REST}"), format!(r#"::1 - - {REST} "-" "-""#));
    assert_eq!(parse(common.as_bytes()).unwrap().user_agent, None);
    assert_eq!(parse(combined.as_bytes()).unwrap().user_agent, Some("".into()));
}

#[test]
fn caddys_line_names_the_client_behind_the_proxy_in_any_time_format() {
    for ts in ["1772958909.52", "1772958909520", "1772958909520000000", r#""2026-03-08T09:35:09.52+01:00""#] {
        let line = CADDY.replace("1772958909.52", ts);
        let entry = parse(line.as_bytes()).unwrap();
        assert_eq!(entry.at.to_string(), "2026-03-08 08:35:09.520 UTC");
        assert_eq!((&*entry.client, &*entry.target), ("203.0.113.7", "/a?b=1&c"));
        assert_eq!(entry.host.unwrap(), "example.com");
        assert_eq!(entry.user_agent.unwrap(), "Lynx/2.9");
    }
}

#[test]
fn an_unreadable_line_is_given_its_reason() {
    let good = format!(r#"::1 - - {REST} "-" "Lynx/2.9""#);
    let request = "GET /a?b=1 HTTP/1.1";
    for (line, error) in [
        (good.replace(request, "-"), ParseError::NoRequest),
        (good.replace(request, r"\x16\x03 /\x01"), ParseError::NoRequest),
        (good.replace(request, "OPTIONS * HTTP/1.0"), ParseError::NoRequest),
        (good.replace("08/Mar", "30/Feb"), ParseError::BadTime),
        (good.replace("2.9\"", "2"), ParseError::CutOff),
        (good.replace(" \"Lynx/2.9\"", ""), ParseError::CutOff),
        (CADDY[..100].into(), ParseError::CutOff),
        (CADDY.replace("log.access", "log.error"), ParseError::Directive),
        (r#"{"msg":"started"}"#.into(), ParseError::NotALogLine),
        ("2026-03-08 14:05:09 GET /a 200".into(), ParseError::NotALogLine),
    ] {
        assert_eq!(parse(line.as_bytes()), Err(error), "{line}");
    }
}

#[test]
fn a_damaged_line_never_panics_and_its_text_is_its_start() {
    let mut random = fastrand::Rng::with_seed(7);
    let combined = format!(r#"example.com:443 [::1]:9 - - {REST} "\x22" "a \"b\"""#);
    for _ in 0..20_000 {
        let mut line = [&combined, CADDY][random.usize(..2)].as_bytes().to_vec();
        for _ in 0..3 {
            let index = random.usize(..line.len());
            line[index] = random.choice(*b"\"\\[]:, -9\xFF").unwrap();
        }
        line.truncate(random.usize(..2 * line.len()));
        if let Ok(entry) = parse(&line) {
            assert!(line.starts_with(entry.text));
            assert_eq!(parse(&[entry.text, entry.rest].concat()), Ok(entry));
        }
    }
}
