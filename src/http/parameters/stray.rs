//! Whether a parameter that its route does not take can be ignored, and if not, what to write instead.

use chrono::NaiveDate;

use super::meaning::Meaning;
use super::route::Route;
use super::spelling::{Spelling, letters};
use crate::catalog::sites::Site;
use crate::http::Fields;

/// Any name that means nothing here is ignored. These common ones are not even taken for typos.
const CACHE_BUSTERS: [&str; 10] = ["", "t", "ts", "timestamp", "v", "cb", "rand", "nonce", "nocache", "callback"];
/// Other services' badges are styled with these, which elsewhere would look like filters.
const BADGE_STYLES: [&str; 7] = ["label", "labelcolor", "size", "type", "name", "format", "ref"];
/// These, and any `utm_` parameter, say where a badge is shown.
const BADGE_PLACES: [&str; 3] = ["source", "service", "q"];
const FIRST_PAGE: [(&str, &str); 3] = [("page", "1"), ("offset", "0"), ("skip", "0")];

/// A request, as far as it is applied.
pub struct Question<'a> {
    /// The dimensions, and the query parameters of every route.
    pub known_names: &'a [String],
    pub route: &'a Route,
    pub query: &'a Fields<'a>,
    pub site: Option<&'a Site>,
    /// What the path names.
    pub subject: &'a str,
    /// Those of the counter that is read.
    pub labels: &'a [String],
}

