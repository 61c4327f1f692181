//! The shell variables that the manual's commands use.

use regex::Regex;

use super::blocks::{Block, all_blocks, shell_setup};

/// The reader has this from the server's own settings.
const GIVEN: &str = "DATABASE_URL";

fn names(pattern: &str, block: &Block) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(&block.text).map(|found| found[1].to_owned()).collect()
}

fn set_by(block: &Block) -> Vec<String> {
    names(r"(?m)(?:^|^\$ |export |; |for )(\w+)(?:=| in )", block)
}

#[test]
fn every_variable_is_set_in_the_first_steps_or_earlier_on_its_own_page() {
    let common = set_by(&shell_setup());
    let mut blocks = all_blocks();
    blocks.retain(|block| ["sh", "console"].contains(&block.language.as_str()));
    let format = Regex::new("--format '[^']*'").unwrap();
    let mut uses = 0;
    for (index, block) in blocks.iter().enumerate() {
        let own: Vec<_> = blocks[..=index].iter().filter(|other| other.page == block.page).flat_map(set_by).collect();
        // The shell leaves a log's format alone, as that is in single quotes.
        let block = &Block { text: format.replace_all(&block.text, "").into_owned(), ..block.clone() };
        for name in names(r"\$\{?([A-Za-z_]\w*)", block) {
            assert!(name == GIVEN || common.contains(&name) || own.contains(&name), "nothing sets {name}: {block:?}");
            uses += 1;
        }
    }
    assert!(uses > 0);
}
