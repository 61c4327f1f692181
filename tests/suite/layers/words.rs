//! Rules on what a module may speak of, in its code, SQL, Lua and comments alike.

use std::sync::LazyLock;

use regex::Regex;

use super::source::{Source, fault, top_of};
use super::{Faults, assert_clean, assert_finds, example};

/// These also count in the plural, except `detail`: "details" is an ordinary word.
const FEATURES: [&str; 9] =
    ["article", "counter", "page view", "pageview", "hit", "dimension", "detail", "traffic", "top list"];
const ORDINARY_PHRASES: [&str; 2] = ["cache hit", "more detail"];

/// Each word in lower case, with its line. `page_view` and `PageView` are two words each.
fn words(text: &str) -> Vec<(usize, String)> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").unwrap());
    let lines = (1..).zip(text.lines());
    lines.flat_map(|(line, text)| WORD.find_iter(text).map(move |word| (line, word.as_str().to_lowercase()))).collect()
}

fn features_in_the_ledger(source: &Source) -> Faults {
    let mut faults = Faults::new();
    for (file, text) in source.files_of("ledger") {
        let mut previous = String::new();
        for (line, word) in words(text) {
            let singular = word.strip_suffix('s').filter(|_| word != "details").unwrap_or(&word);
            let phrase = format!("{previous} {singular}");
            let feature = FEATURES.iter().find(|feature| [singular, &phrase].contains(feature));
            if let Some(feature) = feature.filter(|_| !ORDINARY_PHRASES.contains(&&*phrase)) {
                faults.insert(fault(file, line, format!("names the feature {feature:?}")));
            }
            previous = word;
        }
    }
    faults
}

fn earlier_releases_outside_upgrade(source: &Source) -> Faults {
    // Not the end of an address or of another product's version, as in `10.0.1.0` and `curl/0.1.0`.
    let version = r"(?:^|[^\w./])v?(0\.[12]\.\d+)(?:$|[^\w.]|\.\s|\.$)";
    let phrase = r"(?i)\b((?:earlier|older|old|previous|former)[\s/!_-]+releases?|release 0\.[12])\b";
    let patterns = [version, phrase].map(|pattern| Regex::new(&format!("(?m){pattern}")).unwrap());
    let mut faults = Faults::new();
    // `lib.rs` says what `upgrade/` is for.
    for (file, text) in source.files.iter().filter(|(file, _)| !["upgrade", "lib"].contains(&top_of(file))) {
        for name in patterns.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1)) {
            let line = text[..name.start()].split('\n').count();
            faults.insert(fault(file, line, format!("names an earlier release: {:?}", name.as_str())));
        }
    }
    faults
}

#[test]
fn the_ledger_names_no_feature() {
    assert_clean(features_in_the_ledger);
}

#[test]
fn only_upgrade_names_an_earlier_release() {
    assert_clean(earlier_releases_outside_upgrade);
}

#[test]
fn a_feature_in_the_ledger_is_found_in_code_sql_lua_and_comments() {
    for (file, text, feature) in [
        ("ledger/batch.rs", "struct NewArticles;", "article"),
        ("ledger/batch.rs", "const MOST_HITS: u8 = 1;", "hit"),
        ("ledger/batch.rs", "fn is_page_view() {}", "page view"),
        ("ledger/batch.rs", "// Each row of a top\n// list.", "top list"),
        ("ledger/batch.rs", "const SQL: &str = \"SELECT has_detail\";", "detail"),
        ("ledger/write.lua", "local counters = {}", "counter"),
        ("ledger/batch.rs", "const LUA: &str = include_str!(\"../shared.lua\");", "dimension"),
    ] {
        let changes = [(file, text), ("shared.lua", "-- One for each dimension.")];
        assert_finds(features_in_the_ledger, &changes, &format!("{feature:?}"));
    }
    let ordinary = "// A page of rows, a cache hit, the top of a list, the details of a white view, an encounter.";
    assert_eq!(features_in_the_ledger(&example(&[("ledger/batch.rs", ordinary)])), Faults::new());
}

#[test]
fn an_earlier_release_outside_upgrade_is_found() {
    for (file, text) in [
        ("ledger/batch.rs", "// As in 0.1.0."),
        ("ledger/batch.rs", "const FIRST: &str = \"v0.2.0\";"),
        ("ledger/batch.rs", "// An earlier\n// release wrote these."),
        ("ledger/write.lua", "-- Release 0.1 has no fence."),
    ] {
        assert_finds(earlier_releases_outside_upgrade, &[(file, text)], "names an earlier release");
    }
    let allowed =
        [("upgrade.rs", "// As in 0.1.0."), ("traffic.rs", "// 10.0.1.0, 0.1.0.7, curl/0.2.0, an older mark")];
    assert_eq!(earlier_releases_outside_upgrade(&example(&allowed)), Faults::new());
}
