//! Bases: the totals that articles bring from an earlier counter.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::sums::commit_changes;
use crate::articles::aliases::Aliases;
use crate::articles::cache::Totals;
use crate::catalog::sites::MAX_BASE;
use crate::error::{Code, Error, Result};
use crate::ledger::{Ledger, SiteId};
use crate::stores::Transaction;

/// The base to set for one name. A number that is not given keeps its old value, or if the name has no base yet, takes
/// the value of the other number.
pub struct Base<'a> {
    pub name: &'a str,
    pub views: Option<i64>,
    pub pv: Option<i64>,
}

/// An article's base, split by the name that brought each part.
#[derive(Default)]
struct BaseParts {
    /// The part of the article's own name, which includes any parts that were not kept apart.
    own: Totals,
    /// The part of each alias. `None` for an alias whose merge did not keep the bases apart.
    aliases: HashMap<String, Option<Totals>>,
}

/// An article's whole base, or with an `alias` that name's part of it.
#[derive(sqlx::FromRow)]
struct StoredBase {
    article: String,
    alias: Option<String>,
    views: Option<i64>,
    pv: Option<i64>,
}

impl Base<'_> {
    fn applied_to(&self, old: Totals) -> Totals {
        let fallback = self.views.or(self.pv).filter(|_| old == Totals::default());
        Totals { views: self.views.or(fallback).unwrap_or(old.views), pv: self.pv.or(fallback).unwrap_or(old.pv) }
    }
}

impl BaseParts {
    /// The parts of each of these articles.
    async fn read(transaction: &mut Transaction, site: SiteId, articles: &[&str]) -> Result<HashMap<String, Self>> {
        let mut all: HashMap<_, _> = articles.iter().map(|article| (article.to_string(), Self::default())).collect();
        let query = sqlx::query_as(
            "SELECT article, NULL AS alias, base_views AS views, base_pv AS pv
             FROM articles WHERE site = $1 AND article = ANY($2)
             UNION ALL SELECT article, name, base_views, base_pv FROM aliases WHERE site = $1 AND article = ANY($2)",
        );
        let rows: Vec<StoredBase> = query.bind(site).bind(articles).fetch_all(&mut **transaction).await?;
        for StoredBase { article, alias, views, pv } in rows {
            let parts = all.entry(article).or_default();
            let sign = if alias.is_some() { -1 } else { 1 };
            parts.own = parts.own + Totals { views: sign * views.unwrap_or(0), pv: sign * pv.unwrap_or(0) };
            parts.aliases.extend(alias.map(|name| (name, views.zip(pv).map(|(views, pv)| Totals { views, pv }))));
        }
        Ok(all)
    }

    fn set(&mut self, article: &str, base: &Base) -> Result<()> {
        if base.name == article {
            self.own = base.applied_to(self.own);
            self.aliases.values_mut().for_each(|part| _ = part.get_or_insert_default());
            return Ok(());
        }
        let part = self.aliases.entry(base.name.to_owned()).or_default();
        if part.is_none() && self.own != Totals::default() {
            return Err(Code::Conflict.because(format!(
                "{:?} was merged into {article:?} by a merge that did not keep their bases apart: \
                 set the base that {article:?} brings by itself first, or in the same file",
                base.name
            )));
        }
        *part = Some(base.applied_to(part.unwrap_or_default()));
        Ok(())
    }

    fn sum(&self) -> Totals {
        self.aliases.values().flatten().fold(self.own, |sum, part| sum + *part)
    }
}

/// Sets the bases of distinct names, all or none. An article's base is the sum of its names' bases.
pub async fn set_bases(ledger: &Ledger, site: SiteId, bases: &[Base<'_>]) -> Result<()> {
    let names: Vec<&str> = bases.iter().map(|base| base.name).collect();
    let mut revision = ledger.revise(site).await?;
    let aliases = Aliases::among(&mut revision.transaction, site, &names).await?;
    let articles = Vec::from_iter(IndexSet::<_>::from_iter(names.iter().map(|name| aliases.article_of(name))));
    let mut parts = BaseParts::read(&mut revision.transaction, site, &articles).await?;
    let (own, others): (Vec<_>, Vec<_>) = bases.iter().partition(|base| aliases.owner_of(base.name).is_none());
    for base in own.into_iter().chain(others) {
        let article = aliases.article_of(base.name);
        parts.entry(article.to_owned()).or_default().set(article, base)?;
    }

    let sums: Vec<(&str, Totals)> = articles.iter().map(|article| (*article, parts[*article].sum())).collect();
    if let Some((article, _)) = sums.iter().find(|(_, sum)| sum.views.max(sum.pv) > MAX_BASE as i64) {
        return Err(base_overflow(article));
    }
    let alias_parts = parts.values().flat_map(|parts| &parts.aliases);
    let alias_parts = alias_parts.filter_map(|(name, part)| Some((name.as_str(), (*part)?))).collect();
    let set_sums = "INSERT INTO articles (site, article, base_views, base_pv)
                    SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[])
                    ON CONFLICT (site, article) DO UPDATE
                    SET base_views = excluded.base_views, base_pv = excluded.base_pv, changed_at = DEFAULT";
    let set_parts = "UPDATE aliases SET base_views = views, base_pv = pv
                     FROM unnest($2::text[], $3::bigint[], $4::bigint[]) given (alias, views, pv)
                     WHERE site = $1 AND name = alias";
    for (statement, rows) in [(set_sums, sums), (set_parts, alias_parts)] {
        sqlx::query(statement)
            .bind(site)
            .bind(rows.iter().map(|(name, _)| *name).collect::<Vec<_>>())
            .bind(rows.iter().map(|(_, base)| base.views).collect::<Vec<_>>())
            .bind(rows.iter().map(|(_, base)| base.pv).collect::<Vec<_>>())
            .execute(&mut *revision.transaction)
            .await?;
    }
    commit_changes(revision, &articles).await
}

/// What an article's own name brings to its base, or `None` if that was not kept apart from its aliases' parts.
pub(super) async fn own_part(transaction: &mut Transaction, site: SiteId, article: &str) -> Result<Option<Totals>> {
    let BaseParts { own, aliases } =
        BaseParts::read(transaction, site, &[article]).await?.remove(article).unwrap_or_default();
    Ok((own == Totals::default() || aliases.values().all(Option::is_some)).then_some(own))
}

/// Zeroes an article's row. The row stays, so that a list of changes can tell that the article is gone.
pub(super) async fn clear(transaction: &mut Transaction, site: SiteId, article: &str) -> Result<()> {
    let query = sqlx::query(
        "UPDATE articles SET (base_views, base_pv, folded_before, folded_views, folded_pv, saved_views, saved_pv, changed_at)
                           = (0, 0, 0, 0, 0, 0, 0, DEFAULT)
         WHERE site = $1 AND article = $2",
    );
    query.bind(site).bind(article).execute(&mut **transaction).await?;
    Ok(())
}

pub(super) fn base_overflow(article: &str) -> Error {
    Code::Overflow.because(format!("the bases of {article:?} and its other names add up to more than {MAX_BASE}"))
}
