//! The names of a table's columns.

use anyhow::bail;

/// Column names, compared without regard to case, spaces or punctuation.
#[derive(Default)]
pub struct Header {
    names: Vec<String>,
    /// Each name reduced to its letters and digits, in lower case.
    keys: Vec<String>,
}

impl Header {
    pub fn new(names: Vec<String>) -> Self {
        let keys = names.iter().map(|name| key(name)).collect();
        Self { names, keys }
    }

    /// The index of the column that has one of `names`. Earlier names are preferred.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.columns_named(name).next())
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Fails if another column has the same name as one of `columns`.
    pub fn ensure_unique(&self, columns: impl IntoIterator<Item = usize>) -> anyhow::Result<()> {
        for name in columns.into_iter().map(|column| &self.names[column]) {
            if self.columns_named(name).count() > 1 {
                bail!("two columns are named {name:?}; remove or rename one");
            }
        }
        Ok(())
    }

    fn columns_named(&self, name: &str) -> impl Iterator<Item = usize> {
        let wanted = key(name);
        (0..self.keys.len()).filter(move |&column| self.keys[column] == wanted)
    }
}

/// Whether two names differ at most in case, spaces and punctuation.
pub fn same_name(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn key(name: &str) -> String {
    letters(name).collect()
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}
