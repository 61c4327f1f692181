//! Says which time zone rules are in use.

use super::{Finding, Level};
use crate::time::{Version, ZoneDatabase};

/// As many as a message names.
const EXAMPLES: usize = 3;

pub fn examine() -> Vec<Finding> {
    let (database, bundled) = (ZoneDatabase::in_use(), Version::bundled());
    let choice = match (&database.system, &database.named_folder) {
        (Some(system), _) if system.is_current() => Level::Fine.of(format!(
            "time zones follow the system's rules, {} in {}; the bundled ones are {bundled}",
            system.version,
            system.folder.display()
        )),
        (Some(system), _) => Level::Fine.of(format!(
            "time zones follow the bundled rules, {bundled}; the system's are {} in {}",
            system.version,
            system.folder.display()
        )),
        (None, None) => Level::Fine
            .of(format!("time zones follow the bundled rules, {bundled}; the system has none that state a version")),
        (None, Some(folder)) => Level::Warning.of(format!(
            "time zones follow the bundled rules, {bundled}, as {} states no version: set TZDIR to a folder of compiled zones with its `tzdata.zi` or `+VERSION`",
            folder.display()
        )),
    };
    let mut findings = vec![choice];
    if !database.missing_from_system.is_empty() {
        let examples = &database.missing_from_system[..database.missing_from_system.len().min(EXAMPLES)];
        findings.push(Level::Warning.of(format!(
            "the system's rules have no readable file for {} of the zones, such as {}, so those follow the bundled rules: install the whole database",
            database.missing_from_system.len(),
            examples.join(", ")
        )));
    }
    findings
}
