//! Tests of reading tables, numbers and times.

use std::io::Cursor;

use super::*;

/// Each row as `line: page=views`, or `line: problem`.
fn read(file: impl Into<Vec<u8>>) -> anyhow::Result<Vec<String>> {
    let mut lines = Lines::new(Cursor::new(file.into()));
    lines.advance()?;
    let wanted = ["page_id", "views"];
    let mut table = Table::open(lines, |header| {
        let lacking = wanted.into_iter().filter(|name| header.find(&[name]).is_none());
        lacking.map(String::from).collect()
    })?;
    let [page, views] = wanted.map(|name| table.header().find(&[name]).unwrap());
    table.header().ensure_unique([page, views])?;
    let mut rows = Vec::new();
    while let Some(Row { line, cells }) = table.next_row()? {
        let text = cells.map(|cells| format!("{}={}", cells[page], cells[views]));
        rows.push(format!("{line}: {}", text.unwrap_or_else(|problem| problem)));
    }
    Ok(rows)
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_rows() {
    let clean = "page_id,views\né,1\nb,2\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(read(utf16).unwrap(), ["2: é=1", "3: b=2"]);
    for file in [
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', " | "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",,\n"),
        clean.replace("page_id,views", "\"Page ID\",VIEWS"),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        "\tviews\tpage-id\n0\t1\té\n1\t2\tb\n".into(),
    ] {
        assert_eq!(read(&*file).unwrap(), ["2: é=1", "3: b=2"], "{file:?}");
    }
}

#[test]
fn rows_keep_their_line_numbers_past_titles_gaps_and_line_breaks() {
    let file = "sep=;\r\nViews, by page\r\n\r\npage_id;views\r\n\r\n\"a\r\nb\";1\r\n;\r\npage_id;views\r\nc;2";
    assert_eq!(read(file).unwrap(), ["6: a\nb=1", "10: c=2"]);
}

#[test]
fn a_row_that_cannot_be_read_names_the_cause_and_spares_the_others() {
    let rows = read(*b"page_id,views\na,1,200\ncaf\xE9,1\nc,3\n").unwrap();
    assert!(rows[0].starts_with("2: 3 cells under 2 columns"), "{rows:?}");
    assert!(rows[1].starts_with("3: the text is not UTF-8"), "{rows:?}");
    assert_eq!(rows[2], "4: c=3");
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    for (file, cause) in [
        ("Report\npage_id;seen\na;1\n", "a column for views; line 2 is \"page_id;seen\""),
        ("page_id,views,Views\n", "two columns are named \"views\""),
        ("page_id,views\na,1\n\"b,2\nc,3\n", "line 3: a quote is opened and never closed"),
        ("PK\u{3}\u{4}", "save the sheet as CSV"),
        (&"a".repeat(2 << 20), "line 1: the row is longer than 1 MiB"),
    ] {
        let error = read(file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn whole_numbers_are_read_in_any_grouping_and_never_guessed() {
    for cell in ["1200", "1,200", "1 200", "1'200", "+1200", "1200.0", "1200.000", "1,200.00", "1.200,00", "1.2E+03"] {
        assert_eq!(whole_number(cell, ','), Ok(1200), "{cell}");
    }
    assert_eq!(whole_number("1.200", '.'), Ok(1200));
    assert_eq!(whole_number("1.234.567", ','), Ok(1_234_567));
    assert_eq!(whole_number("12,34,567", ','), Ok(1_234_567));
    assert!(whole_number("1.000", ',').unwrap_err().contains("may be 1000 or a decimal"));
    for cell in ["", "-1", "1.5", "1,2", "0,500", "1 2", "12k", "1.2.3", "1e30", "none"] {
        assert!(whole_number(cell, ',').is_err(), "{cell}");
    }
}

#[test]
fn corrections_are_read_in_any_spelling_and_rounded_amounts_are_refused() {
    for cell in ["-1200", "−1,200", "(1,200.00)", "1200-", "'-1200", "- 1 200", "-1.2E+03"] {
        assert_eq!(number::signed_number(cell, ','), Ok(-1200), "{cell}");
    }
    assert_eq!(number::signed_number("1.23456789012E+11", ','), Ok(123_456_789_012));
    assert!(number::signed_number("1.23457E+11", ',').unwrap_err().contains("rounded by a spreadsheet"));
    for cell in ["-", "--1", "(-1)", "-1-", "-1.5", "()"] {
        assert!(number::signed_number(cell, ',').is_err(), "{cell}");
    }
}

#[test]
fn times_are_read_in_any_spelling_that_has_one_meaning() {
    for (text, expected) in [
        ("2026-03-08 14:05", "2026-03-08T14:05:00"),
        ("2026/3/8 2:05:09 PM", "2026-03-08T14:05:09"),
        ("08.03.2026 14:05", "2026-03-08T14:05:00"),
        ("8-Mar-26", "2026-03-08T00:00:00"),
        ("March 8th, 2026 at 12:05 am", "2026-03-08T00:05:00"),
        ("2026年3月8日", "2026-03-08T00:00:00"),
        ("3/25/2026", "2026-03-25T00:00:00"),
        ("Sun, 08 Mar 2026 14:05:09 GMT", "2026-03-08T14:05:09Z"),
        ("2026-03-08 14:05:09.25+01", "2026-03-08T14:05:09+01:00"),
        ("08/Mar/2026:14:05:09 -0330", "2026-03-08T14:05:09-03:30"),
        ("1772958909", "1772958909"),
    ] {
        assert_eq!(read_time(text, None).as_deref(), Ok(expected));
    }
    for text in ["2026-02-30", "2026-03-08 14:05 CST", "2026-03-08 13:05 pm", "soon"] {
        assert_eq!(read_time(text, None), Err(TimeError::Unreadable(text.into())));
    }
}

#[test]
fn a_date_with_two_meanings_needs_an_order() {
    let text = "01/02/2026";
    assert_eq!(read_time(text, None), Err(TimeError::Ambiguous(text.into())));
    assert_eq!(read_time(text, Some(DateOrder::Dmy)).unwrap(), "2026-02-01T00:00:00");
    assert_eq!(read_time(text, Some(DateOrder::Mdy)).unwrap(), "2026-01-02T00:00:00");
    assert_eq!(DateOrder::shown_by(text), None);
    assert_eq!(DateOrder::shown_by("13/02/2026"), Some(DateOrder::Dmy));
}
