//! Reads the rows of a CSV file as count events.

use anyhow::{bail, ensure};

use super::event::{self, Event, ParsedRow, SITE};
use super::schema::Schema;
use crate::counters::Role;
use crate::http::Form;
use crate::spreadsheet::{Lines, Row, Table, same_name};
use crate::text::truncate;

/// A larger number in an unnamed first column may be a date, such as 20260308, so it is not taken for a row number.
const MAX_ROW_NUMBER: u32 = 19_900_100;

pub struct Csv {
    table: Table,
    schema: Schema,
    /// The columns that are read.
    columns: Vec<Column>,
    /// Columns with no header. Spreadsheets add empty columns, so these are refused only if a cell has a value.
    unnamed: Vec<Column>,
}

struct Column {
    position: usize,
    /// The header, or a name such as `column 3` if the header is empty.
    name: String,
    /// `None` for the column `site`, and for a column with no header.
    role: Option<Role>,
}

impl Csv {
    pub fn open(lines: Lines, schema: &Schema) -> anyhow::Result<Self> {
        let table = Table::open(lines, |header| {
            schema.labels.iter().filter(|label| header.find(&[label]).is_none()).cloned().collect()
        })?;
        let (mut columns, mut unnamed, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for (position, header) in table.header().names().iter().enumerate() {
            let name = if header.is_empty() { format!("column {}", position + 1) } else { header.clone() };
            let column = Column { position, role: Role::of(&name, &schema.labels), name };
            match column.role {
                _ if schema.ignores(&column.name) => {}
                None if header.is_empty() => unnamed.push(column),
                None if !same_name(header, SITE) => unknown.push(header.as_str()),
                _ => columns.push(column),
            }
        }
        ensure!(unknown.is_empty(), "it has columns that are not known: {}", schema.advice(&unknown));
        table.header().ensure_unique(columns.iter().map(|column| column.position))?;
        Ok(Self { table, schema: schema.clone(), columns, unnamed })
    }

    /// Warnings about what has been left out or assumed so far.
    pub fn warnings(&self) -> Vec<String> {
        self.table.warnings.lines().collect()
    }

    pub fn next_row(&mut self) -> anyhow::Result<Option<ParsedRow>> {
        while let Some(Row { line, cells }) = self.table.next_row()? {
            if let Ok(cells) = &cells {
                self.check_unnamed(line, cells)?;
            }
            if let Some(event) = cells.and_then(|cells| self.event(cells)).transpose() {
                return Ok(Some(ParsedRow { line, event }));
            }
        }
        Ok(None)
    }

    fn check_unnamed(&mut self, line: u64, cells: &[String]) -> anyhow::Result<()> {
        for Column { position, name, .. } in &self.unnamed {
            match &cells[*position] {
                cell if cell.is_empty() => {}
                // pandas and R write row numbers in an unnamed first column.
                cell if *position == 0 && cell.parse().is_ok_and(|number: u32| number <= MAX_ROW_NUMBER) => {
                    self.table.warnings.add(line, "a first column without a name was taken for row numbers");
                }
                cell => bail!(
                    "line {line}: {name} has no name, and holds {:?}: {}",
                    truncate(cell, 80),
                    self.schema.advice(&[name])
                ),
            }
        }
        Ok(())
    }

    /// Returns `None` for a row whose amount is 0.
    fn event(&self, mut cells: Vec<String>) -> Result<Option<Event>, String> {
        let filled = self.columns.iter().filter(|column| !cells[column.position].is_empty());
        let filled_roles: Vec<Option<Role>> = filled.map(|column| column.role).collect();
        for Column { position, name, role } in &self.columns {
            let cell = &mut cells[*position];
            match role {
                // A blank can mean 0, "as above" or "not known", so it does not get the API's default.
                Some(Role::Label(_) | Role::Amount | Role::Time) if cell.is_empty() && !filled_roles.contains(role) => {
                    return Err(format!("{name}: the cell is empty"));
                }
                Some(Role::Amount) if !cell.is_empty() => {
                    *cell = self.table.signed_number(cell).map_err(|problem| format!("{name}: {problem}"))?.to_string();
                }
                _ => {}
            }
        }
        let form: Form = self.columns.iter().map(|column| (&*column.name, &*cells[column.position])).collect();
        event::from_form(&form, &self.schema).map_err(|error| error.message)
    }
}