impl Question<'_> {
    /// Advice for the caller, unless the answer is right without this stray.
    pub fn objection(&self, name: &str, value: &str) -> Option<String> {
        let spelling = Spelling::of(name);
        let is_dated = ["ts", "timestamp"].contains(&spelling.whole()) && is_date_or_month(value);
        let is_cache_buster = CACHE_BUSTERS.contains(&spelling.whole()) && !is_dated;
        let label = match self.labels.iter().find(|label| letters(label) == spelling.whole()) {
            None if is_cache_buster => return None,
            None => self.label_like(&spelling),
            exact => exact,
        };
        if let Some(label) = label {
            return Some(format!("filter by that label with `label.{label}=VALUE`"));
        }
        // A blank asks for nothing, unless its value is in the name, as in `country:DE` and `yesterday`.
        let is_period = name == "yesterday" || name.starts_with("last") || name.starts_with("past");
        let is_blank = value.is_empty() && !name.contains([':', '=']) && !is_period;
        let is_style = self.route.is_image && decorates_a_badge(spelling.whole());
        if is_blank || is_style || FIRST_PAGE.contains(&(name, value)) {
            return None;
        }
        let meaning = self.meaning(&spelling, value)?;
        if self.restates(meaning, value) { None } else { Some(self.advice(&spelling, meaning)) }
    }

    fn label_like(&self, spelling: &Spelling) -> Option<&String> {
        let stems = spelling.stems();
        let by_stem = stems.iter().find_map(|stem| self.labels.iter().find(|label| letters(label) == *stem));
        by_stem.or_else(|| self.labels.iter().find(|label| spelling.is_typo_of(label) || spelling.is_about(label)))
    }

    fn meaning(&self, spelling: &Spelling, value: &str) -> Option<Meaning> {
        // `time=1699999999` is a cache buster, and `time=7d` a range.
        if ["time", "dt", "d"].contains(&spelling.whole()) {
            return value.parse::<f64>().is_err().then_some(Meaning::Range);
        }
        let stems = spelling.stems();
        if let Some(meaning) = stems.iter().find_map(|stem| Meaning::of(stem)) {
            return Some(meaning);
        }
        let is_meant = |name: &&str| stems.contains(&letters(name).as_str()) || spelling.is_typo_of(name);
        let known_elsewhere = self.known_names.iter().map(String::as_str);
        let mut known = self.route.names().chain(known_elsewhere).chain(["label", "labels", "filter"]);
        if let Some(meant) = known.find(is_meant) {
            return Some(Meaning::of(meant).unwrap_or(Meaning::Filter));
        }
        // What follows is less sure, so it spares the totals and badges that pages show to their readers.
        if !self.route.takes("from") || spelling.describes_the_request() {
            return None;
        }
        let by_value = (self.route.takes_labels() && is_date_or_month(value)).then_some(Meaning::Range);
        meaning_by_words(spelling, self.known_names).or(by_value)
    }

    /// Whether the stray asks for what is done anyway, as `step=day` does of a daily curve.
    fn restates(&self, meaning: Meaning, value: &str) -> bool {
        let given = meaning.parameter().and_then(|parameter| self.given(parameter));
        if given == Some(value) {
            return true;
        }
        let is_subject = !self.subject.is_empty() && value.trim_matches('/') == self.subject.trim_matches('/');
        let is_step = self.restates_default("step", value);
        match meaning {
            Meaning::Range => self.restates_range(value),
            Meaning::Zone => self.site.is_some_and(|site| is_same_zone(site.zone().name(), value)),
            Meaning::Step => is_step,
            Meaning::Group => is_step || is_subject,
            // A top list falls, whatever it is sorted by.
            Meaning::Sort if self.route.has_implied("sort") => value == "desc" || self.restates_default("sort", value),
            Meaning::Sort if self.route.takes("sort") => value == if given == Some("count") { "desc" } else { "asc" },
            Meaning::Sort => false,
            Meaning::Format => value.eq_ignore_ascii_case(given.unwrap_or("json")),
            // Clients add their site to every call, also where the answer is for all sites.
            Meaning::Site if !self.route.is_about_one_site() => true,
            Meaning::Site if !self.route.takes("site") => is_subject,
            Meaning::Site => self.site.is_some_and(|site| site.name == value || site.settings.has_host(value)),
            Meaning::Article | Meaning::Filter => is_subject,
            Meaning::From | Meaning::To | Meaning::Limit | Meaning::Paging => false,
        }
    }

    /// Whether `value` asks for the route's default, and the parameter itself for nothing else.
    fn restates_default(&self, parameter: &str, value: &str) -> bool {
        let is_default = |value| self.route.implies(parameter, value);
        is_default(value) && self.given(parameter).is_none_or(is_default)
    }

    fn restates_range(&self, period: &str) -> bool {
        let has_bounds = self.given("from").or(self.given("to")).is_some();
        match period {
            "custom" | "range" => has_bounds,
            "day" => self.restates_default("step", period) || (self.route.takes("date") && !has_bounds),
            "today" => self.route.takes("date") && self.query.range().is_empty(),
            _ => false,
        }
    }

    fn given(&self, parameter: &str) -> Option<&str> {
        self.query.parameter(parameter).filter(|_| self.route.takes(parameter))
    }

    fn advice(&self, spelling: &Spelling, meaning: Meaning) -> String {
        let by_meaning = meaning.parameter().filter(|parameter| self.route.takes(parameter));
        let by_letters = self.route.names().find(|own| spelling.stems().contains(&letters(own).as_str()));
        let is_plain_filter = matches!(meaning, Meaning::Filter | Meaning::Article) && !spelling.has_operator();
        match by_meaning.or(by_letters.filter(|_| is_plain_filter)) {
            Some("date") => "write `from` and `to`, or `date` for one day".to_owned(),
            Some("cursor") => "write `cursor`, with the `next` of the page before".to_owned(),
            Some(parameter) => format!("write `{parameter}`"),
            None if matches!(meaning, Meaning::From | Meaning::To | Meaning::Range) && self.route.takes("days") => {
                "write `days`, for today and those before it".to_owned()
            }
            None if meaning == Meaning::From && self.route.takes("changed_since") => {
                "these are totals of all time. For those that have changed, write `changed_since`".to_owned()
            }
            None if meaning == Meaning::Paging && self.route.takes("offset") => "write `offset`".to_owned(),
            None if matches!(meaning, Meaning::Filter | Meaning::Article) && !self.labels.is_empty() => {
                let filters: Vec<String> = self.labels.iter().map(|label| format!("`label.{label}=VALUE`")).collect();
                format!("this counter's filters are {}", filters.join(", "))
            }
            None if matches!(meaning, Meaning::Filter | Meaning::Group) && self.route.is_of_tallied_traffic() => {
                format!(
                    "this route has {}. It takes {}, and `/stats/query` takes more",
                    meaning.lack(),
                    self.route.listing()
                )
            }
            None => format!("this route has {}. It takes {}", meaning.lack(), self.route.listing()),
        }
    }
}

/// In `period_start` the bound says more than the period does, so a bound wins.
fn meaning_by_words(spelling: &Spelling, known_names: &[String]) -> Option<Meaning> {
    let is_known = |word: &str| known_names.iter().any(|known| known == word);
    let meaning = |word: &str| Meaning::of(word).or_else(|| is_known(word).then_some(Meaning::Filter));
    let meanings: Vec<Meaning> = spelling.telling_words().into_iter().filter_map(meaning).collect();
    let bound = meanings.iter().find(|meaning| matches!(meaning, Meaning::From | Meaning::To));
    bound.or(meanings.first()).copied()
}

/// A cache buster has a time of day too.
fn is_date_or_month(value: &str) -> bool {
    let has_year = value.find('-') == Some("2026".len());
    has_year && (value.parse::<NaiveDate>().is_ok() || format!("{value}-01").parse::<NaiveDate>().is_ok())
}

fn decorates_a_badge(name: &str) -> bool {
    BADGE_STYLES.contains(&name) || BADGE_PLACES.contains(&name) || name.starts_with("utm")
}

fn is_same_zone(own: &str, asked: &str) -> bool {
    own.trim_start_matches("Etc/").eq_ignore_ascii_case(asked.trim_start_matches("Etc/"))
}
