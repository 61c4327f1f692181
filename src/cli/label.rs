//! Parses the option `--label NAME=VALUE`.

use std::str::FromStr;

#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub value: String,
}

impl FromStr for Label {
    type Err = &'static str;

    /// An empty value is refused, because it usually comes from a shell variable that was not set.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            // Refuses a list such as `a=1,b=2`, which would be read as one label.
            Some((_, value)) if value.split_once(',').is_some_and(|(_, rest)| rest.contains('=')) => {
                Err("give --label once for each label")
            }
            Some((name, value)) if !value.is_empty() => Ok(Self { name: name.to_owned(), value: value.to_owned() }),
            _ => Err("write a label and its value, as in user=alice"),
        }
    }
}
