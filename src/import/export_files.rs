//! Finds the files in another tool's export, which may be a ZIP, an unpacked folder or a single file.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, ensure};
use indicatif::{HumanBytes, ProgressBar};
use zip::ZipArchive;

use super::source::{self, Source, copy_to_temp_file};
use crate::spreadsheet::{DateOrder, DateOrderDetector, Header, Lines, Table, ZIP_START};
use crate::{progress, text};

/// The most that a ZIP may unpack to. Its files are unpacked into the temporary folder.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 1000;
const NAMES_SHOWN: usize = 5;

/// What a path turned out to be: one file, or a folder or ZIP of several.
pub enum ExportFiles {
    Single(InputFile),
    Multiple {
        wanted: Vec<InputFile>,
        /// The names of the files that are not wanted.
        others: Vec<String>,
    },
}

/// A CSV file or database dump that can be read more than once.
pub struct InputFile {
    pub name: String,
    file: File,
}

impl ExportFiles {
    /// In a folder or a ZIP, opens only the files that `is_wanted` accepts. `is_wanted` gets each name in lower case.
    pub fn open(path: &Path, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Self> {
        if path.is_dir() {
            return Self::of_folder(path, is_wanted);
        }
        let mut file = if source::is_file(path) { File::open(path)? } else { copy_to_temp_file(source::raw(path)?)? };
        let mut start = Vec::new();
        (&file).take(ZIP_START.len() as u64).read_to_end(&mut start)?;
        file.rewind()?;
        if start == ZIP_START {
            return Self::of_zip(file, is_wanted);
        }
        Ok(Self::Single(InputFile { name: source::name(path), file }))
    }

    fn of_folder(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Self> {
        let (mut wanted, mut others) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            ensure!(wanted.len() + others.len() < MAX_FILES, "the folder has more than {MAX_FILES} files");
            if is_wanted(&name.to_lowercase()) {
                wanted.push(InputFile { file: File::open(entry.path()).context(name.clone())?, name });
            } else {
                others.push(name);
            }
        }
        Ok(Self::Multiple { wanted, others })
    }

    fn of_zip(file: File, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Self> {
        let mut archive = ZipArchive::new(io::BufReader::new(file)).context("the ZIP is cut off or damaged")?;
        ensure!(archive.len() <= MAX_FILES, "the ZIP has more than {MAX_FILES} files");
        let mut size: u64 = 0;
        for index in 0..archive.len() {
            size = size.saturating_add(archive.by_index_raw(index)?.size());
        }
        let limit = HumanBytes(MAX_UNPACKED_BYTES);
        ensure!(size <= MAX_UNPACKED_BYTES, "the ZIP unpacks to {}, and the limit is {limit}", HumanBytes(size));

        let (mut wanted, mut others) = (Vec::new(), Vec::new());
        for index in 0..archive.len() {
            let path = String::from_utf8_lossy(archive.by_index_raw(index)?.name_raw()).into_owned();
            let name = path.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
            if !is_wanted(&name.to_lowercase()) {
                others.push(name);
                continue;
            }
            let entry = archive.by_index(index).with_context(|| format!("cannot unpack {name}"))?;
            let declared = entry.size();
            let file = copy_to_temp_file(entry.take(declared + 1)).with_context(|| format!("cannot unpack {name}"))?;
            ensure!(file.metadata()?.len() <= declared, "{name} unpacks to more than the ZIP says");
            wanted.push(InputFile { name, file });
        }
        Ok(Self::Multiple { wanted, others })
    }
}

/// Says, for an error message, what a folder or ZIP seems to be when it has none of the wanted files.
pub fn describe_contents(names: &[String]) -> String {
    let has = |prefix: &str| names.iter().any(|name| name.to_lowercase().starts_with(prefix));
    if has("[content_types].xml") || has("mimetype") {
        "it is a workbook; save the sheet as CSV".to_owned()
    } else if has("imported_") {
        "it is Plausible's; give --from plausible".to_owned()
    } else if has("website_event") {
        "it is Umami's; give --from umami".to_owned()
    } else if has("site.json") {
        "it is hitmeter's; give its folder with --from hitmeter".to_owned()
    } else {
        format!("it has {:?}", &names[..names.len().min(NAMES_SHOWN)])
    }
}

impl InputFile {
    /// Reads the file from its start. Readers share one position, so an earlier reader must not be used again.
    pub fn open(&self) -> io::Result<(Source, ProgressBar)> {
        let bar = progress::bytes_bar(text::printable(&self.name).to_string(), Some(self.file.metadata()?.len()));
        Ok((source::from_start(&self.file, &bar)?, bar))
    }

    /// Opens the file as CSV. Its header is the first row that has all of `columns`.
    pub fn table(&self, columns: &[&str]) -> anyhow::Result<(Table, ProgressBar)> {
        let (source, bar) = self.open()?;
        let mut lines = Lines::new(source);
        ensure!(lines.advance()?, "the file is empty");
        let missing = |header: &Header| {
            columns.iter().filter(|name| header.find(&[name]).is_none()).map(|name| name.to_string()).collect()
        };
        Ok((Table::open(lines, missing)?, bar))
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(self.file.metadata()?.len() == 0)
    }

    /// Passes the dates in `column` to the detector. Stops at the first date that starts with its year: Plausible and
    /// Umami write dates that way, and they are not ambiguous.
    pub fn observe_dates(&self, column: &str, detector: &mut DateOrderDetector) -> anyhow::Result<()> {
        let (mut table, _bar) = self.table(&[column])?;
        let position = table.header().find(&[column]).unwrap_or_default();
        while let Some(row) = table.next_row()? {
            let Ok(cells) = row.cells else { continue };
            if cells[position].bytes().take_while(u8::is_ascii_digit).count() >= 4 {
                break;
            }
            detector.observe(row.line, &cells[position])?;
        }
        Ok(())
    }

    /// Whether the day or the month comes first in the dates of `column`, if they show it.
    pub fn date_order(&self, column: &str) -> anyhow::Result<Option<DateOrder>> {
        let mut detector = DateOrderDetector::default();
        self.observe_dates(column, &mut detector)?;
        detector.finish()
    }
}
