use anstream::println;
use anyhow::ensure;

use crate::server::Backend;
use crate::server::config::StoreConfig;
use crate::server::doctor::{Level, examine};
use crate::stores::PrivateStores;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: StoreConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    require_stores(&args.stores)?;
    let findings = Backend::with(&args.stores, async |core| Ok(examine(core).await)).await?;
    for finding in &findings {
        let level = match finding.level {
            Level::Fine => "ok",
            Level::Warning => "warning",
            Level::Problem => "problem",
        };
        println!("{level:8} {}", finding.message);
    }
    ensure!(findings.iter().all(|finding| finding.level < Level::Problem), "there are problems to mend");
    Ok(())
}

/// On a mistyped folder, new and empty stores would be reported on as if they were the server's.
fn require_stores(config: &StoreConfig) -> anyhow::Result<()> {
    if [&config.database_url, &config.redis_url].into_iter().flatten().any(|url| !url.is_empty()) {
        return Ok(());
    }
    let data_dir = config.data_dir()?;
    ensure!(
        PrivateStores::exist(&data_dir)?,
        "there are no stores in {}: give the server's --data-dir (HITMETER_DATA_DIR), or its DATABASE_URL and REDIS_URL",
        data_dir.display()
    );
    Ok(())
}
