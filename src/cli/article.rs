//! `hitmeter article import`: totals from an earlier counter.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::app::Core;
use crate::articles::{ArticleBase, article_id, article_of_page, set_bases};
use crate::config::StoreConfig;
use crate::import::source;
use crate::sites::{DEFAULT_SITE, MAX_BASE, Settings};
use crate::table::{Header, Lines, Row, Table};
use crate::traffic::PageUrl;

const ID_NAMES: &[&str] =
    &["article_id", "article", "url", "path", "page", "page path", "permalink", "link", "slug", "id"];
const VIEWS_NAMES: &[&str] = &["views", "uv", "page_uv", "visitors", "unique visitors", "readers", "users"];
const PV_NAMES: &[&str] = &["pv", "page_pv", "pageviews", "hits", "count"];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    stores: StoreConfig,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set the totals that articles bring from an earlier counter; safe to repeat
    Import {
        /// A CSV file with the columns article_id (or url), and views, pv or both; - for standard input
        file: PathBuf,
        /// The site that has the articles
        #[arg(long, default_value = DEFAULT_SITE)]
        site: String,
    },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Action::Import { file, site } = args.action;
    Core::with(&args.stores, async |core| {
        let site = core.catalog.site(&site)?;
        let totals = read(&file, &site.settings).context(source::name(&file))?;
        let base = |&[views, pv]: &[u64; 2]| ArticleBase { views: Some(views), pv: Some(pv) };
        let bases: Vec<_> = totals.iter().map(|(article, totals)| (article.as_str(), base(totals))).collect();
        set_bases(core, &site, &bases).await?;
        println!("set the totals of {} article{}", bases.len(), if bases.len() == 1 { "" } else { "s" });
        Ok(())
    })
    .await
}

/// Each article's `[views, pv]`. Spellings of one page add up.
fn read(file: &Path, settings: &Settings) -> anyhow::Result<BTreeMap<String, [u64; 2]>> {
    let mut lines = Lines::new(source::open(file)?);
    ensure!(lines.advance()?, "the file is empty");
    let mut table = Table::open(lines, missing_columns)?;
    let [id, views, pv] = [ID_NAMES, VIEWS_NAMES, PV_NAMES].map(|names| table.header().find(names));
    table.header().ensure_unique([id, views, pv].into_iter().flatten())?;
    let id = id.expect("the header lacks no column");

    let mut totals: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    let mut first_lines: HashMap<String, u64> = HashMap::new();
    let mut is_sound = true;
    while let Some(Row { line, cells }) = table.next_row()? {
        let added = cells.and_then(|cells| {
            if let Some(first) = first_lines.insert(cells[id].clone(), line) {
                return Err(format!("{:?} is also on line {first}", cells[id]));
            }
            let numbers = numbers(&table, &cells, [views, pv])?;
            let total = totals.entry(article(&cells[id], settings)?).or_default();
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
    Ok(totals)
}

fn missing_columns(header: &Header) -> Vec<String> {
    let wanted = [("article_id", header.find(ID_NAMES)), ("views", header.find(VIEWS_NAMES).or(header.find(PV_NAMES)))];
    wanted.iter().filter(|(_, column)| column.is_none()).map(|(name, _)| name.to_string()).collect()
}

/// A URL or a path names the article that busuanzi counts for that page.
fn article(cell: &str, settings: &Settings) -> Result<String, String> {
    if cell.starts_with('/') || cell.contains("://") {
        return Ok(article_of_page(&PageUrl::parse(cell).page(settings)).to_owned());
    }
    article_id(cell).map(str::to_owned).map_err(|error| error.message)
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
