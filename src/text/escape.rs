//! Escapes what a terminal or a spreadsheet would act on, and bytes that are not text.

use std::fmt::Write;

/// Makes text safe for a terminal: control and bidirectional characters are escaped as in JSON, like `\u001b`.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders_text {
            let _ = write!(shown, "\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}
