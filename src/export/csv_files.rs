//! Writes an export's CSV files. Users' text is escaped, so that a spreadsheet cannot run it as a formula.

use std::fs::{self, File};
use std::path::Path;

use futures_util::TryStreamExt;
use indicatif::ProgressBar;
use serde_json::Value;

use super::postgres::{saved_article_totals, saved_tallies};
use crate::catalog::sites::{Counter, Site};
use crate::counters::labels_of_key;
use crate::error::Error;
use crate::http::csv::as_text;
use crate::imported::Imported;
use crate::ledger::{Sketch, Snapshot};
use crate::series;
use crate::time::{Range, Step, date_of, format_time};
use crate::traffic::{cell, daily_curve, figure_names, hourly_curve, ranked_names, ranked_series};

struct CsvExport<'a> {
    snapshot: &'a mut Snapshot,
    site: &'a Site,
    folder: &'a Path,
    bar: &'a ProgressBar,
}

struct CsvFile<'a> {
    writer: csv::Writer<File>,
    bar: &'a ProgressBar,
}

/// Minutes before `minutes_from` have expired, and are left out.
pub async fn write(
    snapshot: &mut Snapshot,
    site: &Site,
    minutes_from: i64,
    folder: &Path,
    bar: &ProgressBar,
) -> anyhow::Result<()> {
    for subfolder in ["top", "counts"] {
        fs::create_dir(folder.join(subfolder))?;
    }
    let mut export = CsvExport { snapshot, site, folder, bar };
    export.settings()?;
    export.days_and_hours().await?;
    export.minutes(minutes_from).await?;
    for name in ranked_names() {
        export.top_list(name).await?;
    }
    export.articles().await?;
    for counter in &site.counters {
        export.counts(counter).await?;
    }
    Ok(())
}

impl<'a> CsvExport<'a> {
    fn settings(&self) -> anyhow::Result<()> {
        let mut file = self.file("settings", &["setting", "value"])?;
        for (name, value) in serde_json::json!(self.site.settings).as_object().into_iter().flatten() {
            let value = if let Value::String(text) = value { text.clone() } else { value.to_string() };
            file.add([name.clone(), as_text(value)])?;
        }
        file.finish()
    }

    /// Reads a month at a time, because a curve is built in memory.
    async fn days_and_hours(&mut self) -> anyhow::Result<()> {
        let zone = self.site.zone();
        let mut daily = self.file("daily", &["date", "start", "pv", "uv", "ip", "imported"])?;
        let mut hourly = self.file("hourly", &["start", "pv", "uv", "ip", "new_uv", "new_ip"])?;
        let mut months = self.snapshot.stored_buckets(series::TRAFFIC.at(Step::Month), Range::ALL).await?;
        months.iter_mut().for_each(|start| *start = Step::Month.current_start(*start, zone));
        months.dedup();
        for month in months.into_iter().map(|start| Range::around(start, Step::Month, zone)) {
            let imported = Imported::of(self.snapshot, month).await?;
            for (start, point) in daily_curve(self.snapshot, month).await?.points {
                let day = Range::around(start, Step::Day, zone);
                let [pv, uv, ip] =
                    [Some(point.pv), Some(point.uv), imported.knows_addresses_in(day).then_some(point.ip)].map(cell);
                let is_imported = imported.has_totals_in(day).to_string();
                daily.add([date_of(start, zone).to_string(), format_time(start, zone), pv, uv, ip, is_imported])?;
            }
            let without_addresses = Imported::hours_without_addresses(self.snapshot, month).await?;
            for (start, point) in hourly_curve(self.snapshot, month).await?.points {
                let known = |addresses: i64| cell(Some(addresses).filter(|_| !without_addresses.contains(&start)));
                let [pv, uv, new_uv] = [point.pv, point.uv, point.new_uv].map(|figure| figure.to_string());
                hourly.add([format_time(start, zone), pv, uv, known(point.ip), new_uv, known(point.new_ip)])?;
            }
        }
        daily.finish()?;
        hourly.finish()
    }

    async fn minutes(&mut self, minutes_from: i64) -> anyhow::Result<()> {
        let mut file = self.file("minutely", &["start", "pv"])?;
        let mut tallies = saved_tallies(self.snapshot, series::MINUTES);
        while let Some(tally) = tallies.try_next().await? {
            if tally.bucket >= minutes_from {
                file.add([format_time(tally.bucket, self.site.zone()), tally.count.to_string()])?;
            }
        }
        file.finish()
    }

    async fn top_list(&mut self, name: &str) -> anyhow::Result<()> {
        let series = ranked_series(name)?;
        let [count, visitors] = figure_names(series);
        let mut file = self.file(&format!("top/{name}"), &["date", "value", count, visitors, "imported"])?;
        let mut tallies = saved_tallies(self.snapshot, series);
        while let Some(tally) = tallies.try_next().await? {
            let estimate = tally.sketches[0].as_ref().map(Sketch::estimate).transpose().map_err(Error::from)?;
            let (visitors, is_imported) = (tally.visitors()?, estimate.is_some_and(|(_, imported)| imported > 0));
            file.add([
                date_of(tally.bucket, self.site.zone()).to_string(),
                as_text(tally.key),
                tally.count.to_string(),
                visitors.to_string(),
                is_imported.to_string(),
            ])?;
        }
        file.finish()
    }

    async fn articles(&mut self) -> anyhow::Result<()> {
        let mut file = self.file("articles", &["article_id", "views", "pv"])?;
        let mut articles = saved_article_totals(self.snapshot);
        while let Some(saved) = articles.try_next().await? {
            file.add([as_text(saved.article), saved.views.to_string(), saved.pv.to_string()])?;
        }
        file.finish()
    }

    async fn counts(&mut self, counter: &Counter) -> anyhow::Result<()> {
        let labels = counter.labels.iter().map(String::as_str);
        let header: Vec<&str> = ["step", "start"].into_iter().chain(labels).chain(["count"]).collect();
        let mut file = self.file(&format!("counts/{}", counter.name), &header)?;
        for step in counter.steps() {
            let mut tallies = saved_tallies(self.snapshot, counter.series().at(step));
            while let Some(tally) = tallies.try_next().await? {
                let window = [step.name().to_owned(), format_time(tally.bucket, self.site.zone())];
                // The trigger `close_tally` adds a random suffix to the key of a tally that is full.
                let labels = labels_of_key(&tally.key).take(counter.labels.len()).map(as_text);
                file.add(window.into_iter().chain(labels).chain([tally.count.to_string()]))?;
            }
        }
        file.finish()
    }

    fn file(&self, name: &str, header: &[&str]) -> anyhow::Result<CsvFile<'a>> {
        let mut writer = csv::Writer::from_writer(File::create_new(self.folder.join(format!("{name}.csv")))?);
        writer.write_record(header)?;
        Ok(CsvFile { writer, bar: self.bar })
    }
}

impl CsvFile<'_> {
    fn add(&mut self, cells: impl IntoIterator<Item = String>) -> csv::Result<()> {
        self.bar.inc(1);
        self.writer.write_record(cells)
    }

    fn finish(mut self) -> anyhow::Result<()> {
        Ok(self.writer.flush()?)
    }
}
