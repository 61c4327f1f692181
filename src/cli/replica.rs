//! `hitmeter replica`: lists replicas, and forgets one whose data folder is lost.

use super::terminal::println;
use crate::ledger::Replica;
use crate::server::Backend;
use crate::server::config::StoreConfig;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    stores: StoreConfig,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List replicas: name, host, spool, when each was last seen, and the sites whose reads wait for it
    List,
    /// Stop waiting for a replica whose data folder is lost; if it does come back, its events count then
    Forget { name: String },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    Backend::with(&args.stores, async |backend| {
        match args.action {
            Action::List => {
                for Replica { name, host, folder, seen_at, awaited_by } in backend.ledger.replicas().await? {
                    println!("{name}\t{host}\t{folder}\t{}\t{}", seen_at.format("%FT%TZ"), awaited_by.join(","));
                }
            }
            Action::Forget { name } => {
                backend.ledger.forget_replica(&name).await?;
                println!("forgot replica {name}: what only its spool has is left out, unless it starts again");
            }
        }
        Ok(())
    })
    .await
}
