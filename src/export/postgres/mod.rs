//! A site's saved rows, out of Postgres and into another site.

mod reader;
mod writer;

pub use self::reader::{saved_article_totals, saved_tallies, table_rows};
pub use self::writer::{SiteContents, SiteWriter, begin_import, site_contents};
use super::scalar::ScalarType;

/// A table whose rows move as they are, but for their `site`. Exports hold them under these names, so
/// a later release goes on reading each. New columns go at the end, and are null in an older export.
pub struct CopiedTable {
    pub name: &'static str,
    pub columns: &'static [(&'static str, ScalarType)],
    /// SQL to follow the condition on the site.
    selection: &'static str,
    /// SQL for a row that even an empty site can have.
    on_conflict: &'static str,
}

/// Points are estimated again, and detail moves row by row. Marks, purges and erasures concern only
/// the old site's Redis and spools.
pub const COPIED_TABLES: [CopiedTable; 5] = {
    use ScalarType::{Bytes, Integer, Text};
    [
        CopiedTable {
            // The visitors of the last minutes stay behind. They are `series::RECENT`, whose id never changes.
            selection: "AND series <> 3 ORDER BY series, step, bucket, key",
            // Its intake may have noted a bot.
            on_conflict: "ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = tallies.count + excluded.count",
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
        Self { name, columns, selection: "", on_conflict: "" }
    }
}
