//! Plausible's full export: daily totals of traffic and of each top list.
//!
//! ```text
//! bundle -> tables -> days, on disk -> saving -> Postgres, some whole days in each transaction
//! ```

mod saving;
mod staging;
mod summary;
mod tables;

use std::path::Path;

use anyhow::{Context, bail, ensure};

use self::staging::Days;
pub use self::summary::Summary;
use self::tables::Reader;
use super::export_files::{Bundle, Sheet, describe};
use super::lock_imports;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::spreadsheet::{DateOrder, DateOrderDetector};
use crate::stores::Postgres;

/// Nothing is saved until every row has been read. `summary` holds what was done even after an error.
pub async fn import(
    core: &Core,
    postgres: &Postgres,
    site: &Site,
    path: &Path,
    date_order: Option<DateOrder>,
    summary: &mut Summary,
) -> anyhow::Result<()> {
    let sheets = sheets_of(path)?;
    let date_order = match date_order {
        Some(order) => Some(order),
        None => order_of_dates(&sheets)?,
    };
    let mut reader = Reader::new(site, core.clock.seconds(), date_order, Days::new()?);
    for sheet in &sheets {
        reader.read(sheet, summary).await.with_context(|| format!("nothing was imported: {}", sheet.name))?;
    }
    let (days, series) = reader.finish()?;
    ensure!(!days.runs().is_empty(), "none of its files has rows with a date, visitors and pageviews");
    summary.note_missing(&series);
    let lock = lock_imports(postgres, site).await?;
    saving::save(core, site, days, &series, summary).await?;
    Ok(lock.commit().await?)
}

fn sheets_of(path: &Path) -> anyhow::Result<Vec<Sheet>> {
    let (wanted, others) = match Bundle::open(path, |name| tables::table_of(name).is_some())? {
        Bundle::Several { wanted, others } => (wanted, others),
        Bundle::One(_) => {
            bail!("this is no ZIP; give Plausible's whole export, or the folder that it unpacks to, or another --from")
        }
    };
    if wanted.is_empty() && others.iter().any(|name| name == "visitors.csv") {
        bail!(
            "this is the download of Plausible's dashboard, whose lists have no dates; \
             the full export is under Imports & Exports in the site's settings"
        );
    }
    ensure!(!wanted.is_empty(), "it has no imported_visitors_*.csv or the like: {}", describe(&others));
    let mut sheets: Vec<Sheet> = Vec::new();
    for sheet in wanted {
        let table = tables::table_of(&sheet.name);
        if let Some(twin) = sheets.iter().find(|other| tables::table_of(&other.name) == table) {
            bail!("{} and {} are of the same table; import one export at a time", twin.name, sheet.name);
        }
        if !sheet.is_empty()? {
            sheets.push(sheet);
        }
    }
    Ok(sheets)
}

/// One spreadsheet saved all the files, so a date in any of them tells the order in the others.
fn order_of_dates(sheets: &[Sheet]) -> anyhow::Result<Option<DateOrder>> {
    let mut detector = DateOrderDetector::default();
    for sheet in sheets {
        sheet.show_dates("date", &mut detector).with_context(|| sheet.name.clone())?;
    }
    detector.finish()
}
