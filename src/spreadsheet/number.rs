//! Whole numbers as spreadsheets write them: `1200`, `1,200`, `1 200`, `1.200,00`, `1.2E+03`.

/// Marks that only ever group digits.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];
/// The largest number that a JSON reader holds exactly.
const LARGEST: u64 = (1 << 53) - 1;

/// `thousands` is what the file's dialect makes of the mark in `1,200` or `1.200`.
pub fn whole(cell: &str, thousands: char) -> Result<u64, String> {
    let text = cell.trim_start_matches(['+', '\'']);
    let number = match text.rfind([',', '.']) {
        _ if text.contains(['e', 'E']) => scientific(text),
        None => grouped(text),
        Some(place) => {
            let (before, after) = (&text[..place], &text[place + 1..]);
            let mark = char::from(text.as_bytes()[place]);
            let may_group = after.len() == 3 && before.len() <= 3 && grouped(text).is_some();
            if before.contains(mark) || (may_group && mark == thousands) {
                grouped(text)
            } else if may_group {
                return Err(format!("{cell:?} may be {before}{after} or a decimal; write it with digits only"));
            } else {
                grouped(before).filter(|_| after.bytes().all(|digit| digit == b'0'))
            }
        }
    };
    match number {
        Some(number @ ..=LARGEST) => Ok(number),
        Some(_) => Err(format!("{cell:?} is too large")),
        None if cell.is_empty() => Err("the cell is empty".into()),
        None => Err(format!("{cell:?} is not a whole number of zero or more")),
    }
}

/// Digits in groups of three, or in India's groups of two before the last.
fn grouped(text: &str) -> Option<u64> {
    let groups: Vec<&str> = text.split(|mark| matches!(mark, ',' | '.') || SPACERS.contains(&mark)).collect();
    let is_regular = match groups[..] {
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_regular)
}

fn scientific(text: &str) -> Option<u64> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}
