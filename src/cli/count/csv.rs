//! The rows of a CSV file as events.

use std::collections::HashSet;

use anyhow::bail;

use super::draft::{self, Draft, Event, Problem, SITE};
use super::rows::Layout;
use super::strays::{Places, is_placeholder};
use crate::counters::{Given, Record, Role, looks_like_time};
use crate::spreadsheet::{Lines, Row, Table};

pub struct Csv {
    table: Table,
    layout: Layout,
    /// Those that are not named in `--ignore`.
    columns: Vec<Column>,
    places: Places,
    /// Left-out columns whose first value raised no doubt, so that a number further down means nothing.
    harmless: HashSet<String>,
}

struct Column {
    position: usize,
    /// From the header, or else one such as `column 3`.
    name: String,
    role: Role,
}

impl Csv {
    pub fn open(lines: Lines, layout: &Layout) -> anyhow::Result<Self> {
        let table = Table::open(lines, |header| {
            layout.labels.iter().filter(|label| header.find(&[label]).is_none()).cloned().collect()
        })?;
        let mut columns = Vec::new();
        for (position, name) in table.header().names().iter().enumerate() {
            let name = if name.is_empty() { format!("column {}", position + 1) } else { name.clone() };
            columns.extend(layout.role(&name).map(|role| Column { position, name, role }));
        }
        let used = columns.iter().filter(|column| column.role != Role::Other);
        table.header().ensure_unique(used.map(|column| column.position))?;
        let has = |role| columns.iter().any(|column| column.role == role);
        let places = Places { amount: has(Role::Amount), time: has(Role::Time) };
        Ok(Self { table, layout: layout.clone(), columns, places, harmless: HashSet::new() })
    }

    /// What has been left out or assumed so far.
    pub fn notices(&self) -> Vec<String> {
        let unused = self.columns.iter().filter(|column| column.role == Role::Other && column.name != SITE);
        let has_name = |column: &Column| !self.table.header().names()[column.position].is_empty();
        let unused = unused
            .filter(|column| has_name(column) || self.harmless.contains(&column.name))
            .map(|Column { name, .. }| format!("left out the column {name:?}, which is not a label of this counter"));
        unused.chain(self.table.notices.lines()).collect()
    }

    pub fn next_draft(&mut self) -> anyhow::Result<Option<Draft>> {
        let Some(Row { line, cells }) = self.table.next_row()? else {
            return Ok(None);
        };
        match cells.map_err(Problem::Row).and_then(|cells| self.event(line, cells)) {
            Err(Problem::Layout(problem)) => bail!("line {line}: the column {problem}"),
            event => Ok(Some(Draft { line, event })),
        }
    }

    fn event(&mut self, line: u64, mut cells: Vec<String>) -> Result<Event, Problem> {
        for Column { position, name, role } in &self.columns {
            let cell = &mut cells[*position];
            let refusal = |problem: &str| Problem::Row(format!("{name}: {problem}"));
            match role {
                Role::Label(_) if cell.is_empty() => return Err(refusal("the cell is empty")),
                Role::Amount if !cell.is_empty() => {
                    *cell = self.table.signed_number(cell).map_err(|problem| refusal(&problem))?.to_string();
                }
                _ => {}
            }
        }
        let named_cells = self.columns.iter().map(|column| (column.name.as_str(), cells[column.position].as_str()));
        let record = Record::from_cells(named_cells, &self.layout.labels)?;
        let event = draft::event(&record)?;
        for other in record.others.iter().filter(|other| other.name != SITE) {
            if self.columns.iter().any(|column| column.name == other.name && column.role != Role::Other) {
                self.table.notices.add(line, "n and at were taken, and columns with other names for them left out");
            }
            if !self.harmless.contains(other.name) && !is_placeholder(&other.text) {
                if !is_row_number(other) {
                    self.places.check(other)?;
                }
                self.harmless.insert(other.name.to_owned());
            }
        }

        if self.places.amount && !event.contains_key("n") {
            self.table.notices.add(line, "an empty n was taken as 1");
        }
        if self.places.time && !event.contains_key("at") {
            self.table.notices.add(line, "an empty time was taken as now");
        }
        Ok(event)
    }
}

/// pandas and R number the rows in a first column that has no header.
fn is_row_number(other: &Given) -> bool {
    other.name == "column 1" && other.text.parse::<u32>().is_ok() && !looks_like_time(&other.text)
}
