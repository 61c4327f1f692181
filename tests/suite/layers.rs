//! The source keeps to its architecture, starting with the layers that `src/lib.rs` lists.
//!
//! A rule is a function from a crate's source to its faults. One test runs it on hitmeter, and others on a small
//! example crate into which they put a fault.

mod imports;
mod parse;
mod resolve;
mod rights;
mod source;
mod storage;
mod words;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use self::parse::Files;
use self::source::{Source, read_folder};

type Faults = BTreeSet<String>;
type Rule = fn(&Source) -> Faults;

const EXAMPLE: [(&str, &str); 13] = [
    (
        "lib.rs",
        "//   server  starts\n//   upgrade  converts\n//   traffic counters  features\n//   access  decides\n\
         //   catalog  lists\n//   ledger  counts\n//   error  fails\n\
         mod access; mod catalog; mod counters; mod error; mod ledger; mod server; mod traffic; mod upgrade;\n\
         pub use server::Config;",
    ),
    ("server.rs", "pub struct Config;"),
    ("upgrade.rs", "pub fn convert() {}"),
    ("traffic.rs", "use crate::ledger::Ledger as _;"),
    ("counters.rs", ""),
    ("access/mod.rs", "pub enum Principal {}"),
    ("catalog.rs", "pub enum Scope {}"),
    ("error.rs", "pub enum Code {}"),
    ("ledger/mod.rs", "mod batch; mod mark; mod spool; pub use self::batch::Batch; pub struct Ledger;"),
    ("ledger/batch.rs", "pub struct Batch;"),
    ("ledger/mark.rs", ""),
    ("ledger/spool/mod.rs", "mod frame; pub struct Spool;"),
    ("ledger/spool/frame.rs", ""),
];

/// The example crate, with each text added to the end of its file.
fn example(additions: &[(&str, &str)]) -> Source {
    let mut files = Files::new();
    for (file, text) in EXAMPLE.iter().chain(additions) {
        files.entry(file.into()).or_default().extend([text, "\n"]);
    }
    Source::new(files)
}

#[track_caller]
fn assert_clean(rule: Rule) {
    static HITMETER: LazyLock<Source> = LazyLock::new(|| Source::new(read_folder("src")));
    let faults = Vec::from_iter(rule(&HITMETER));
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Asserts that the additions, and nothing else in the example, break the rule as `expected` says.
#[track_caller]
fn assert_finds(rule: Rule, additions: &[(&str, &str)], expected: &str) {
    assert_eq!(rule(&example(&[])), Faults::new());
    let faults = rule(&example(additions));
    assert!(!faults.is_empty() && faults.iter().all(|fault| fault.contains(expected)), "{additions:?}: {faults:#?}");
}
