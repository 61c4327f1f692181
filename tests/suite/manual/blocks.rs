//! The manual's fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Block {
    /// The page's file name, without its folder.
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

/// The README, and every page under `docs/`.
pub fn all_pages() -> Vec<PathBuf> {
    let mut pages = vec![project_file("README.md")];
    let mut folders = vec![project_file("docs")];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }
    pages
}

/// The blocks of all pages. Each page's blocks are in their order.
pub fn all_blocks() -> Vec<Block> {
    all_pages().iter().flat_map(|page| blocks_of(page)).collect()
}

/// The commands that set the shell variables which all examples use.
pub fn shell_setup() -> Block {
    block("start.md", "Set up your shell", "sh")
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
