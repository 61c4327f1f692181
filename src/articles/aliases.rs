//! Aliases: the ids that merges have turned into other names of an article.
//!
//! Redis and the spool keep a view under the id that it was sent with. The alias is resolved when the view is saved or
//! read, so replicas need not be told of a merge.

use foldhash::HashMap;
use sqlx::PgConnection;

use crate::error::Result;
use crate::ledger::SiteId;

/// Maps aliases to their articles. It holds only the names that were looked up.
pub struct Aliases(pub HashMap<String, String>);

/// An article with all of its names.
#[derive(PartialEq, sqlx::FromRow)]
pub struct ArticleNames {
    pub article: String,
    /// Sorted.
    pub aliases: Vec<String>,
}

impl Aliases {
    pub async fn among(connection: &mut PgConnection, site: SiteId, names: &[&str]) -> Result<Self> {
        if names.is_empty() {
            return Ok(Self(HashMap::default()));
        }
        let query = sqlx::query_as("SELECT name, article FROM aliases WHERE site = $1 AND name = ANY($2)");
        Ok(Self(query.bind(site).bind(names).fetch_all(connection).await?.into_iter().collect()))
    }

    /// The article that `name` is an alias of, if any.
    pub fn owner_of(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn article_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.owner_of(name).unwrap_or(name)
    }
}

impl ArticleNames {
    /// The article that each name stands for, in the order of `names`.
    pub async fn read_all(connection: &mut PgConnection, site: SiteId, names: &[&str]) -> Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT own.article, ARRAY(SELECT name FROM aliases WHERE site = $1 AND article = own.article
                                       ORDER BY name) AS aliases
             FROM unnest($2::text[]) WITH ORDINALITY wanted (typed, position),
             LATERAL (SELECT coalesce((SELECT article FROM aliases WHERE site = $1 AND name = typed), typed)
                      OFFSET 0) own (article)
             ORDER BY position",
        );
        Ok(query.bind(site).bind(names).fetch_all(connection).await?)
    }
}
