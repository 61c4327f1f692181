//! Progress bars. They are drawn only on a terminal, and disappear when they are dropped.

use indicatif::{ProgressBar, ProgressStyle};

pub fn bytes_bar(name: String, size: Option<u64>) -> ProgressBar {
    match size {
        Some(size) => styled(ProgressBar::new(size), name, "{prefix} {wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => styled(ProgressBar::no_length(), name, "{prefix} {spinner} {bytes}"),
    }
}

pub fn rows_bar(name: String, rows: Option<u64>) -> ProgressBar {
    match rows {
        Some(rows) => {
            styled(ProgressBar::new(rows), name, "{prefix} {wide_bar} {human_pos}/{human_len} rows, {eta} left")
        }
        None => styled(ProgressBar::no_length(), name, "{prefix} {spinner} {human_pos} rows"),
    }
}

fn styled(bar: ProgressBar, name: String, template: &str) -> ProgressBar {
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid")).with_prefix(name)
}
