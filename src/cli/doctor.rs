use anyhow::ensure;

use crate::app::Core;
use crate::config::StoreConfig;
use crate::doctor::{Level, examine};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: StoreConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let findings = Core::with(&args.stores, async |core| Ok(examine(core).await)).await?;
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
