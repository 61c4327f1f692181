//! Numbers a site's visits for an export, and finds the visit of each stored row.

use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::NaiveDate;
use foldhash::HashMap;

use super::columns::{Column, Columns};
use super::scan::{Joins, Partition, Scan};
use super::shard::Shard;
use super::snapshot::DetailSnapshot;
use super::table::Table;
use super::workers::ScanOutcome;
use crate::error::Result;
use crate::record::Dimension;

pub struct Visit {
    /// Among all the site's visits, from 1.
    pub number: i64,
    /// One for each of [`Dimension::per_visit`]. It is empty if the visit has none.
    pub values: Arc<[String]>,
}

/// The runs whose rows have not all been asked for.
#[derive(Default)]
pub struct NumberedVisits {
    /// In order of device and time.
    runs: Vec<RunEnd>,
    count: i64,
}

struct RunEnd {
    device: u64,
    /// The time of the run's last row, in Unix milliseconds.
    millis: i64,
    /// Its rows of that very time that are still to come. The next run may begin in the same millisecond.
    rows_left: usize,
    /// `None` for a run that is no visit.
    visit: Option<Arc<Visit>>,
}

impl NumberedVisits {
    /// Adds the runs that these devices begin on the date. Dates must come in order.
    pub async fn add(&mut self, detail: &mut DetailSnapshot, date: NaiveDate, devices: Shard) -> Result<()> {
        self.runs.retain(|run| run.rows_left > 0);
        let columns =
            Columns::default().with([Column::Devices, Column::Times]).with(Dimension::per_visit().map(Column::Text));
        let scan = Scan { dates: date..=date, with_night_before: false, joins: Joins::Runs, people: devices, columns };
        // A single thread sees the partitions in a fixed order, so two exports of the same rows have the same numbers.
        let found = Self { runs: Vec::new(), count: self.count };
        let add = |found: &mut Self, partition: Partition| {
            found.add_runs(&partition);
            Ok(ControlFlow::Continue(()))
        };
        if let ScanOutcome::Complete(mut found) = detail.scan(&scan, vec![found], add).await? {
            self.count = found[0].count;
            self.runs.append(&mut found[0].runs);
            self.runs.sort_by_key(|run| (run.device, run.millis));
        }
        Ok(())
    }

    fn add_runs(&mut self, Partition { date, table, is_own, .. }: &Partition) {
        let mut values_by_codes: HashMap<Vec<u32>, Arc<[String]>> = HashMap::default();
        for run in (0..table.run_count()).filter(|run| is_own[*run]) {
            let visit = table.visit(run).map(|_| {
                let columns = || Dimension::per_visit().map(|dimension| table.texts(dimension));
                let values = values_by_codes.entry(columns().map(|texts| texts.code(run)).collect());
                let values = values.or_insert_with(|| columns().map(|texts| texts.text(run).to_owned()).collect());
                self.count += 1;
                Arc::new(Visit { number: self.count, values: values.clone() })
            });
            let last_time = table.last_time(run);
            self.runs.push(RunEnd {
                device: table.devices[run],
                millis: Table::origin(*date) + i64::from(last_time),
                rows_left: table.rows_of(run).rev().take_while(|row| table.time(run, *row) == last_time).count(),
                visit,
            });
        }
    }

    /// A device's rows may come in any order, but those of equal times must come in their order of arrival.
    pub fn of_next_row(&mut self, device: u64, millis: i64) -> Option<Arc<Visit>> {
        let position = self.runs.partition_point(|run| (run.device, run.millis, run.rows_left) <= (device, millis, 0));
        let run = self.runs.get_mut(position).filter(|run| run.device == device)?;
        run.rows_left -= usize::from(run.millis == millis);
        run.visit.clone()
    }
}
