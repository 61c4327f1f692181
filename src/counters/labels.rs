//! Encodes a count's label values as the key of a tally.
//!
//! Each value ends in U+0001. Within a value, U+0001 is written as U+0002 U+0002, and U+0002 as U+0002 U+0003. So keys
//! sort as their labels do, keys with the same first labels are adjacent, and SQL can split a key with `split_part`.

use std::borrow::Cow;

use super::windows::{END, ESCAPE, LabelFilter};
use crate::access::{Action, Principal, Resource, authorize};
use crate::catalog::sites::Counter;
use crate::error::{Error, Result};
use crate::http::{Form, parse_address};
use crate::text;

/// The longest key that fits in an index entry beside the other columns.
pub const KEY_BYTES: usize = 2600;

/// Encodes one label value for a key, without the terminator.
pub fn encode<'a>(label: &str, value: &'a str) -> Result<Cow<'a, str>> {
    if label == "src_ip" {
        return Ok(parse_address(value).ok_or_else(|| Error::field(label, "is not an IP address"))?.to_string().into());
    }
    Ok(match text::validate(label, value, Counter::LABEL_BYTES)?.contains([END, ESCAPE]) {
        true => value.replace(ESCAPE, "\u{2}\u{3}").replace(END, "\u{2}\u{2}").into(),
        false => value.into(),
    })
}

pub fn decode(key: &str) -> impl Iterator<Item = String> {
    // Scanning from the left, two escapes in a row are always one pair.
    key.split_terminator(END).map(|value| value.replace("\u{2}\u{2}", "\u{1}").replace("\u{2}\u{3}", "\u{2}"))
}

/// A filter that keeps a key if each named label has one of its wanted values.
pub fn filter<'a>(counter: &Counter, wanted: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<LabelFilter> {
    let mut values = vec![Vec::new(); counter.labels.len()];
    for (label, value) in wanted {
        values[counter.position_of(label)?].push(encode(label, value)?.into_owned());
    }
    Ok(LabelFilter(values))
}

/// The filter that a query's `label.NAME` parameters make.
pub fn filter_in(query: &Form, counter: &Counter) -> Result<LabelFilter> {
    let mut wanted = Vec::new();
    for (name, field) in query.take(|name| name.starts_with("label.")) {
        wanted.push((&name["label.".len()..], field.as_text(name)?.unwrap_or_default()));
    }
    filter(counter, wanted)
}

/// Narrows a filter to the labels that the principal is bound to. Asking for another value is refused, whether or not
/// that value exists.
pub fn restrict(filter: &mut LabelFilter, counter: &Counter, principal: &Principal) -> Result<()> {
    for (label, value) in principal.bound_labels().into_iter().flatten() {
        let (asked, own) = (&mut filter.0[counter.position_of(label)?], encode(label, value)?);
        if asked.iter().any(|asked| *asked != own) {
            authorize(principal, Action::ReadCounts, Resource::OtherValuesOf { label })?;
        }
        *asked = vec![own.into_owned()];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_apart_into_their_labels_and_sort_as_they_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut value = || (0..random.usize(..4)).map(|_| random.char('\u{1}'..='\u{4}')).collect::<String>();
        let key = |labels: &[String; 2]| {
            labels.each_ref().map(|value| format!("{}{END}", encode("user", value).unwrap())).concat()
        };
        for _ in 0..2000 {
            let (a, b) = ([value(), value()], [value(), value()]);
            assert_eq!(decode(&key(&a)).collect::<Vec<_>>(), a);
            assert_eq!(key(&a).cmp(&key(&b)), a.cmp(&b));
        }
    }
}
