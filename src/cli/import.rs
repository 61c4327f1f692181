use std::path::{Path, PathBuf};

use anstream::println;
use anyhow::ensure;

use crate::catalog::sites::{DEFAULT_SITE, Site};
use crate::import::logs::{Options, import};
use crate::import::{Report, source};
use crate::server::Backend;
use crate::server::config::StoreConfig;

#[derive(clap::Args)]
pub struct Args {
    /// Logs, plain or gzipped; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The site to count them for
    #[arg(long, default_value = DEFAULT_SITE)]
    site: String,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    stores: StoreConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    Backend::with(&args.stores, async |backend| {
        let site = backend.with_todays_key(backend.catalog.site(&args.site)?).await;
        let mut failures = 0;
        for path in &args.files {
            if let Err(error) = import_file(backend, &site, &args.options, path).await {
                eprintln!("{}: {error:#}", source::name(path));
                failures += 1;
            }
        }
        ensure!(failures == 0, "{failures} of {} files could not be imported in full", args.files.len());
        Ok(())
    })
    .await
}

async fn import_file(backend: &Backend, site: &Site, options: &Options, path: &Path) -> anyhow::Result<()> {
    let (source, bar) = source::open_with_bar(path)?;
    let mut report = Report::default();
    let outcome = import(backend, &backend.postgres, site, options, source, &mut report).await;
    bar.finish_and_clear();
    if outcome.is_ok() || report.counted > 0 {
        println!("{}: {report}", source::name(path));
    }
    outcome
}
