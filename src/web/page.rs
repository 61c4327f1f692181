//! Completes the dashboard's page, so that a browser fetches its modules at once, and only once.
//!
//! The files are served in a folder that is named after their contents. So a browser may keep them for good, and never
//! mixes the modules of two releases.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::Public;

pub const ASSETS: &str = "assets/";
const FIRST_MODULE: &str = "assets/main.js";

/// What stands for [`ASSETS`] in URLs.
pub fn versioned_folder() -> String {
    let mut hash = Sha256::new();
    for name in Public::iter().filter(|name| name.starts_with(ASSETS)) {
        hash.update(name.as_bytes());
        hash.update(Public::get(&name).expect("the name comes from the same embedded folder").metadata.sha256_hash());
    }
    format!("{ASSETS}{}/", hex::encode(&hash.finalize()[..6]))
}

/// Names every module of the first screen. A browser would otherwise find them one level of imports at a time.
pub fn complete(html: &str, folder: &str) -> String {
    let mut modules = BTreeSet::new();
    add_imports(FIRST_MODULE, &mut modules);
    let links: String =
        modules.iter().map(|name| format!("  <link rel=\"modulepreload\" href=\"{name}\">\n  ")).collect();
    html.replace("</head>", &format!("{links}</head>")).replace(ASSETS, folder)
}

/// Adds what `module` imports, directly or not, but not what it loads on demand.
fn add_imports(module: &str, found: &mut BTreeSet<String>) {
    let file = Public::get(module).expect("a module imports only embedded files");
    for line in String::from_utf8_lossy(&file.data).lines().filter(|line| line.starts_with("import ")) {
        let Some(relative) = line.rsplit('"').nth(1) else { continue };
        let imported = resolve(module, relative);
        if found.insert(imported.clone()) {
            add_imports(&imported, found);
        }
    }
}

fn resolve(module: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = module.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}
