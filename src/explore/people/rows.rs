//! Reads one page of a person's rows in full, with their visits.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::timeline::{Outline, RowKey, scan_of, visit_key};
use crate::detail::{Column, Columns, DetailSnapshot, Focus, Partition, PropertyFilter, Table, TextPredicate};
use crate::error::Result;
use crate::explore::criteria::Criteria;
use crate::explore::dimension::QueryDimension;
use crate::explore::dimension_column::DimensionColumn;
use crate::explore::money::Amount;
use crate::explore::paging::check_text_size;
use crate::explore::table_columns::column_of;
use crate::record::Dimension;
use crate::time::format_millis;

/// The dimensions that a visit has by itself.
pub static VISIT_DIMENSIONS: LazyLock<Vec<QueryDimension>> = LazyLock::new(|| {
    use QueryDimension::{Channel, EntryPage, ExitPage, Source, Stored};
    let stored = QueryDimension::all(&[]).filter(|dimension| matches!(dimension, Stored(_)) && !dimension.is_per_row());
    [Source, Channel, EntryPage, ExitPage].into_iter().chain(stored).collect()
});

#[derive(Default)]
pub struct Page {
    pub rows: BTreeMap<RowKey, PersonRow>,
    /// By number.
    pub visits: BTreeMap<usize, PersonVisit>,
    text_bytes: usize,
}

#[derive(Serialize, ToSchema)]
pub struct PersonRow {
    pub at: String,
    /// The number of its visit. Null outside any, as for a server event.
    #[schema(required = true)]
    pub visit: Option<usize>,
    #[schema(required = true)]
    pub page: Option<String>,
    /// Null for a page view.
    #[schema(required = true)]
    pub event: Option<String>,
    /// As it was sent, in `currency`.
    #[schema(value_type = Option<f64>, required = true)]
    pub value: Option<Amount>,
    #[schema(required = true)]
    pub currency: Option<String>,
    pub props: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub struct PersonVisit {
    /// Its number, from 1, among the person's visits that have a kept row.
    pub visit: usize,
    pub start: String,
    /// In seconds.
    pub duration: f64,
    /// A field for each of a visit's own dimensions, such as `source`, `entry_page` and `city`.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, String>)]
    pub dimensions: IndexMap<String, String>,
}

/// What the threads need to fill a page.
struct Reader {
    criteria: Criteria,
    people: Arc<[u64]>,
    outline: Outline,
    page: Mutex<Page>,
}

impl Page {
    /// Reads the rows that the outline lists.
    pub async fn of(
        detail: &mut DetailSnapshot,
        criteria: &Criteria,
        people: &[u64],
        outline: Outline,
    ) -> Result<Self> {
        let any: TextPredicate = Arc::new(|_| true);
        let columns = QueryDimension::with_columns_of(&VISIT_DIMENSIONS, Columns::default())
            .with([Column::Lengthenings, Column::Amounts, Column::Text(Dimension::Currency)])
            .with_properties([PropertyFilter { name: any.clone(), value: Some(any) }]);
        let focus = Focus { pseudonyms: people.into(), dates: Some(outline.rows.iter().map(|row| row.date).collect()) };
        let reader =
            Arc::new(Reader { criteria: criteria.clone(), people: people.into(), outline, page: Mutex::default() });
        let shared = reader.clone();
        let add = move |(): &mut (), partition: Partition| shared.add(&partition);
        detail.scan_focused(&scan_of(criteria, columns), &focus, vec![(); detail.threads], add).await?;
        Ok(std::mem::take(&mut *reader.page.lock()))
    }
}

impl Reader {
    fn add(&self, partition: &Partition) -> Result<()> {
        let (segments, wanted) = (&partition.segments, &self.outline.rows);
        let is_theirs =
            |segment: &usize| partition.is_own[*segment] && self.people.contains(&segments.person(*segment));
        let column = |dimension| column_of(dimension, partition.table, &self.criteria);
        let columns = std::cell::LazyCell::new(|| Vec::from_iter(VISIT_DIMENSIONS.iter().map(column)));
        for segment in (0..segments.count()).filter(is_theirs) {
            let (run, key_of) = (segments.run(segment), RowKey::in_run(partition, segments.run(segment)));
            let visit =
                visit_key(partition, run).and_then(|key| Some(1 + self.outline.visits.binary_search(&key).ok()?));
            for row in segments.rows_of(segment).filter(|row| wanted.binary_search(&key_of(*row)).is_ok()) {
                let new_visit = visit.filter(|number| !self.page.lock().visits.contains_key(number));
                let new_visit = new_visit.and_then(|number| self.visit(partition, run, number, &columns));
                self.page.lock().add(key_of(row), self.row(partition, run, row, visit), new_visit)?;
            }
        }
        Ok(())
    }

    fn row(&self, partition: &Partition, run: usize, row: usize, visit: Option<usize>) -> PersonRow {
        let (table, properties) = (partition.table, &partition.table.properties);
        let text =
            |dimension| Some(table.texts(dimension).text(row)).filter(|text| !text.is_empty()).map(str::to_owned);
        let property = |position| (properties.names.text(position).into(), properties.values.text(position).into());
        let value = table.amounts.of(row).map(Amount);
        PersonRow {
            at: self.time(partition, table.time(run, row)),
            visit,
            page: text(Dimension::Page),
            event: text(Dimension::Event),
            value,
            // An amount that was stored without a currency is in the site's.
            currency: value
                .map(|_| text(Dimension::Currency).unwrap_or_else(|| self.criteria.site.settings.currency.clone())),
            props: properties.positions_of(row..row + 1).map(property).collect(),
        }
    }

    fn visit(
        &self,
        partition: &Partition,
        run: usize,
        number: usize,
        columns: &[DimensionColumn],
    ) -> Option<PersonVisit> {
        let (table, (first, last)) = (partition.table, partition.table.visit(run)?);
        let values = columns.iter().map(|column| column.name(column.code(run), 0).to_owned());
        Some(PersonVisit {
            visit: number,
            start: self.time(partition, table.time(run, first)),
            duration: f64::from(table.end_of_visit(run, last) - table.time(run, first)) / 1000.0,
            dimensions: VISIT_DIMENSIONS.iter().map(QueryDimension::name).zip(values).collect(),
        })
    }

    fn time(&self, partition: &Partition, in_table: u32) -> String {
        format_millis(Table::origin(partition.date) + i64::from(in_table), self.criteria.zone)
    }
}

impl Page {
    fn add(&mut self, key: RowKey, row: PersonRow, visit: Option<PersonVisit>) -> Result<()> {
        let of_row = row.page.iter().chain(&row.event).chain(row.props.iter().flat_map(|(name, text)| [name, text]));
        let of_visit = visit.iter().flat_map(|visit| visit.dimensions.values());
        self.text_bytes += of_row.chain(of_visit).map(String::len).sum::<usize>();
        self.rows.insert(key, row);
        self.visits.extend(visit.map(|visit| (visit.visit, visit)));
        check_text_size(self.text_bytes)
    }
}
