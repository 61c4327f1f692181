//! Imports Plausible's full export, which has daily totals of traffic and of each top list.
//!
//! 1. `tables` reads each CSV file into figures.
//! 2. `staging` groups the figures by date, on disk.
//! 3. `saving` adds the figures that each day lacks.
//!
//! The export does not identify visitors, so an imported tally's sketch holds a plain number. Imported days are marked
//! ([`crate::imported`]). Reads use the mark to flag those days, and to refuse questions that totals cannot answer.

mod saving;
mod staging;
mod summary;
mod tables;

use std::path::Path;

use anyhow::{Context, bail, ensure};

use self::staging::StagedDays;
pub use self::summary::Summary;
use self::tables::Reader;
use super::export_files::{ExportFiles, InputFile, describe_contents};
use super::lock_imports;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::spreadsheet::{DateOrder, DateOrderDetector};
use crate::stores::Postgres;

/// Imports the export at `path`. Nothing is saved until every row has been read. `summary` holds what was done, even
/// after an error.
pub async fn import(
    core: &Core,
    postgres: &Postgres,
    site: &Site,
    path: &Path,
    date_order: Option<DateOrder>,
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let inputs = table_files(path)?;
    let date_order = match date_order {
        Some(order) => Some(order),
        None => detect_date_order(&inputs)?,
    };
    let mut reader = Reader::new(site, core.clock.seconds(), date_order, StagedDays::new()?);
    for input in &inputs {
        reader.read(input, summary).await.with_context(|| format!("nothing was imported: {}", input.name))?;
    }
    let (days, series) = reader.finish()?;
    ensure!(!days.runs().is_empty(), "none of its files has rows with a date, visitors and pageviews");
    summary.warn_of_missing(&series);
    let lock = lock_imports(postgres, site).await?;
    saving::save(core, site, days, &series, summary).await?;
    Ok(lock.commit().await?)
}

/// The export's non-empty CSV files, one for each table that hitmeter imports.
fn table_files(path: &Path) -> anyhow::Result<Vec<InputFile>> {
    let (wanted, others) = match ExportFiles::open(path, |name| tables::table_of(name).is_some())? {
        ExportFiles::Multiple { wanted, others } => (wanted, others),
        ExportFiles::Single(_) => {
            bail!("this is no ZIP; give Plausible's whole export, or the folder that it unpacks to, or another --from")
        }
    };
    if wanted.is_empty() && others.iter().any(|name| name == "visitors.csv") {
        bail!(
            "this is the download of Plausible's dashboard, whose lists have no dates; \
             the full export is under Imports & Exports in the site's settings"
        );
    }
    ensure!(!wanted.is_empty(), "it has no imported_visitors_*.csv or the like: {}", describe_contents(&others));
    let mut inputs: Vec<InputFile> = Vec::new();
    for input in wanted {
        let table = tables::table_of(&input.name);
        if let Some(earlier) = inputs.iter().find(|other| tables::table_of(&other.name) == table) {
            bail!("{} and {} are of the same table; import one export at a time", earlier.name, input.name);
        }
        if !input.is_empty()? {
            inputs.push(input);
        }
    }
    Ok(inputs)
}

/// Whether the day or the month comes first in dates that a spreadsheet has rewritten. The same program will have saved
/// all the files, so a date in any of them decides for all.
fn detect_date_order(inputs: &[InputFile]) -> anyhow::Result<Option<DateOrder>> {
    let mut detector = DateOrderDetector::default();
    for input in inputs {
        input.observe_dates("date", &mut detector).with_context(|| input.name.clone())?;
    }
    detector.finish()
}
