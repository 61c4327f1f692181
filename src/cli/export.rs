//! `hitmeter export`: writes one site's data to a folder.

use std::path::PathBuf;

use anyhow::Context;
use indicatif::HumanCount;

use super::terminal::println;
use crate::catalog::sites::DEFAULT_SITE;
use crate::export;
use crate::server::Backend;
use crate::server::config::StoreConfig;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder
    folder: PathBuf,
    /// The site to write
    #[arg(long, default_value = DEFAULT_SITE)]
    site: String,
    #[command(flatten)]
    stores: StoreConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    Backend::with(&args.stores, async |backend| {
        let (site, folder) = (backend.catalog.site(&args.site)?, args.folder.display());
        let rows = export::write(backend, &site, &args.folder).await.with_context(|| folder.to_string())?;
        println!("{folder}: exported site {:?}, with {} rows of detail", site.name, HumanCount(rows));
        Ok(())
    })
    .await
}
