//! `hitmeter init`: makes the stores, for commands that come before the first `serve`.

use super::terminal::println;
use crate::server::Backend;
use crate::server::config::StoreConfig;
use crate::stores::PrivateStores;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: StoreConfig,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let config = &args.stores;
    let private = match config.urls()? {
        Some(_) => None,
        None => Some(PrivateStores::start(&config.data_dir()?, config.redis_mib).await?),
    };
    let database = Backend::with(config, async |backend| {
        backend.ledger.check_redis().await?;
        Ok(backend.postgres.address())
    })
    .await?;
    match private {
        Some(stores) if stores.are_new => println!("made private stores in {}", stores.path.display()),
        Some(stores) => println!("the private stores in {} are ready", stores.path.display()),
        None => println!("the database at {database} is ready"),
    }
    Ok(())
}
