//! The `country` list, from a MaxMind DB file that the test writes.

use serde_json::json;

use super::answers::top;
use crate::harness::TestApp;

/// A field of the format: three bits of type and five of size, then the payload.
fn field(kind: u8, size: usize, payload: &[u8]) -> Vec<u8> {
    let size = u8::try_from(size).unwrap();
    match kind {
        ..8 => [&[kind << 5 | size], payload].concat(),
        _ => [&[size, kind - 7], payload].concat(),
    }
}

fn string(text: &str) -> Vec<u8> {
    field(2, text.len(), text.as_bytes())
}

fn map(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let entry = |(key, value): &(&str, Vec<u8>)| [string(key), value.clone()].concat();
    let payload: Vec<u8> = entries.iter().flat_map(entry).collect();
    field(7, entries.len(), &payload)
}

/// An IPv4 database of two nodes: 0.0.0.0/1 is unknown, 128.0.0.0/2 is SE and 192.0.0.0/2 is JP.
fn database() -> Vec<u8> {
    const NODES: u8 = 2;
    const SEPARATOR: u8 = 16;
    let country = |code| map(&[("country", map(&[("iso_code", string(code))]))]);
    let (sweden, japan) = (country("SE"), country("JP"));
    let data = NODES + SEPARATOR;
    let records = [NODES, 1, data, data + u8::try_from(sweden.len()).unwrap()];
    let tree = records.map(|record| [0, 0, record]).concat();
    let metadata = map(&[
        ("node_count", field(6, 1, &[NODES])),
        ("record_size", field(5, 1, &[24])),
        ("ip_version", field(5, 1, &[4])),
        ("database_type", string("Test-Country")),
        ("languages", field(11, 0, &[])),
        ("description", map(&[])),
        ("binary_format_major_version", field(5, 1, &[2])),
        ("binary_format_minor_version", field(5, 0, &[])),
        ("build_epoch", field(9, 1, &[1])),
    ]);
    let marker = b"\xAB\xCD\xEFMaxMind.com".to_vec();
    let separator = vec![0; SEPARATOR.into()];
    [tree, separator, sweden, japan, marker, metadata].concat()
}

#[tokio::test]
async fn countries_come_from_the_geoip_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, database()).unwrap();
    let app = TestApp::builder().flag("--geoip-db", file.path().to_str().unwrap());
    let app = app.start().await;
    for client in ["203.0.113.7", "::ffff:198.51.100.9", "172.16.0.1", "10.0.0.1", "2001:db8::7"] {
        app.post("/hit").client(client).await.outcome("counted");
    }
    assert_eq!(top(&app, "country").await, json!({"JP": 2, "SE": 1}));
}
