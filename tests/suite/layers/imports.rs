//! Rules on which module may use which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::resolve::Resolver;
use super::source::{Source, fault, is_rust, top_of};
use super::{Faults, assert_clean, assert_finds, example};

/// Each entry of the map in `lib.rs`, with its line counted from the top.
fn map(source: &Source) -> Vec<(&str, usize)> {
    let lines = source.files[Path::new("lib.rs")].lines().filter_map(|line| line.strip_prefix("//   "));
    let names = lines.map(|line| line.split("  ").next().unwrap().split(' '));
    names.enumerate().flat_map(|(layer, names)| names.map(move |name| (name, layer))).collect()
}

/// Each use of one top module by another, as the user, the used module and the fault that it would be.
fn uses_between_top_modules(source: &Source) -> Vec<(&str, &str, String)> {
    let mut uses = Vec::new();
    for reference in source.references() {
        if let Some(used) = reference.target.top() {
            uses.push((reference.from[0].as_str(), used, &reference.module.file, reference.line));
        }
    }
    for (top, module) in source.modules() {
        uses.extend(module.included_files.iter().map(|file| (top, top_of(&file.value), &module.file, file.line)));
    }
    uses.retain(|(user, used, ..)| user != used);
    uses.into_iter().map(|(user, used, file, line)| (user, used, fault(file, line, format!("uses {used}")))).collect()
}

fn mismatches_with_the_map(source: &Source) -> Faults {
    let (mut unplaced, mut faults) = (BTreeSet::from_iter(source.modules().map(|(top, _)| top)), Faults::new());
    for (name, _) in map(source) {
        if !unplaced.remove(name) {
            faults.insert(format!("the map has {name} twice, or it is no module"));
        }
    }
    faults.extend(unplaced.iter().map(|name| format!("the map lacks {name}")));
    let read: BTreeSet<_> = source.modules.values().map(|module| &module.file).collect();
    let unread = source.files.keys().filter(|file| is_rust(file) && !read.contains(file) && top_of(file) != "main");
    faults.extend(unread.map(|file| format!("{} is no module's file", file.display())));
    faults
}

fn imports_against_the_order(source: &Source) -> Faults {
    let layers = BTreeMap::from_iter(map(source));
    let uses = uses_between_top_modules(source).into_iter();
    let wrong = uses.filter(|(user, used, _)| layers.get(used).is_some_and(|layer| Some(layer) <= layers.get(user)));
    wrong.map(|(.., fault)| fault).collect()
}

fn stray_uses_of_upgrade(source: &Source) -> Faults {
    let uses = uses_between_top_modules(source).into_iter();
    uses.filter(|(user, used, _)| *used == "upgrade" && !["server", "cli"].contains(user)).map(|(.., it)| it).collect()
}

/// For each file or subfolder, the siblings that it uses, with the first use of each.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], String>>;

/// A subfolder counts as one file of its folder. What a folder's `mod.rs` defines is for all its files to use.
fn cycles(source: &Source) -> Faults {
    let mut graph = Graph::new();
    for reference in source.references() {
        let Some(to) = &reference.target.module else { continue };
        let depth = reference.from.iter().zip(to).take_while(|(ours, theirs)| ours == theirs).count();
        if depth > 0 && depth < to.len().min(reference.from.len()) {
            let used =
                || reference.fault(format!("uses {}", [&to[depth..], &reference.target.item].concat().join("::")));
            graph.entry(&reference.from[..=depth]).or_default().entry(&to[..=depth]).or_insert_with(used);
        }
    }
    graph.keys().filter_map(|start| shortest_cycle(&graph, start)).map(|uses| uses.join(", ")).collect()
}

fn shortest_cycle<'a>(graph: &'a Graph, start: &[String]) -> Option<Vec<&'a str>> {
    let (mut queue, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((node, uses)) = queue.pop_front() {
        for (next, used) in graph.get(node).into_iter().flatten() {
            let mut uses = [&uses[..], &[used.as_str()]].concat();
            if *next == start {
                // Sorted, a cycle reads the same from each of its files.
                uses.sort_unstable();
                return Some(uses);
            }
            if seen.insert(next) {
                queue.push_back((next, uses));
            }
        }
    }
    None
}

fn foreign_impls(source: &Source) -> Faults {
    let (mut resolver, mut faults) = (Resolver::new(&source.modules), Faults::new());
    for (name, module) in source.modules.iter().filter(|(name, _)| !name.is_empty()) {
        for extended in &module.extended_types {
            for owner in resolver.resolve(name, &extended.value).iter().filter_map(|target| target.top()) {
                if owner != name[0] {
                    faults.insert(fault(&module.file, extended.line, format!("adds methods to a type of {owner}")));
                }
            }
        }
    }
    faults
}

#[test]
fn the_map_lists_each_top_module_once() {
    assert_clean(mismatches_with_the_map);
}

#[test]
fn no_import_points_up_or_at_a_sibling() {
    assert_clean(imports_against_the_order);
}

#[test]
fn only_the_server_and_the_commands_use_upgrade() {
    assert_clean(stray_uses_of_upgrade);
}

