use anstream::println;

use crate::catalog::keys::{self, Scope};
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
    /// Make a key and print it; it cannot be shown again
    #[command(visible_alias = "add")]
    Create {
        #[arg(long)]
        scope: Scope,
        /// For the scopes write and read [default: default]
        #[arg(long)]
        site: Option<String>,
    },
    /// List keys: id, scope, site and when each was made
    List,
    /// Revoke a key by its id
    #[command(visible_alias = "delete")]
    Revoke { id: String },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    Backend::with(&args.stores, async |core| {
        match args.action {
            Action::Create { scope, site } => println!("{}", keys::create(core, site.as_deref(), scope).await?.key),
            Action::List => {
                for key in keys::list(core).await? {
                    println!(
                        "{}\t{}\t{}\t{}",
                        key.id,
                        key.scope,
                        key.site.as_deref().unwrap_or("-"),
                        key.created_at.format("%F %RZ")
                    );
                }
            }
            Action::Revoke { id } => keys::revoke(core, &id).await?,
        }
        Ok(())
    })
    .await
}
