//! The source keeps to the layers that `src/lib.rs` lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const LIB: &str = include_str!("../../src/lib.rs");

struct File {
    /// From `src`, such as `engine/live/mod.rs`.
    path: PathBuf,
    text: String,
}

impl File {
    fn module(&self) -> &str {
        self.path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
    }

    /// The top modules that it names, through `crate` or through enough `super`s to get there.
    fn uses(&self) -> BTreeSet<String> {
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let root = format!(r"(?:\bcrate::|(?:super::){{{depth}}})");
        let paths = Regex::new(&format!(r"{root}(?:(\w+)|\{{([^;]*)\}};)")).unwrap();
        let tails = Regex::new(r"::\{[^}]*\}|::\w+").unwrap();
        let mut modules = BTreeSet::new();
        for found in paths.captures_iter(&self.text) {
            let list = found.get(1).or(found.get(2)).unwrap().as_str();
            modules.extend(tails.replace_all(list, "").split(',').map(|name| name.trim().to_owned()));
        }
        modules
    }
}

fn files_in(folder: &Path) -> Vec<File> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            files.push(File { path: path.strip_prefix(SOURCE).unwrap().to_owned(), text });
        }
    }
    files
}

fn modules_files() -> Vec<File> {
    let mut files = files_in(Path::new(SOURCE));
    files.retain(|file| !["lib", "main"].contains(&file.module()));
    files
}

/// Each module's line in the map, counted from the top.
fn layers() -> BTreeMap<&'static str, usize> {
    let mut layers = BTreeMap::new();
    for (layer, line) in LIB.lines().filter_map(|line| line.strip_prefix("//   ")).enumerate() {
        let (modules, _) = line.split_once("  ").unwrap();
        layers.extend(modules.split(' ').map(|module| (module, layer)));
    }
    layers
}

fn wrong_imports(file: &File) -> Vec<String> {
    let layers = layers();
    let own = *layers.get(file.module()).unwrap_or_else(|| panic!("src/lib.rs does not place {}", file.module()));
    let is_wrong = |used: &String| used != file.module() && layers.get(&**used).is_some_and(|layer| *layer <= own);
    // The crate's public names are those of the top layers.
    let is_public_name = |used: &String| ["Server", "Config", "run"].contains(&used.as_str());
    let code: Vec<&str> = file.text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let uses = File { path: file.path.clone(), text: code.join("\n") }.uses();
    uses.into_iter().filter(|used| is_wrong(used) || is_public_name(used)).collect()
}

#[test]
fn no_import_points_up_or_at_a_sibling() {
    let mut faults = Vec::new();
    for file in modules_files() {
        faults.extend(wrong_imports(&file).iter().map(|used| format!("{} uses {used}", file.path.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (path, text, wrong) in [
        ("traffic/hit.rs", "use crate::articles::read_view;", "articles"),
        ("traffic/hit.rs", "use crate::{engine::{Event, Touch}, server};", "server"),
        ("engine/live/mod.rs", "let site = super::super::catalog::site();", "catalog"),
        ("engine/mod.rs", "use super::http::Call;", "http"),
        ("stores/redis.rs", "use crate::Config;", "Config"),
    ] {
        assert_eq!(wrong_imports(&File { path: path.into(), text: text.into() }), [wrong], "{text}");
    }
}

#[test]
fn only_the_engine_names_its_tables() {
    let tables = Regex::new(r"\b(FROM|INTO|UPDATE|JOIN) (tallies|points|marks|articles|purges|detail)\b").unwrap();
    let naming: BTreeSet<String> =
        modules_files().iter().filter(|file| tables.is_match(&file.text)).map(|file| file.module().into()).collect();
    assert_eq!(naming, ["engine".to_owned()].into());
}

#[test]
fn no_feature_touches_a_store() {
    let features = ["compat", "admin", "web", "traffic", "articles", "counters", "explore", "intake", "http"];
    for file in modules_files().iter().filter(|file| features.contains(&file.module())) {
        let has_client = file.text.contains("sqlx::") || file.text.contains("redis::");
        assert!(!has_client && !file.uses().contains("stores"), "{}", file.path.display());
    }
}
