//! Groups an export's figures by date, in a temporary file.
//!
//! Each CSV file has all dates of one table, in any order. But a day must be saved with all its lists in one
//! transaction, and the export may not fit in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::import::BATCH_ROWS;
use crate::series;

/// What one CSV row adds to traffic, or to one value of a top list.
#[derive(Serialize, Deserialize)]
pub struct Figure {
    /// The id of the series.
    pub series: i16,
    pub key: String,
    pub count: i64,
    pub visitors: i64,
}

/// An export's figures, by date. Call [`Self::flush`] before reading them.
pub struct StagedDays {
    /// The export's total page views for each date.
    pub page_views: BTreeMap<NaiveDate, i64>,
    file: File,
    bytes_written: u64,
    runs: BTreeMap<NaiveDate, Vec<Run>>,
    buffered: BTreeMap<NaiveDate, Vec<Figure>>,
    buffered_figures: u64,
}

/// Where some figures of one date lie in the temporary file.
pub struct Run {
    start: u64,
    bytes: usize,
    pub figures: u64,
}

impl StagedDays {
    pub fn new() -> std::io::Result<Self> {
        let file = tempfile::tempfile()?;
        Ok(Self {
            page_views: BTreeMap::new(),
            file,
            bytes_written: 0,
            runs: BTreeMap::new(),
            buffered: BTreeMap::new(),
            buffered_figures: 0,
        })
    }

    pub fn add(&mut self, date: NaiveDate, figure: Figure) -> anyhow::Result<()> {
        if figure.series == series::TRAFFIC.id {
            self.page_views.insert(date, figure.count);
        }
        self.buffered.entry(date).or_default().push(figure);
        self.buffered_figures += 1;
        if self.buffered_figures == BATCH_ROWS {
            self.flush()?;
        }
        Ok(())
    }

    /// Writes the buffered figures to the file, as one run for each date.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        for (date, figures) in std::mem::take(&mut self.buffered) {
            let bytes = postcard::to_stdvec(&figures)?;
            self.file.write_all(&bytes)?;
            let run = Run { start: self.bytes_written, bytes: bytes.len(), figures: figures.len() as u64 };
            self.runs.entry(date).or_default().push(run);
            self.bytes_written += bytes.len() as u64;
        }
        self.buffered_figures = 0;
        Ok(())
    }

    pub fn runs(&self) -> &BTreeMap<NaiveDate, Vec<Run>> {
        &self.runs
    }

    pub fn read(&self, run: &Run) -> anyhow::Result<Vec<Figure>> {
        let mut bytes = vec![0; run.bytes];
        self.file.read_exact_at(&mut bytes, run.start)?;
        Ok(postcard::from_bytes(&bytes)?)
    }
}
