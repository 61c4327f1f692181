//! The parameters that many routes share, for the OpenAPI document.

use utoipa::IntoParams;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what `Fields` reads")]
pub struct SiteParameter {
    /// Defaults to the key's site, else to `default`.
    site: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what `Fields` reads")]
pub struct RangeParameters {
    /// A date in the site's zone, or a time. Defaults to today.
    from: Option<String>,
    /// A date, which is included, or a time, which is not.
    to: Option<String>,
    /// Short for both.
    date: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what `Fields` reads")]
pub struct FormatParameter {
    /// `json` (the default) or `csv`.
    format: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "describes what `Fields` reads")]
pub struct ListParameters {
    /// Keeps the rows that have this text in a name, in any letter case.
    search: Option<String>,
    /// Adds the number of rows on all pages.
    total_rows: Option<bool>,
}
