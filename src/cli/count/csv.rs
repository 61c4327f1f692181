//! The rows of a CSV file as events.

use anyhow::anyhow;
use serde_json::Map;

use super::columns::Columns;
use super::rows::{Draft, Event, Layout};
use crate::table::{Lines, Row, Table};

pub struct Csv {
    table: Table,
    columns: Columns,
    checked: bool,
}

impl Csv {
    pub fn open(lines: Lines, layout: &Layout) -> anyhow::Result<Self> {
        let table = Table::open(lines, |header| {
            layout.labels.iter().filter(|label| header.find(&[label]).is_none()).cloned().collect()
        })?;
        let columns = Columns::find(table.header(), &layout.labels, &layout.ignored)?;
        Ok(Self { table, columns, checked: false })
    }

    /// What has been left out or assumed so far.
    pub fn notices(&self) -> Vec<String> {
        let unused = self.columns.unused.iter().map(|&column| self.name(column));
        let unused = unused.map(|name| format!("left out the column {name:?}, which is not a label of this counter"));
        unused.chain(self.table.notices.lines()).collect()
    }

    pub fn next_draft(&mut self) -> anyhow::Result<Option<Draft>> {
        let Some(Row { line, cells }) = self.table.next_row()? else {
            return Ok(None);
        };
        if let (Ok(cells), false) = (&cells, self.checked) {
            for &column in &self.columns.unused {
                let is_number = self.table.whole_number(&cells[column]).is_ok();
                let checked = self.columns.check_unused(self.name(column), &cells[column], is_number);
                checked.map_err(|problem| anyhow!("the column {problem}"))?;
            }
            self.checked = true;
        }
        Ok(Some(Draft { line, event: cells.and_then(|cells| self.event(line, &cells)) }))
    }

    fn name(&self, column: usize) -> &str {
        &self.table.header().names()[column]
    }

    fn event(&mut self, line: u64, cells: &[String]) -> Result<Event, String> {
        let Columns { n, at, id, .. } = self.columns;
        let filled = |column: usize| Some(cells[column].as_str()).filter(|cell| !cell.is_empty());
        let mut labels = Map::new();
        for (label, column) in &self.columns.labels {
            let value = filled(*column).ok_or_else(|| format!("{label}: the cell is empty"))?;
            labels.insert(label.clone(), value.into());
        }
        let mut event = Event::from_iter([("labels".into(), labels.into())]);
        if let Some(n) = n.and_then(filled) {
            let n = self.table.whole_number(n).map_err(|problem| format!("n: {problem}"))?;
            event.insert("n".into(), n.into());
        }
        for (field, column) in [("at", at), ("id", id)] {
            event.extend(column.and_then(filled).map(|cell| (field.into(), cell.into())));
        }
        for (column, assumed) in [(n, "an empty n was taken as 1"), (at, "an empty time was taken as now")] {
            if column.is_some_and(|column| filled(column).is_none()) {
                self.table.notices.add(line, assumed);
            }
        }
        Ok(event)
    }
}
