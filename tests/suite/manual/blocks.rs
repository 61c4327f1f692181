//! The manual's fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Block {
    pub page: String,
    pub heading: String,
    pub language: String,
    pub text: String,
}

impl Block {
    /// Replaces an example, which must be there.
    #[track_caller]
    pub fn with(mut self, example: &str, value: &str) -> Self {
        assert!(self.text.contains(example), "no {example} in {self:?}");
        self.text = self.text.replace(example, value);
        self
    }
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The first block of its language under that heading.
pub fn block(page: &str, heading: &str, language: &str) -> Block {
    let is_it = |block: &Block| block.page == page && block.heading == heading && block.language == language;
    all_blocks().into_iter().find(is_it).unwrap_or_else(|| panic!("{page} has no {language} under {heading}"))
}

/// Those of the README and of every page, each page's in their order.
pub fn all_blocks() -> Vec<Block> {
    let mut pages: Vec<_> = fs::read_dir(project_file("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(project_file("README.md"));
    pages.iter().flat_map(|page| blocks_of(page)).collect()
}

fn blocks_of(page: &Path) -> Vec<Block> {
    let markdown = fs::read_to_string(page).unwrap();
    let mut lines = markdown.lines();
    let mut heading = "";
    let mut blocks = Vec::new();
    while let Some(line) = lines.next() {
        if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        } else if let Some(language) = line.strip_prefix("```") {
            blocks.push(Block {
                page: page.file_name().unwrap().display().to_string(),
                heading: heading.to_owned(),
                language: language.to_owned(),
                text: lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect(),
            });
        }
    }
    blocks
}
