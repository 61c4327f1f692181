//! One job of a scan, and how a thread turns its rows into parts.
//!
//! A day that is still growing has chunks that overlap, and unsaved rows. The chunks are combined once, and cached. The
//! unsaved rows change all the time, but are of few devices. So only those devices are combined with them, in a small
//! table that takes their place in the large one.

use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::NaiveDate;
use tokio::sync::SemaphorePermit;

use super::builder::{TableBuilder, TablePart};
use super::cache::{DerivedKey, DetailCache};
use super::columns::Columns;
use super::senders::VisitorGrouping;
use super::shard::Shard;
use super::stored_table::StoredTable;
use super::table::Table;
use crate::error::Result;
use crate::ledger::SiteId;

/// All the rows that some devices have on one date. The table's other rows come in other parts.
#[derive(Clone, Copy)]
pub struct DayPart<'a> {
    pub date: NaiveDate,
    pub table: &'a Table,
    /// The part has the devices of `shard`, except for those of `without`, which are in rising order.
    pub shard: Shard,
    pub without: &'a [u64],
    /// Stands for the table, if it is a stored chunk.
    pub key: Option<DerivedKey>,
    /// Orders the parts of a scan by chunk.
    pub arrival: i64,
    /// Whether the table is scanned beside the stored ones.
    pub is_extra: bool,
}

pub struct Job {
    pub date: NaiveDate,
    pub shard: Shard,
    pub arrival: i64,
    pub rows: JobRows,
    /// Rows to add, which arrived after all others.
    pub unsaved: Vec<Arc<Table>>,
}

pub enum JobRows {
    None,
    Chunk(DerivedKey, StoredTable),
    /// With all of their columns, oldest first. Their combination is cached under the key.
    Overlapping(DerivedKey, Vec<StoredTable>),
    Cached(StoredTable),
    /// As the reader sees it.
    Combined {
        table: Box<Table>,
        large_permit: Option<SemaphorePermit<'static>>,
    },
    Extra(StoredTable),
}

/// What a thread needs to read any job of a query.
pub struct JobReader {
    pub cache: Arc<DetailCache>,
    pub site: SiteId,
    pub grouping: VisitorGrouping,
}

impl DayPart<'_> {
    pub fn has(&self, device: u64) -> bool {
        self.shard.has(device) && self.without.binary_search(&device).is_err()
    }
}

impl JobReader {
    /// If the job has unsaved rows, its tables must have the columns for cutting runs.
    pub fn read(
        &self,
        Job { date, shard, arrival, rows, unsaved }: Job,
        columns: &Columns,
        mut scan: impl FnMut(DayPart) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let nothing = Table::default();
        let part = DayPart { date, table: &nothing, shard, without: &[], key: None, arrival, is_extra: false };
        let (saved, key) = match rows {
            JobRows::Combined { table, large_permit: _held } => return scan(DayPart { table: &table, ..part }),
            JobRows::Extra(stored) => return scan(DayPart { table: &self.table(stored)?, is_extra: true, ..part }),
            JobRows::None => (None, None),
            JobRows::Chunk(key, stored) => (Some(self.table(stored)?), Some(key)),
            JobRows::Cached(stored) => (Some(self.table(stored)?), None),
            JobRows::Overlapping(key, chunks) => (Some(self.combined(key, chunks, shard)?), None),
        };
        let tables = Vec::from_iter(saved.iter().chain(unsaved.iter().map(Arc::as_ref)));
        // For a reader without a key, each sender is a separate device.
        let splits_devices = self.grouping == VisitorGrouping::BySender && tables.iter().any(|own| own.has_senders());
        if let ([table], false) = (&tables[..], splits_devices) {
            return scan(DayPart { table, key, ..part });
        }
        let (mut builder, columns) = (TableBuilder::default(), &columns.clone().for_cutting_runs());
        let whole = TablePart { shard, grouping: self.grouping, ..TablePart::WHOLE };
        match (&tables[..], &saved) {
            ([table, later @ ..], Some(_)) if !splits_devices => {
                let mut without: Vec<u64> = later.iter().flat_map(|table| table.devices_in(shard)).collect();
                without.sort_unstable();
                without.dedup();
                if scan(DayPart { table, without: &without, key, ..part })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                let devices: Vec<(u64, usize)> = without.into_iter().map(|device| (device, 0)).collect();
                builder.add_table(table, TablePart { devices: Some(&devices), ..whole }, columns);
                later.iter().for_each(|table| builder.add_table(table, whole, columns));
            }
            _ => tables.iter().for_each(|table| builder.add_table(table, whole, columns)),
        }
        let table = builder.finish();
        if table.is_empty() {
            Ok(ControlFlow::Continue(()))
        } else {
            scan(DayPart { table: &table, shard: Shard::ALL, ..part })
        }
    }

    fn table(&self, stored: StoredTable) -> Result<Table> {
        stored.read(&self.cache, self.site)
    }

    fn combined(&self, key: DerivedKey, chunks: Vec<StoredTable>, shard: Shard) -> Result<Table> {
        let (mut builder, columns) = (TableBuilder::default(), Columns::all());
        for chunk in chunks {
            builder.add_table(&self.table(chunk)?, TablePart { shard, ..TablePart::WHOLE }, &columns);
        }
        let mut table = builder.finish();
        for column in columns.iter() {
            self.cache.keep_column(key, self.site, &mut table, column)?;
        }
        Ok(table)
    }
}
