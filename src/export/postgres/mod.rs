//! The SQL that reads a site's saved rows for an export, and writes them into another site.

mod reader;
mod writer;

pub use self::reader::{saved_article_totals, saved_tallies, table_rows};
pub use self::writer::{SiteContents, SiteWriter, begin_import, site_contents};
use super::scalar::{Scalar, ScalarType};
use crate::ledger::Series;

/// A table whose rows are copied unchanged, except for `site`. Exports store these names, so they never change. A new
/// column is null in an older export.
pub struct CopiedTable {
    pub name: &'static str,
    pub columns: &'static [(&'static str, ScalarType)],
    /// SQL that follows `WHERE site = $1` in an export.
    selection: &'static str,
    /// The `ON CONFLICT` clause with which an import inserts these rows.
    on_conflict: fn(&[Vec<Scalar>]) -> &'static str,
}

/// No other table is copied. `points` is computed again, and `detail` has its own file. Marks, purges and erasures
/// concern only the old site's Redis and spools.
pub const COPIED_TABLES: [CopiedTable; 5] = {
    use ScalarType::{Bytes, Integer, Text};
    [
        CopiedTable {
            // Leaves out `series::RECENT`, the visitors of the last minutes.
            selection: "AND series <> 3 ORDER BY series, step, bucket, key",
            on_conflict: add_to_intake,
            ..CopiedTable::plain(
                "tallies",
                &[
                    ("series", Integer),
                    ("step", Integer),
                    ("bucket", Integer),
                    ("key", Text),
                    ("count", Integer),
                    ("visitors", Bytes),
                    ("addresses", Bytes),
                ],
            )
        },
        CopiedTable::plain(
            "articles",
            &[
                ("article", Text),
                ("base_views", Integer),
                ("base_pv", Integer),
                ("folded_before", Integer),
                ("folded_views", Integer),
                ("folded_pv", Integer),
                ("saved_views", Integer),
                ("saved_pv", Integer),
                ("changed_at", Integer),
            ],
        ),
        CopiedTable::plain(
            "aliases",
            &[("name", Text), ("article", Text), ("base_views", Integer), ("base_pv", Integer)],
        ),
        CopiedTable::plain("imports", &[("fingerprint", Bytes), ("lines", Integer), ("digest", Bytes)]),
        CopiedTable::plain(
            "imported_rows",
            &[("hour", Integer), ("ids", Bytes), ("key_tag", Integer), ("outlines", Bytes)],
        ),
    ]
};

impl CopiedTable {
    const fn plain(name: &'static str, columns: &'static [(&'static str, ScalarType)]) -> Self {
        Self { name, columns, selection: "", on_conflict: |_| "" }
    }
}

/// Even an empty site may have tallies of intake, for example of a bot that was not counted. Other rows go without the
/// clause, which doubles the time of an insert.
fn add_to_intake(tallies: &[Vec<Scalar>]) -> &'static str {
    if tallies.iter().any(|tally| tally[0].integer() == Some(Series::INTAKE.id.into())) {
        "ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = tallies.count + excluded.count"
    } else {
        ""
    }
}