#[test]
fn the_files_of_a_folder_form_no_cycle() {
    assert_clean(cycles);
}

#[test]
fn no_module_adds_methods_to_a_type_of_another() {
    assert_clean(foreign_impls);
}

#[test]
fn a_map_that_differs_from_the_modules_is_found() {
    for (file, text, expected) in [
        ("lib.rs", "mod extra {}", "the map lacks extra"),
        ("lib.rs", "//   engine  long gone", "the map has engine twice, or it is no module"),
        ("lib.rs", "//   ledger  again", "the map has ledger twice, or it is no module"),
        ("ledger/lost.rs", "", "ledger/lost.rs is no module's file"),
    ] {
        assert_finds(mismatches_with_the_map, &[(file, text)], expected);
    }
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for text in [
        "use crate::server::Config;",
        "use crate::{ledger::{Ledger, batch::{self}}, server::{self as top}};",
        "use crate::server::*;",
        "use crate::*; fn start(_: Config) {}",
        "use crate::Config as Settings;",
        "use crate as root; use root::server;",
        "use self::super::super::server;",
        "use super::{super::{server}};",
        "use crate::r#server;",
        "use crate ::\n server;",
        "fn start() { use crate::server; }",
        "fn start() { crate::server::start() }",
        "fn start() -> Vec<Option<crate::Config>> {}",
        "fn start() { <crate::Config as Default>::default(); }",
        "fn start<T: crate::server::Startable>() {}",
        "fn start() { let crate::Config { .. } = todo!(); }",
        "fn start() { tokio::select! { _ = async { vec![crate::server::start()] } => {} } }",
        "macro_rules! start { () => { $crate::server::start() } }",
        "macro_rules! start { () => { use $crate::{ledger, server}; } }",
        "crate::server::declare!();",
        "#[utoipa::path(responses((body = crate::Config)))] fn get() {}",
        "#[derive(crate::server::Derive)] struct Row;",
        "struct Row { #[serde(deserialize_with = \"crate::server::read\")] field: u8 }",
        "mod inner { mod innermost { use super::super::super::super::server; } }",
        "#[path = \"../server.rs\"] mod borrowed;",
        "const TEXT: &str = include_str!(\"../server.rs\");",
        "const TEXT: &str = concat!(\"a\", include_str!(\"../../src/server/part.lua\"));",
    ] {
        assert_finds(imports_against_the_order, &[("ledger/batch.rs", text)], "uses server");
    }
    assert_finds(imports_against_the_order, &[("traffic.rs", "use super::counters;")], "uses counters");
}

#[test]
fn a_mere_mention_is_no_import() {
    let text = "/// See [`crate::server`].
                fn start(server: u8) { log!(\"crate::server\", server, self.server); other::server::start(); }
                mod server { pub fn start() {} }
                mod tests { use super::server::start; use super::super::Ledger; }";
    assert_eq!(imports_against_the_order(&example(&[("ledger/batch.rs", text)])), Faults::new());
}

#[test]
fn a_use_of_upgrade_is_found_behind_a_re_export() {
    let re_export = ("server.rs", "pub use crate::upgrade::convert as prepare;");
    assert_eq!(stray_uses_of_upgrade(&example(&[re_export])), Faults::new());
    assert_finds(stray_uses_of_upgrade, &[re_export, ("traffic.rs", "use crate::server::prepare;")], "uses upgrade");
}

#[test]
fn a_cycle_is_found_through_re_exports_globs_and_subfolders() {
    let forward = ("ledger/batch.rs", "use super::spool::Spool;");
    for back in [
        &[("ledger/spool/mod.rs", "use super::batch::Batch;")][..],
        &[("ledger/spool/mod.rs", "use crate::ledger::Batch;")],
        &[("ledger/spool/mod.rs", "use super::*; fn push(_: Batch) {}")],
        &[("ledger/spool/frame.rs", "fn push() { let _ = vec![super::super::Batch]; }")],
        &[("ledger/spool/frame.rs", "use crate::ledger::mark;"), ("ledger/mark.rs", "use super::Batch;")],
    ] {
        assert_finds(cycles, &[back, &[forward]].concat(), "uses spool::Spool");
    }
    let through_mod_rs = [("ledger/batch.rs", "use super::Ledger;"), ("ledger/mod.rs", "fn new(_: Batch) {}"), forward];
    assert_eq!(cycles(&example(&through_mod_rs)), Faults::new());
}

#[test]
fn methods_on_a_foreign_type_are_found_under_any_name() {
    for text in [
        "impl crate::ledger::Ledger {}",
        "use crate::ledger::Batch as Rows; impl Rows {}",
        "use crate::ledger::*; mod inner { use super::*; impl<T> Ledger<T> {} }",
    ] {
        assert_finds(foreign_impls, &[("traffic.rs", text)], "adds methods to a type of ledger");
    }
    let allowed =
        [("traffic.rs", "impl Hook for crate::ledger::Ledger {}"), ("ledger/mark.rs", "impl super::Batch {}")];
    assert_eq!(foreign_impls(&example(&allowed)), Faults::new());
}
