//! The links between the manual's pages.

use std::fs;
use std::path::Path;

use regex::Regex;

use super::blocks::{all_pages, project_file};

/// A page's text without its fenced blocks, in which a link or a `#` is only an example.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let heading = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        heading.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// A page's links to files of the project, each as a path and an anchor. Either may be empty.
fn links(page: &Path) -> Vec<(String, String)> {
    let link = Regex::new(r"\]\(([^)#]*)#?([^)]*)\)").unwrap();
    let prose = prose(page);
    let local = link.captures_iter(&prose).filter(|found| !found[1].contains("://"));
    local.map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

#[test]
fn every_link_leads_to_a_file_and_every_anchor_to_a_heading() {
    let (mut checked, mut broken) = (0, Vec::new());
    for page in all_pages().into_iter().chain([project_file("CHANGELOG.md")]) {
        for (path, anchor) in links(&page) {
            let target = if path.is_empty() { page.clone() } else { page.parent().unwrap().join(&path) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(&anchor)) {
                broken.push(format!("{}: {path}#{anchor}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(checked > 50, "only {checked} links were found");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = project_file("README.md");
    let linked: Vec<_> = links(&readme).iter().map(|(path, _)| project_file(path)).collect();
    let mut unlisted = all_pages();
    unlisted.retain(|page| *page != readme && !linked.contains(page));
    assert!(unlisted.is_empty(), "{unlisted:?}");
}
