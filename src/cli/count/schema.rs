//! What is known about a file of counts before it is read: the counter's labels, and the columns to ignore.

use std::path::Path;

use crate::counters::Role;
use crate::spreadsheet::same_name;
use crate::text::truncate;

const NAMES_SHOWN: usize = 50;

#[derive(Clone)]
pub struct Schema {
    pub labels: Vec<String>,
    ignored: Vec<String>,
    /// Whether the file's extension says JSON Lines. If not, the first line decides the format.
    pub is_json: bool,
}

impl Schema {
    pub fn new(path: &Path, labels: Vec<String>, ignored: Vec<String>) -> Self {
        let is_json = path.extension().is_some_and(|extension| extension == "jsonl" || extension == "ndjson");
        Self { labels, ignored, is_json }
    }

    /// Whether `--ignore` names this column. A label is never ignored.
    pub fn ignores(&self, name: &str) -> bool {
        self.ignored.iter().any(|ignored| same_name(ignored, name))
            && !matches!(Role::of(name, &self.labels), Some(Role::Label(_)))
    }

    /// Advice for an error message about unknown columns or fields.
    pub fn advice(&self, names: &[&str]) -> String {
        let known: String = self.labels.iter().map(|label| format!("{label}, ")).collect();
        let flags: Vec<String> =
            names.iter().take(NAMES_SHOWN).map(|name| format!("--ignore {:?}", truncate(name, 80))).collect();
        format!(
            "a count has {known}n, at and id. Rename what is one of those, and leave the rest out with {}",
            flags.join(" ")
        )
    }
}
