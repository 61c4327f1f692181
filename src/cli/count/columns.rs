//! Which of a file's columns, or of a JSON object's fields, hold the parts of an event.

use crate::table::{DateOrder, Header, read_time};

const N_NAMES: &[&str] = &["n", "count", "quantity", "qty"];
const AT_NAMES: &[&str] = &["at", "timestamp", "datetime", "start", "start_time", "time", "date", "ts"];

pub struct Columns {
    pub labels: Vec<(String, usize)>,
    pub n: Option<usize>,
    pub at: Option<usize>,
    pub id: Option<usize>,
    /// Neither used nor named in `--ignore`.
    pub unused: Vec<usize>,
}

impl Columns {
    pub fn find(header: &Header, labels: &[String], ignored: &[String]) -> anyhow::Result<Self> {
        let labels: Vec<_> = labels.iter().filter_map(|label| Some((label.clone(), header.find(&[label])?))).collect();
        let mut used: Vec<usize> = labels.iter().map(|(_, column)| *column).collect();
        let ignored: Vec<usize> = ignored.iter().filter_map(|name| header.find(&[name])).collect();
        let [n, at, id] = [N_NAMES, AT_NAMES, &["id"]].map(|names| {
            let mut columns = names.iter().filter_map(|name| header.find(&[name]));
            columns.find(|column| !used.contains(column) && !ignored.contains(column))
        });
        used.extend([n, at, id].into_iter().flatten());
        header.ensure_unique(used.iter().copied())?;
        let unused = (0..header.names().len())
            .filter(|column| !used.contains(column) && !ignored.contains(column) && !header.names()[*column].is_empty())
            .collect();
        Ok(Self { labels, n, at, id, unused })
    }

    /// Leaving out what is really the amount or the time would miscount the row.
    pub fn check_unused(&self, name: &str, value: &str, is_number: bool) -> Result<(), String> {
        let is_time = || match value.parse::<f64>() {
            Ok(number) => number >= 1e9,
            Err(_) => read_time(value, Some(DateOrder::shown_by(value).unwrap_or(DateOrder::Dmy))).is_ok(),
        };
        let field = match (self.at, self.n) {
            (None, _) if is_time() => "at",
            (_, None) if is_number => "n",
            _ => return Ok(()),
        };
        Err(format!("{name:?} holds {value:?}; rename it to {field}, or leave it out with --ignore {name:?}"))
    }
}
