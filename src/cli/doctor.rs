//! `hitmeter doctor`: prints the results of the installation's checks, and fails if any found a problem.

use anyhow::ensure;

use super::terminal::println;
use crate::server::Backend;
use crate::server::config::StoreConfig;
use crate::server::doctor::{Level, examine};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: StoreConfig,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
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
