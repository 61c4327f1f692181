//! Works out the dimensions that one table has all the data for: those of a row, and a visit's own.

use std::borrow::Cow;

use foldhash::HashMap;

use super::criteria::Criteria;
use super::dimension::QueryDimension;
use super::dimension_column::DimensionColumn;
use super::goal_matches::{GoalSet, goals_by_row};
use super::memo::Memo;
use super::sources::TrafficChannel;
use crate::catalog::sites::{Goal, Settings};
use crate::detail::{Properties, Table};
use crate::normalize::NONE;
use crate::record::Dimension;
use crate::simd::{self, mapped, picked, positions};

/// The column has a code for each row or for each run. A run that is no visit gets the values of its first row.
pub fn column_of<'a>(dimension: &'a QueryDimension, table: &'a Table, criteria: &'a Criteria) -> DimensionColumn<'a> {
    let (settings, memo) = (&criteria.site.settings, &*criteria.memo);
    let is_interactive_view = |row: &usize| table.is_page_view(*row) && table.is_interactive(*row);
    match dimension {
        QueryDimension::Stored(Dimension::Referrer) => {
            DimensionColumn::in_dictionary(table.texts(Dimension::Referrer), referrers(table, criteria))
        }
        QueryDimension::Stored(Dimension::Currency) => currencies(table, settings),
        QueryDimension::Stored(dimension) => DimensionColumn::stored(table.texts(*dimension)),
        QueryDimension::Property(name) => {
            DimensionColumn::in_dictionary(&table.properties.values, property_codes(table, name, memo))
        }
        QueryDimension::PropertyName => property_names(table),
        QueryDimension::Goal(goals) => reached_goals(table, goals, memo),
        QueryDimension::EntryPage => pages(table, |mut rows| rows.find(is_interactive_view)),
        QueryDimension::ExitPage => pages(table, |mut rows| rows.rfind(is_interactive_view)),
        QueryDimension::Source => sources_of_runs(table, criteria),
        QueryDimension::Channel => {
            let codes = mapped(&channels(table, criteria), |channel| channel as u32);
            DimensionColumn::named(codes, TrafficChannel::ALL.map(TrafficChannel::name).into())
        }
        QueryDimension::Funnel(_)
        | QueryDimension::First(_)
        | QueryDimension::Last(_)
        | QueryDimension::Returning
        | QueryDimension::Who(_) => {
            unreachable!("a view works out the dimensions of people")
        }
    }
}

/// Each run's referrer, or 0 for one that is no source. This is decided when reading, so it holds for past rows too.
fn referrers<'a>(table: &'a Table, criteria: &Criteria) -> Cow<'a, [u32]> {
    let texts = table.texts(Dimension::Referrer);
    let is_ignored = |host: &str| !host.is_empty() && criteria.site.settings.ignores_referrer(host);
    let ignored = criteria.memo.by_code("ignored referrers", &texts.dictionary, is_ignored);
    if !ignored.contains(&true) {
        return (&texts.codes).into();
    }
    texts.codes.iter().map(|code| code * u32::from(!ignored[*code as usize])).collect()
}

/// An amount that was stored without a currency is in the site's.
fn currencies<'a>(table: &'a Table, settings: &'a Settings) -> DimensionColumn<'a> {
    let texts = table.texts(Dimension::Currency);
    let (mut column, mut own) = (DimensionColumn::stored(texts), None);
    for row in table.amounts.rows.iter().map(|row| *row as usize).filter(|row| texts.code(*row) == 0) {
        let own = *own.get_or_insert_with(|| column.add_name(&settings.currency));
        column.codes_mut(table.row_count())[row] = own;
    }
    column
}

/// Each run's page, from the row that `choose` selects.
fn pages(table: &Table, choose: impl Fn(std::ops::Range<usize>) -> Option<usize>) -> DimensionColumn<'_> {
    let pages = table.texts(Dimension::Page);
    let code = |run: usize| choose(table.rows_of(run)).map_or(0, |row| pages.code(row));
    DimensionColumn::in_dictionary(pages, (0..table.run_count()).map(code).collect::<Vec<u32>>())
}

/// Each distinct set of goals gets a code.
fn reached_goals<'a>(table: &Table, goals: &'a [Goal], memo: &Memo) -> DimensionColumn<'a> {
    let mut names = vec![vec![NONE]];
    let mut known: HashMap<GoalSet, u32> = HashMap::default();
    let codes = goals_by_row::<GoalSet>(table, goals, memo).into_iter().map(|set| match set {
        0 => 0,
        _ => *known.entry(set).or_insert_with(|| {
            let in_set = goals.iter().enumerate().filter(|(position, _)| set >> position & 1 == 1);
            names.push(in_set.map(|(_, goal)| goal.name.as_str()).collect());
            names.len() as u32 - 1
        }),
    });
    DimensionColumn::listed(codes.collect(), names)
}

