//! `hitmeter article import`: totals from an earlier counter.

mod columns;
mod export;
mod pages;
mod totals;

use std::path::PathBuf;

use anstream::println;
use anyhow::Context;

use crate::articles::{ArticleBase, set_bases};
use crate::catalog::sites::DEFAULT_SITE;
use crate::import::source;
use crate::server::Backend;
use crate::server::config::StoreConfig;
use totals::Total;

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
        /// CSV or JSON with article_id (or url), and views, pv or both, or an export from Waline,
        /// LeanCloud, Plausible or Google Analytics; - for standard input
        file: PathBuf,
        /// The site that has the articles
        #[arg(long, default_value = DEFAULT_SITE)]
        site: String,
        /// A query parameter that does not tell pages apart, so that their rows add up; may be repeated
        #[arg(long, value_name = "NAME")]
        ignore_param: Vec<String>,
    },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Action::Import { file, site, ignore_param } = args.action;
    Backend::with(&args.stores, async |core| {
        let site = core.catalog.site(&site)?;
        let totals = totals::read(&file, &site.settings, &ignore_param).context(source::name(&file))?;
        let base = |&Total { views, pv }: &Total| ArticleBase { views: Some(views), pv: Some(pv) };
        let bases: Vec<_> = totals.iter().map(|(article, totals)| (article.as_str(), base(totals))).collect();
        // A base that is still under an older spelling would be added to the new one, not replaced by it.
        core.engine.update_stored_names(site.id).await?;
        set_bases(core, &site, &bases).await?;
        println!("set the totals of {} article{}", bases.len(), if bases.len() == 1 { "" } else { "s" });
        Ok(())
    })
    .await
}
