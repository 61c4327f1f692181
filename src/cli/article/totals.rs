//! Reads another counter's export of article totals.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::ensure;

use crate::articles::{article_id, article_of_page};
use crate::import::source;
use crate::sites::{MAX_BASE, Settings};
use crate::table::{Header, Lines, Row, Table};
use crate::traffic::PageUrl;

const ID_NAMES: &[&str] = &["article_id", "article"];
const URL_NAMES: &[&str] = &["url", "permalink", "link"];
const PATH_NAMES: &[&str] = &["path", "page", "page path", "page path and screen class"];
const LOOSE_ID_NAMES: &[&str] = &["slug", "id"];
const READER_NAMES: &[&str] =
    &["uv", "page_uv", "visitors", "unique visitors", "readers", "users", "active users", "total users"];
const PV_NAMES: &[&str] = &["pv", "page_pv", "pageviews", "hits", "count"];

/// What the column that names the articles holds.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Id,
    Url,
    Path,
}

/// Each article's `[views, pv]`. Spellings of one page add up.
pub fn read(file: &Path, settings: &Settings) -> anyhow::Result<BTreeMap<String, [u64; 2]>> {
    let mut lines = Lines::new(source::open(file)?);
    ensure!(lines.advance()?, "the file is empty");
    let mut table = Table::open(lines, missing_columns)?;
    let (id, naming) = id_column(table.header()).expect("the header lacks no column");
    let columns = number_columns(table.header());
    table.header().ensure_unique(columns.into_iter().flatten().chain([id]))?;

    let mut totals: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    let mut first_lines: HashMap<String, u64> = HashMap::new();
    let mut is_sound = true;
    while let Some(Row { line, cells }) = table.next_row()? {
        let added = cells.and_then(|cells| {
            if let Some(first) = first_lines.insert(cells[id].clone(), line) {
                return Err(format!("{:?} is also on line {first}", cells[id]));
            }
            let numbers = numbers(&table, &cells, columns)?;
            let article = article(&cells[id], naming, settings)?;
            if naming == Naming::Id && article != page_article(&cells[id], settings) {
                table.notices.add(line, "an id was kept as written; if it is a page's path, name the column path");
            }
            if columns.into_iter().flatten().any(|column| cells[column].is_empty()) {
                table.notices.add(line, "an empty number was taken from the row's other one");
            }
            let total = totals.entry(article).or_default();
            *total = [0, 1].map(|which| total[which].saturating_add(numbers[which]));
            if total.iter().any(|total| *total > MAX_BASE) {
                return Err(format!("a total must be at most {MAX_BASE}"));
            }
            Ok(())
        });
        if let Err(problem) = added {
            eprintln!("line {line}: {problem}");
            is_sound = false;
        }
    }
    ensure!(is_sound, "nothing was imported; correct the rows named above");
    table.notices.lines().for_each(|notice| eprintln!("{notice}"));
    Ok(totals)
}

fn missing_columns(header: &Header) -> Vec<String> {
    let wanted = [("article_id", id_column(header).is_some()), ("views", number_columns(header) != [None, None])];
    wanted.iter().filter(|(_, found)| !found).map(|(name, _)| name.to_string()).collect()
}

fn id_column(header: &Header) -> Option<(usize, Naming)> {
    [(ID_NAMES, Naming::Id), (URL_NAMES, Naming::Url), (PATH_NAMES, Naming::Path), (LOOSE_ID_NAMES, Naming::Id)]
        .into_iter()
        .find_map(|(names, naming)| Some((header.find(names)?, naming)))
}

/// Of `views` and `pv`. Beside a count of people, other counters mean page views by "views".
fn number_columns(header: &Header) -> [Option<usize>; 2] {
    match [&["views"], READER_NAMES, PV_NAMES].map(|names| header.find(names)) {
        [views @ Some(_), readers @ Some(_), None] => [readers, views],
        [views, readers, pv] => [views.or(readers), pv],
    }
}

fn article(cell: &str, naming: Naming, settings: &Settings) -> Result<String, String> {
    let is_page = cell.starts_with('/') || cell.contains("://");
    if cell.is_empty() || (naming == Naming::Id && !is_page) {
        return article_id(cell).map(String::from).map_err(|error| error.message);
    }
    let (start, path) = cell.split_at(cell.find('/').unwrap_or(cell.len()));
    let is_host = settings.has_host(start) || (naming == Naming::Url && start.contains('.') && !path.is_empty());
    Ok(page_article(if is_host && !is_page { path } else { cell }, settings))
}

/// The article that busuanzi counts for a URL or a path.
fn page_article(url: &str, settings: &Settings) -> String {
    article_of_page(&PageUrl::parse(url).page(settings)).to_owned()
}

/// Either number stands for the other where that is missing.
fn numbers(table: &Table, cells: &[String], [views, pv]: [Option<usize>; 2]) -> Result<[u64; 2], String> {
    let filled = |column: Option<usize>| column.filter(|&column| !cells[column].is_empty());
    let number = |own: Option<usize>, other: Option<usize>| {
        let column = filled(own).or(filled(other)).or(own).or(other).expect("the header lacks no column");
        table.whole_number(&cells[column]).map_err(|problem| format!("{}: {problem}", table.header().names()[column]))
    };
    Ok([number(views, pv)?, number(pv, views)?])
}