/// Each distinct list of property names gets a code.
fn property_names(table: &Table) -> DimensionColumn<'_> {
    let Properties { rows, names: texts, .. } = &table.properties;
    let mut names = vec![vec![NONE]];
    let mut known: HashMap<&[u32], u32> = HashMap::default();
    let mut codes = vec![0; table.row_count()];
    let mut start = 0;
    for of_one_row in rows.chunk_by(u32::eq) {
        let list = &texts.codes[start..start + of_one_row.len()];
        start += list.len();
        codes[of_one_row[0] as usize] = *known.entry(list).or_insert_with(|| {
            names.push(list.iter().map(|code| texts.dictionary.value(*code)).collect());
            names.len() as u32 - 1
        });
    }
    DimensionColumn::listed(codes, names)
}

/// Concatenates the dictionaries of the dimensions that can name a source.
fn sources_of_runs<'a>(table: &'a Table, criteria: &Criteria) -> DimensionColumn<'a> {
    let (mut dictionaries, mut codes) =
        (vec![&*table.texts(Dimension::Referrer).dictionary], referrers(table, criteria));
    // A later dimension overrides an earlier one.
    let later = [Dimension::Click, Dimension::Ref, Dimension::UtmSource].map(|dimension| table.texts(dimension));
    for texts in later.into_iter().filter(|texts| !texts.codes.is_empty()) {
        let offset = dictionaries.iter().map(|earlier| earlier.code_count() as u32).sum::<u32>();
        dictionaries.push(&texts.dictionary);
        codes.to_mut().resize(table.run_count(), 0);
        simd::update(codes.to_mut(), &texts.codes, |code, own| if own == 0 { code } else { own + offset });
    }
    DimensionColumn::of_sources(dictionaries, codes)
}

/// The channel of each run.
pub fn channels(table: &Table, criteria: &Criteria) -> Vec<TrafficChannel> {
    let hints = |dimension: Dimension, hint: &dyn Fn(&str) -> Option<TrafficChannel>| {
        let texts = table.texts(dimension);
        let by_code = criteria.memo.by_code(("channel", dimension), &texts.dictionary, hint);
        move |run: usize| by_code[texts.code(run) as usize]
    };
    let of_referrer =
        |host: &str| TrafficChannel::of_source(host).filter(|_| !criteria.site.settings.ignores_referrer(host));
    // Most runs have only a referrer, which then decides alone.
    let (referrers, alone) =
        (table.texts(Dimension::Referrer), |host: &str| TrafficChannel::of_visit(None, None, None, of_referrer(host)));
    let by_referrer = criteria.memo.by_code("channel of a referrer alone", &referrers.dictionary, alone);
    let mut channels = picked(&by_referrer, &referrers.codes);
    channels.resize(table.run_count(), by_referrer[0]);
    let mut has_more = vec![false; table.run_count()];
    for dimension in [Dimension::UtmMedium, Dimension::Click, Dimension::UtmSource, Dimension::Ref] {
        simd::update(&mut has_more, &table.texts(dimension).codes, |has_more, code| has_more | (code != 0));
    }

    let medium = hints(Dimension::UtmMedium, &TrafficChannel::of_medium);
    let click = hints(Dimension::Click, &TrafficChannel::of_click);
    let [utm_source, ref_parameter] =
        [Dimension::UtmSource, Dimension::Ref].map(|of| hints(of, &TrafficChannel::of_source));
    let referrer = hints(Dimension::Referrer, &of_referrer);
    for run in positions(&has_more).into_iter().map(|run| run as usize) {
        channels[run] =
            TrafficChannel::of_visit(medium(run), click(run), utm_source(run).or(ref_parameter(run)), referrer(run));
    }
    channels
}

fn property_codes(table: &Table, name: &str, memo: &Memo) -> Vec<u32> {
    let Properties { rows, names, values } = &table.properties;
    let is_wanted = memo.by_code(("property", name), &names.dictionary, |own| own == name);
    let mut codes = Vec::new();
    for position in positions(&picked(&is_wanted, &names.codes)) {
        codes.resize(table.row_count(), 0);
        codes[rows[position as usize] as usize] = values.code(position as usize);
    }
    codes
}
