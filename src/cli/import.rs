//! `hitmeter import`: passes each file to the importer that `--from` names, and prints the report.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::terminal::{eprintln, println};
use crate::catalog::sites::DEFAULT_SITE;
use crate::import::{Report, logs, plausible, source, umami};
use crate::server::Backend;
use crate::server::config::StoreConfig;
use crate::spreadsheet::DateOrder;
use crate::upgrade;

#[derive(clap::Args)]
pub struct Args {
    /// Logs, plain or gzipped, or what --from names; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What the files are
    #[arg(long, default_value = "log", ignore_case = true)]
    from: FileKind,
    /// The site to count them for [default: default, or with --from hitmeter the export's own name]
    #[arg(long)]
    site: Option<String>,
    /// Which comes first in a date such as 01/02/2026, if no date of a CSV file shows it
    #[arg(long)]
    date_order: Option<DateOrder>,
    #[command(flatten, next_help_heading = "For logs")]
    log_options: logs::Options,
    #[command(flatten)]
    stores: StoreConfig,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FileKind {
    /// Access logs of a web server, a load balancer or a CDN
    Log,
    /// The ZIP of Plausible's full export, or its folder
    Plausible,
    /// Umami's website_event.csv, the ZIP that has it, or a plain pg_dump of its database
    Umami,
    /// The folder that `hitmeter export` wrote; the site must be new or empty
    Hitmeter,
}

impl Args {
    fn site_name(&self) -> &str {
        self.site.as_deref().unwrap_or(DEFAULT_SITE)
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    ensure!(
        args.from == FileKind::Log || !args.log_options.is_any_given(),
        "--format, --all, --allow-no-agent and --client are for logs only"
    );
    ensure!(
        args.date_order.is_none() || matches!(args.from, FileKind::Plausible | FileKind::Umami),
        "--date-order is for --from plausible and --from umami only"
    );
    Backend::with(&args.stores, async |backend| {
        if args.from != FileKind::Hitmeter {
            // Checked first, so that an unknown site is reported once instead of once for each file.
            backend.catalog.site(args.site_name())?;
        }
        if let [path] = args.files.as_slice() {
            return import_file(backend, &args, path).await.with_context(|| source::name(path));
        }
        let mut failures = 0;
        for path in &args.files {
            if let Err(error) = import_file(backend, &args, path).await {
                eprintln!("{}: {error:#}", source::name(path));
                failures += 1;
            }
        }
        ensure!(failures == 0, "{failures} of {} files could not be imported in full", args.files.len());
        Ok(())
    })
    .await
}

async fn import_file(backend: &Backend, args: &Args, path: &Path) -> anyhow::Result<()> {
    let site = async || -> anyhow::Result<_> {
        let site = backend.catalog.site(args.site_name())?;
        Ok(backend.with_todays_hash_key(site).await)
    };
    let mut report = Report::default();
    match args.from {
        FileKind::Log => {
            let site = site().await?;
            ensure!(!path.is_dir(), "this is a folder; name the logs in it, or say with --from whose export it is");
            let (source, _) = source::open_with_bar(path)?;
            let outcome = logs::import(backend, &backend.postgres, &site, &args.log_options, source, &mut report).await;
            print_report(path, &report, report.counted > 0, outcome)
        }
        FileKind::Plausible => {
            let mut summary = plausible::Summary::default();
            let outcome =
                plausible::import(backend, &backend.postgres, &*site().await?, path, args.date_order, &mut summary)
                    .await;
            print_report(path, &summary, summary.has_imported(), outcome)
        }
        FileKind::Hitmeter => {
            let lines = upgrade::import_export(backend, path, args.site.as_deref()).await?;
            print_report(path, &lines.join("\n  "), true, Ok(()))
        }
        FileKind::Umami => {
            let outcome =
                umami::import(backend, &backend.postgres, &*site().await?, path, args.date_order, &mut report).await;
            print_report(path, &report, report.counted > 0, outcome)
        }
    }
}

/// Prints the report, and passes `outcome` on. After a failure, the report is printed only if something was counted.
fn print_report(
    path: &Path,
    report: &impl Display,
    has_counted: bool,
    outcome: anyhow::Result<()>,
) -> anyhow::Result<()> {
    if outcome.is_ok() || has_counted {
        println!("{}: {report}", source::name(path));
    }
    outcome
}
